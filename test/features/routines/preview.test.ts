import assert from "node:assert/strict";
import { withServer } from "../../app/serving.ts";
import { palyraHome } from "../../support/home.ts";

const preview = (...words) => ["routines", "schedule-preview", ...words, "--from", "2027-07-01T00:00:00Z"];

describe("palyra routines schedule-preview", () => {
  it("gives the reading and the next times in the named zone, on a host in UTC", async () => {
    const user = await palyraHome({ format: null, env: { TZ: "UTC" } });
    const result = await user.cli(preview("weekdays at 7", "--timezone", "america/chicago", "--count", "3", "--json"));
    assert.deepEqual(result.json(), {
      description: "At 07:00, Monday through Friday (America/Chicago)",
      timezone: "America/Chicago",
      next_runs: ["2027-07-01T12:00:00.000Z", "2027-07-02T12:00:00.000Z", "2027-07-05T12:00:00.000Z"],
    });
  });

  it("takes an unquoted phrase, in the caller's zone and not the gateway's", async () => {
    const user = await withServer({ env: { TZ: "UTC" } });
    const { stdout } = await user.through(preview("tomorrow", "at", "8"), { env: { TZ: "Asia/Tokyo" } });
    assert.match(
      stdout,
      /^Once, on 2 July 2027 at 08:00 \(Asia\/Tokyo\)\n\nDAY.*\nFri +2 Jul 2027 +08:00:00 GMT\+9\n$/,
    );
  });

  it("exits with 2, and names the fault as text", async () => {
    const user = await palyraHome({ format: null });
    for (const [words, message, env] of [
      [["every \u001b[2Jday at 9"], /Cannot read ".*2jday"/],
      [["daily at 9", "--timezone", "BST"], /"BST" is not a time zone/],
      [["daily at 9", "--timezone", "Mars/Olympus"], /"Mars\/Olympus" is not a time zone/],
      [["daily at 9"], /"Nowhere" is not a time zone/, { TZ: "Nowhere" }],
      [["daily ".repeat(50)], /phrase: .*200/],
    ]) {
      const { code, stderr } = await user.cli(preview(...words), { env });
      assert.deepEqual([code, stderr.includes("\u001b")], [2, false]);
      assert.match(stderr, message);
    }
  });
});
