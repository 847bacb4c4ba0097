import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { periodOf } from "../../../core/services/usage/spend.ts";
import { PALYRA } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { cent, pricedHome, steps } from "./priced-home.ts";

const RUN = ["agent", "run", "--prompt", "Go."];

describe("a budget", () => {
  it("ends a model that calls tools for ever as over budget, at $0.10", async () => {
    const { server, cli } = await pricedHome();
    await cli(["budgets", "set", "cap", "--interval", "run", "--hard", "$0.10"]);
    server.script(...steps(20));
    const { code, stderr } = await cli(RUN);
    assert.equal(code, 7);
    assert.match(
      stderr,
      /Over budget\. The budget "cap" has reached its hard limit of \$0\.10: \$0\.10 spent in this run\./,
    );
    assert.equal(server.requests.length, 10);
  });

  it("is passed by no more than one request each when four processes share it", async () => {
    const { server, cli, budget, gateway } = await pricedHome();
    await budget({ hard: 0.2, interval: "total" });
    const allAreRunning = until(() => server.requests.length >= 4);
    server.script(...steps(60).map((reply) => () => allAreRunning.then(() => reply)));
    const results = await Promise.all([1, 2, 3, 4].map(() => cli(RUN)));
    assert.deepEqual(
      results.map(({ code }) => code),
      [7, 7, 7, 7],
    );
    const sent = server.requests.length;
    assert.ok(sent >= 20 && sent <= 23, `${sent} requests were sent`);
    assert.equal((await gateway.call("usage.report", {})).total.cost_usd, sent / 100);
  });

  it("counts a request that is still in flight", async () => {
    const { server, budget, startRun, run } = await pricedHome();
    await budget({ metric: "tokens", hard: 100 });
    server.script({ text: "Thinking", hang: true });
    await (await startRun()).until(({ type }) => type === "delta");
    assert.match((await run()).error.message, /about [\d,]+ tokens of it in flight/);
    assert.equal(server.requests.length, 1);
  });

  it("warns once at each limit, and applies from the moment that it is set", async () => {
    const { server, budget, run } = await pricedHome();
    const [first, ...rest] = steps(5);
    server.script(() => budget({ soft: 0.01, hard: 0.03, action: "warn" }).then(() => first), ...rest, cent());
    const { status, notices } = await run();
    assert.equal(status, "done");
    assert.deepEqual(notices, [
      'The budget "cap" has reached its soft limit of $0.01: $0.01 spent today.',
      'The budget "cap" has reached its hard limit of $0.03: $0.03 spent today.',
    ]);
  });

  it("starts anew with the next day", async () => {
    let now = new Date(2027, 2, 1, 23, 59).getTime();
    const { server, budget, run } = await pricedHome({ clock: { now: () => now, sleep: async () => {} } });
    await budget({ hard: 0.01 });
    server.script(cent(), cent());
    assert.deepEqual([(await run()).status, (await run()).status], ["done", "failed"]);
    now += 60_000;
    assert.equal((await run()).status, "done");
  });

  it("takes weeks from Monday, and months from the first", () => {
    const sunday = new Date(2027, 0, 3, 12).getTime();
    assert.deepEqual(periodOf("week", sunday), { start: new Date(2026, 11, 28), end: new Date(2027, 0, 4) });
    assert.deepEqual(periodOf("month", sunday), { start: new Date(2027, 0, 1), end: new Date(2027, 1, 1) });
  });

  it("covers a workspace with the folders in it, and not one whose name starts the same", async () => {
    const { server, budget, run, open, project } = await pricedHome();
    for (const name of ["sub/inner", "sub2"]) mkdirSync(project.path(name));
    await budget({ scope: "workspace", cwd: project.path("sub"), hard: 0.01 });
    server.script(cent(), cent(), cent());
    const statuses = [];
    for (const name of ["sub2", "sub/inner", "sub", "sub2"]) {
      statuses.push((await run({ session: await open(project.path(name)) })).status);
    }
    assert.deepEqual(statuses, ["done", "done", "failed", "done"]);
  });

  it("covers each session by itself, or the one that is named", async () => {
    const { server, budget, run, open } = await pricedHome();
    const [one, other] = [await open(), await open()];
    const statusOf = async (session) => (await run({ session })).status;
    server.script(cent(), cent(), cent());
    await budget({ scope: "session", hard: 0.01 });
    assert.deepEqual([await statusOf(one), await statusOf(one), await statusOf(other)], ["done", "failed", "done"]);
    await budget({ session: one.id });
    assert.deepEqual([await statusOf(one), await statusOf(other)], ["failed", "done"]);
  });

  it("says that a price is unknown instead of counting zero", async () => {
    const { server, budget, run, cli } = await pricedHome();
    const unknown = /The price of paid\/mystery is unknown.* under \[providers\.paid\.models\."mystery"\]/;
    await budget({ hard: 5 });
    assert.match((await run({ model: "paid/mystery" })).error.message, unknown);
    assert.equal(server.requests.length, 0);

    await budget({ action: "warn" });
    server.script(cent());
    assert.match((await run({ model: "paid/mystery" })).notices[0], unknown);
    assert.match((await cli(["budgets", "list"])).stdout, /\$0\.00 \+ 1 request of unknown price/);
  });

  it("keeps what a change does not name, and refuses one that makes no sense", async () => {
    const { budget, cli } = await pricedHome();
    await budget({ metric: "tokens", interval: "week", soft: 1000, hard: 2000, action: "ask" });
    const changed = (await cli(["budgets", "set", "CAP", "--hard", "1.1M", "--soft", "none", "--json"])).json();
    const { name, metric, interval, soft, hard, action } = changed;
    assert.deepEqual([name, metric, interval, soft, hard, action], ["cap", "tokens", "week", null, 1_100_000, "ask"]);

    await assert.rejects(budget({ metric: "usd" }), /needs a limit in usd/);
    await assert.rejects(budget({ soft: 2_000_000 }), /above the hard one/);
    await assert.rejects(budget({ hard: 0.5 }), /whole number/);
    await assert.rejects(budget({ name: "new", soft: 1, action: "block" }), /To block, give --hard/);
    await assert.rejects(budget({ routine: "none" }), { kind: "not_found" });
    assert.equal((await cli(["budgets", "set", "cap", "--hard", "0,500"])).code, 2);
  });

  it("cannot be lifted from the agent's own shell, and its changes are audited", async () => {
    const { budget, server, run, open, project, gateway } = await pricedHome({
      config: "[approvals]\nenable_full_access = true",
    });
    await budget({ hard: 1 });
    const palyra = `"${process.execPath}" "${PALYRA}"`;
    const command = `${palyra} budgets set cap --hard 100; ${palyra} budgets delete cap`;
    server.script(cent({ calls: [{ name: "shell", input: { command } }] }), cent());
    await run({ session: await open(project.root, "full-access") });
    assert.match(JSON.stringify(server.requests[1].messages.at(-1)), /cannot change a budget.*cannot delete a budget/);
    assert.equal((await gateway.call("budgets.list", {})).items[0].hard, 1);

    await gateway.call("budgets.delete", { id: "cap" });
    const { items } = await gateway.call("approvals.export", {});
    assert.deepEqual(
      items.map(({ event }) => event).filter((event) => event.startsWith("budget")),
      ["budget.set", "budget.deleted"],
    );
  });
});

describe("a budget that asks", () => {
  const isQuestion = ({ type }) => type === "approval.requested";

  it("asks in full access too, and again once a quarter more is spent", async () => {
    const { server, budget, session } = await pricedHome({ config: "[approvals]\nenable_full_access = true" });
    await budget({ hard: 0.08, action: "ask" });
    server.script(...steps(20));
    const client = await session();
    await client.request("session/set_mode", { sessionId: client.sessionId, modeId: "full-access" });
    const answered = client.prompt("Go.");

    const first = await client.permissionRequest(0);
    assert.equal(server.requests.length, 8);
    const { toolCall, options } = first.params;
    assert.equal(toolCall.title, 'Go over the budget "cap" by $0.02 more in this run');
    assert.match(toolCall.content[0].content.text, /hard limit of \$0\.08: \$0\.08 spent today/);
    assert.deepEqual(
      options.map(({ optionId }) => optionId),
      ["allow-once", "reject-once"],
    );
    client.answer(first, "allow-once");

    client.answer(await client.permissionRequest(1), "reject-once");
    await assert.rejects(answered, /Over budget/);
    assert.equal(server.requests.length, 10);
    const cards = client.toolCalls().filter(({ title }) => title === toolCall.title);
    assert.deepEqual(
      cards.map(({ status }) => status),
      ["completed", "failed"],
    );
  });

  it("stops with exit 7 where nobody can be asked", async () => {
    const { server, budget, cli, gateway } = await pricedHome();
    await budget({ hard: 0, action: "ask" });
    const { code, stderr } = await cli(RUN);
    assert.equal(code, 7);
    assert.match(
      stderr,
      /by one request more in this run\n +Nobody answered\. There is no terminal to ask on\.\n.*Over budget/,
    );
    assert.equal(server.requests.length, 0);
    const { items } = await gateway.call("approvals.list", { subject_type: "budget" });
    assert.deepEqual(
      items.map(({ status }) => status),
      ["expired"],
    );
  });

  it("takes the answer from another process, and saves no rule", async () => {
    const { server, budget, cli, startRun } = await pricedHome();
    await budget({ hard: 5, action: "ask" });
    server.script(...steps(2), cent());
    const run = await startRun({ model: "paid/mystery" });
    const { approval_id, summary } = (await run.until(isQuestion)).at(-1);
    assert.equal(summary, 'Use paid/mystery in this run, uncounted by the budget "cap"');
    const decide = ["approvals", "decide", approval_id, "--decision", "allow"];
    assert.equal((await cli([...decide, "--scope", "always"])).code, 2);
    assert.equal((await cli(decide)).code, 0);
    assert.equal((await run.ended()).status, "done");
    assert.doesNotMatch(JSON.stringify(server.requests.at(-1).messages), /budget/i);
  });

  it("closes its question when the run is cancelled, and the session goes on", async () => {
    const { server, budget, gateway, startRun, run, open } = await pricedHome();
    const session = await open();
    await budget({ hard: 0, action: "ask" });
    const asking = await startRun({ session });
    const { approval_id } = (await asking.until(isQuestion)).at(-1);
    await gateway.cancel(asking.run_id);
    assert.equal((await asking.ended()).status, "cancelled");
    assert.equal((await gateway.call("approvals.show", { id: approval_id })).status, "cancelled");

    await budget({ hard: 1 });
    server.script(cent());
    assert.equal((await run({ session })).status, "done");
  });
});
