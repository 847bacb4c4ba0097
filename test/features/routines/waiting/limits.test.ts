import assert from "node:assert/strict";
import { DAY_MS, UNIT_MS } from "../../../../core/base/clock.ts";
import { toItems } from "../../../../core/schema/transcript.ts";
import { call, clockAt } from "../home.ts";
import { waitingHome } from "./home.ts";

const limited = (seconds) => ({ status: 429, error: "Slow down.", headers: { "retry-after": `${seconds}` } });
const overloaded = { status: 529, error: "Busy.", headers: { "retry-after-ms": "1" } };
const spent = { status: 402, error: "Pay." };
const read = (limit = 1) => call("read_file", { path: "a.txt", limit });
const done = { text: "Done." };

async function home(options?) {
  const clock = clockAt();
  const user = await waitingHome({ clock, ...options });
  const secondsLeft = ({ wait }) => (Date.parse(wait.until) - clock.now()) / 1000;
  const next = () => user.tick().then(user.latest);
  const whenDue = ({ wait }) => (clock.set(wait.until), next());
  async function items({ session_id }) {
    const events = [];
    const updates = user.own.watch({ session_id, after: { seq: 0, offset: 0 } }, new AbortController().signal);
    for await (const update of updates) if (update.type !== "delta") events.push(update);
    return toItems(events);
  }
  const notices = async (execution) =>
    (await items(execution)).flatMap(({ type, text }) => (type === "notice" ? text : []));
  return { ...user, clock, secondsLeft, next, whenDue, items, notices };
}

describe("an execution whose model does not answer", () => {
  it("waits for the stated time, also in a subagent, and then sends the same request", async () => {
    const user = await home();
    user.server.script(call("delegate", { task: "Look." }), limited(3600), { text: "Seen." }, done);
    const parked = await user.start();
    assert.deepEqual([parked.status, parked.wait.kind, user.secondsLeft(parked)], ["waiting", "model", 3600]);
    assert.equal(
      parked.reason,
      `It waits for the model: openai is limiting the rate of requests (429). It said: "Slow down."`,
    );
    user.clock.advance(UNIT_MS.hour - 1);
    assert.equal((await user.next()).status, "waiting");
    assert.equal((await user.whenDue(parked)).status, "completed");
    assert.deepEqual(user.server.requests[2].body, user.server.requests[1].body);
  });

  it("probes each model once with backoff, and says so once", async () => {
    const user = await home({ config: `fallback_models = ["openai/other"]` });
    user.server.script(...Array(3 + 3 + 5 + 6 * 2).fill(overloaded));
    let execution = await user.start();
    const { wait, notes } = execution;
    const told = await user.notices(execution);
    const waits = [user.secondsLeft(execution)];
    while (waits.length < 7) waits.push(user.secondsLeft((execution = await user.whenDue(execution))));
    assert.deepEqual(waits, [30, 60, 120, 240, 480, 900, 900]);
    assert.equal(user.server.requests.length, 23);
    assert.deepEqual([execution.wait.since, execution.notes, await user.notices(execution)], [wait.since, notes, told]);

    user.server.script(read(), limited(60), limited(90));
    const again = await user.whenDue(execution);
    assert.deepEqual([again.wait.since, user.secondsLeft(again)], [execution.wait.until, 60]);
  });

  it("goes on as soon as the model answers another", async () => {
    const user = await home();
    user.server.script(spent, done, done);
    await user.start();
    await user.start();
    assert.deepEqual(
      (await user.executions()).map(({ status }) => status),
      ["completed", "completed"],
    );
  });

  it("waits in the middle of a compaction, and then makes the summary", async () => {
    const user = await home({ files: { "a.txt": "a line of some length\n".repeat(300) } });
    const tooLong = { status: 400, error: "prompt is too long" };
    const long = (limit) => ({ ...read(limit), text: "Some words. ".repeat(400) });
    user.server.script(long(1), long(2), long(3), tooLong, spent, tooLong, spent, tooLong, { text: "SUMMARY" }, done);
    const ended = await user.whenDue(await user.whenDue(await user.start()));
    assert.equal(ended.status, "completed");
    assert.match(JSON.stringify(user.server.requests.at(-1).messages), /SUMMARY/);
    assert.equal((await user.items(ended)).filter(({ type }) => type === "compaction").length, 2);
  });
});

describe("an execution that reaches a budget", () => {
  const budget = (user, fields) => user.own.call("budgets.set", { name: "cap", metric: "tokens", ...fields });

  it("waits until that is raised, or its day is over", async () => {
    const user = await home();
    user.server.script(read(), done);
    await budget(user, { hard: 0 });
    const parked = await user.start();
    assert.deepEqual([parked.wait.kind, user.server.requests.length], ["budget", 0]);
    const { resets_at } = await budget(user, { hard: 1 });
    const again = await user.next();
    assert.deepEqual([again.wait.until, user.server.requests.length], [resets_at, 1]);
    assert.equal((await user.whenDue(again)).status, "completed");
  });

  it("fails at a budget for one run", async () => {
    const user = await home();
    await budget(user, { hard: 0, interval: "run" });
    assert.match((await user.start()).reason, /^Over budget/);
  });

  it("takes the answer to its question, and remembers it after another wait", async () => {
    const user = await home();
    const usage = { input: 1000, output: 0 };
    user.server.script({ ...read(1), usage }, { ...read(2), usage: { input: 10, output: 0 } }, limited(60));
    user.server.script({ ...read(3), usage });
    await budget(user, { hard: 1000, interval: "total", action: "ask" });
    assert.equal((await user.start()).wait.kind, "approval");
    const again = await user.whenDue(await user.decide("allow"));
    assert.deepEqual([again.wait.kind, user.server.requests.length], ["approval", 4]);
    const ended = await user.decide("deny");
    assert.deepEqual([ended.status, ended.reason.split(".")[0]], ["failed", "Over budget"]);
  });

  it("withdraws its question when the budget is deleted", async () => {
    const user = await home();
    user.server.script(done);
    await budget(user, { hard: 0, interval: "total", action: "ask" });
    await user.start();
    user.clock.advance(DAY_MS);
    await user.own.call("budgets.delete", { id: "CAP" });
    assert.deepEqual([(await user.next()).status, await user.pending()], ["completed", []]);
  });
});
