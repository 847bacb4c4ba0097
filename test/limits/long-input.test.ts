import assert from "node:assert/strict";
import { oneATurn } from "../../bridge/acp/lines.ts";
import { readExport } from "../../bridge/cli/commands/approvals/audit.ts";
import { folder } from "../support/folder.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";

describe("a long input of small parts", () => {
  it("is handed to the ACP library no faster than a line a turn", async () => {
    const seen = [];
    setImmediate(() => seen.push("turn"));
    for await (const line of oneATurn(["a", "b"])) seen.push(line);
    assert.deepEqual(seen, ["a", "turn", "b"]);
  });

  it("is read on only as its prompts run, if it is NDJSON", async () => {
    const { start, server } = await palyraHome();
    const child = start(["acp", "shim", "--ndjson-stdin", "--wait-for-approval", "1s"]);
    server.script(
      { calls: [{ name: "shell", input: { command: "touch a" } }] },
      { text: "I may not." },
      { hang: true },
    );
    let output = "";
    child.stdout.on("data", (bytes) => (output += bytes));
    // The last line is refused as soon as it is read.
    const large = `{"prompt": "Wait",${" ".repeat(17 * 2 ** 20)}"session_key": "b"}\n`;
    child.stdin.write(`{"prompt": "Ask"}\n${large}${large}{"cancel": 1}\n`);
    await until(() => server.requests[2]);
    assert.match(output, /"blocked"/);
    assert.doesNotMatch(output, /input\.error/);
  });

  it("is read by its lines, if it is an audit export in JSON that is too large to parse whole [stress]", async () => {
    const records = Array.from({ length: 70 }, (_, seq) => JSON.stringify({ seq, text: "a".repeat(2 ** 20) }));
    const start = `{"items":[\n${records.join(",\n")}\n`;
    const dir = folder({ whole: `${start}],"next":null}\n`, cut: start });
    const numbersIn = async (name) => {
      const numbers = [];
      for await (const record of readExport(dir.path(name))) numbers.push(record?.seq);
      return numbers;
    };
    assert.deepEqual(await numbersIn("whole"), [...records.keys()]);
    assert.deepEqual(await numbersIn("cut"), [...records.keys(), undefined]);
  });
});
