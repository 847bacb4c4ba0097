import assert from "node:assert/strict";
import { formatUsd } from "../../../core/base/text.ts";
import { until } from "../../support/until.ts";
import { cent, pricedHome } from "./priced-home.ts";

const noWaiting = { now: () => Date.now(), sleep: async () => {} };

describe("the ledger", () => {
  it("holds the tokens, cache hits and cost of each request, also once its session is deleted", async () => {
    const { server, run, open, gateway, cli } = await pricedHome();
    server.script(cent({ text: "A", usage: { input: 9000, output: 1000, cached: 4500 } }), cent());
    const session = await open();
    await run({ session });
    await run({ model: "paid/mystery" });
    await gateway.call("sessions.delete", { id: session.id });

    const { items, total } = (await cli(["usage", "--since", "1h", "--json"])).json();
    assert.deepEqual(items[0], {
      id: "paid/coder",
      title: null,
      requests: 1,
      input_tokens: 9000,
      cache_read_tokens: 4500,
      cache_write_tokens: 0,
      output_tokens: 1000,
      cost_usd: 0.01,
      known_cost_usd: 0.01,
      unpriced_requests: 0,
      estimated_requests: 0,
    });
    assert.deepEqual([total.cost_usd, total.known_cost_usd, total.unpriced_requests], [null, 0.01, 1]);
    const { stdout } = await cli(["usage", "--by", "Session"]);
    assert.match(stdout, /\(deleted\) +1 +9,000 +50% +1,000 +\$0\.01\n.* Go\. +1 +9,000 +0% +1,000 +unknown\n/);
    assert.match(stdout, /Total +2 +18,000 +25% +2,000 +\$0\.01 \+ unknown/);
  });

  it("estimates an attempt that broke off, and charges nothing for one that was turned away", async () => {
    const { server, run, entries } = await pricedHome({ clock: noWaiting });
    server.script({ status: 429 }, { text: "x".repeat(400), cut: true }, cent());
    await run();
    const [refused, broken, done] = await entries();
    assert.deepEqual([refused.status, refused.input_tokens, refused.cost_usd], ["failed", 0, 0]);
    assert.deepEqual([broken.status, broken.estimated, broken.output_tokens], ["failed", true, 100]);
    assert.ok(broken.input_tokens > 500);
    assert.equal(broken.cost_usd, (broken.input_tokens + 100) / 1e6);
    assert.deepEqual([done.status, done.estimated, done.cost_usd], ["done", false, 0.01]);
  });

  it("estimates a cancelled request", async () => {
    const { server, startRun, gateway, entries } = await pricedHome();
    server.script({ text: "x".repeat(40), hang: true });
    const run = await startRun();
    await run.until(({ type }) => type === "delta");
    await gateway.cancel(run.run_id);
    await run.ended();
    const [entry] = await entries();
    assert.deepEqual([entry.status, entry.estimated, entry.output_tokens], ["cancelled", true, 10]);
    assert.ok(entry.cost_usd > 0);
  });

  it("keeps the last estimate of a request whose process was killed, and no longer counts it as in flight", async () => {
    const { server, start, entries, budget } = await pricedHome();
    server.script({ text: "x".repeat(40), hang: true });
    const child = start(["agent", "run", "--prompt", "Go."]);
    child.stdin.end();
    await until(async () => (await entries())[0]?.output_tokens === 10);
    const { cost_usd } = (await entries())[0];
    assert.deepEqual(
      { ...(await budget({ hard: 1 })).usage },
      { spent: cost_usd, in_flight: cost_usd, unpriced_requests: 0 },
    );

    child.kill("SIGKILL");
    await child.exited;
    assert.deepEqual({ ...(await budget({ hard: 1 })).usage }, { spent: cost_usd, in_flight: 0, unpriced_requests: 0 });
    const [entry] = await entries();
    assert.deepEqual([entry.status, entry.estimated], ["interrupted", true]);
  });

  it("groups by the user's own days, and takes a date as one of them", async () => {
    let now = Date.parse("2027-03-01T14:00:00Z");
    const { server, run, cli } = await pricedHome({ clock: { ...noWaiting, now: () => now } });
    server.script(cent(), cent());
    await run();
    now = Date.parse("2027-03-01T16:00:00Z");
    await run();
    const days = async (since) => {
      const report = await cli(["usage", "--by", "day", "--since", since, "--json"], { env: { TZ: "Asia/Tokyo" } });
      return report.json().items.map(({ id }) => id);
    };
    assert.deepEqual(await days("2027-03-01"), ["2027-03-02", "2027-03-01"]);
    assert.deepEqual(await days("2027-03-02"), ["2027-03-02"]);
  });

  it("never shows a small cost as nothing", () => {
    const shown = [0, 0.0000042, 0.01234, 0.1, 0.9999, 1234.567].map(formatUsd);
    assert.deepEqual(shown, ["$0.00", "$0.0000042", "$0.0123", "$0.10", "$1.00", "$1,234.57"]);
  });
});
