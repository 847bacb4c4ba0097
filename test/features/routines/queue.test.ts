import assert from "node:assert/strict";
import { Store } from "../../../core/platform/store/store.ts";
import { afterTest } from "../../support/cleanup.ts";
import { until } from "../../support/until.ts";
import { call, clockAt, heldReply, isOver, routineHome } from "./home.ts";
import { hookHome, hubSigned, post } from "./sender.ts";

const HOUR = 3_600_000;
const done = { text: "Done." };
const refusal = { status: 400, error: "No." };
const refusedKey = { status: 401, error: "Wrong key." };

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
const times = (count, value) => Array(count).fill(value);
const statusesOf = (executions) => executions.map(({ status }) => status);
const ticketsIn = (requests) =>
  requests.map(({ messages }) => Number(/ticket\W+(\d+)/.exec(JSON.stringify(messages))[1]));

/** A routine with a hook, and no gateway: an event is stored by `emit`, and runs at `tick`. */
async function queueHome(fields, options) {
  const clock = clockAt("2027-01-01T12:00:00Z");
  const user = await routineHome({ clock, plain: true, ...options });
  await user.create({ triggers: ["hook"], ...fields });
  async function emit(...tickets) {
    for (const ticket of tickets)
      await user.own.call("routines.emit", { name: "news", cwd: user.project.root, payload: { ticket } });
  }
  /** Three runs by hand fail. */
  async function pause() {
    user.server.script(...times(3, refusal));
    for (const _ of upTo(3)) await user.runNow();
    user.server.requests.length = 0;
  }
  const enable = (enabled = true) => user.own.call("routines.set_enabled", { id: "job", enabled });
  const statuses = async () => statusesOf(await user.executions());
  return { ...user, clock, emit, pause, enable, statuses };
}

describe("a burst of webhooks [stress]", () => {
  const untilOver = (executions, count) =>
    until(async () => {
      const all = await executions();
      return all.filter(isOver).length >= count && all;
    });

  it("all run under the default policy", async () => {
    const { send, server, executions } = await hookHome({ triggers: ["webhook"] }, { plain: true });
    server.script(...times(50, done));
    const receipts = await Promise.all(upTo(50).map((ticket) => send({ ticket })));
    assert.deepEqual(new Set(receipts.map(({ code }) => code)), new Set([202]));
    assert.deepEqual(statusesOf(await untilOver(executions, 50)), times(50, "completed"));
    assert.deepEqual(new Set(ticketsIn(server.requests)), new Set(upTo(50)));
  });

  it("wait while a rate limit has the routine paused, and all run once it is enabled", async () => {
    const fields = { triggers: ["webhook"], concurrency: "queue-all" };
    const { send, server, executions, cli, id } = await hookHome(fields, { plain: true });
    server.script(...times(3, refusedKey));
    await Promise.all(upTo(50).map((ticket) => send({ ticket })));
    const paused = await untilOver(executions, 3);
    assert.deepEqual(statusesOf(paused), [...times(3, "failed"), ...times(47, "pending")]);
    assert.equal(paused.at(-1).reason, `It waits for palyra routines enable ${id.slice(0, 8)}.`);
    assert.match(
      (await cli(["routines", "show", "job"])).stdout,
      /Waiting +50 executions\. None starts until it is enabled/,
    );

    server.script(...times(50, done));
    await cli(["routines", "enable", "job"]);
    assert.deepEqual(statusesOf(await untilOver(executions, 53)), [...times(3, "failed"), ...times(50, "completed")]);
    assert.deepEqual(new Set(ticketsIn(server.requests.slice(3))), new Set(upTo(50)));
  });
});

describe("a routine's queue", () => {
  it("takes in events during a pause, and runs them in order when an edit enables it", async () => {
    const { server, emit, pause, tick, create } = await queueHome();
    await pause();
    await emit(1, 2, 3);
    assert.deepEqual(statusesOf(await tick()), times(3, "pending"));
    server.script(...times(3, done));
    await create({ enabled: true });
    await tick();
    assert.deepEqual(ticketsIn(server.requests), [1, 2, 3]);
  });

  it("is kept while the user has the routine disabled, and holds up no run by hand", async () => {
    const { server, emit, enable, tick, runNow, cli, statuses } = await queueHome({}, { clock: undefined });
    await emit(1);
    await enable(false);
    await tick();
    const dispatched = await cli(["routines", "dispatch", "job", "--payload", '{"ticket": 2}']);
    assert.match(dispatched.stdout, /^job: pending.*It waits for palyra routines enable/s);
    server.script(...times(3, done));
    assert.equal((await runNow()).status, "completed");
    assert.deepEqual(await statuses(), ["pending", "pending", "completed"]);
    await enable();
    await tick();
    assert.deepEqual(await statuses(), times(3, "completed"));
  });

  it("goes on past one that is cancelled when its turn has come", async () => {
    const { server, own, emit, enable, tick, executions, statuses } = await queueHome();
    await emit(1, 2);
    await enable(false);
    await tick();
    await enable();
    await own.call("executions.cancel", { id: (await executions())[0].id });
    server.script(done);
    await tick();
    assert.deepEqual(await statuses(), ["skipped", "completed"]);
  });

  it("is emptied by enable --skip-waiting, and rerun then runs one with its own payload", async () => {
    const { server, emit, tick, json, cli, executions, statuses } = await queueHome();
    await emit(1, 2, 3, 4, 5);
    server.script(...times(3, refusedKey));
    await tick();
    assert.equal((await json(["routines", "enable", "job", "--skip-waiting"])).waiting, 0);
    assert.deepEqual(await statuses(), [...times(3, "failed"), "skipped", "skipped"]);

    const id = (await executions())[3].id.slice(0, 8);
    assert.match((await cli(["automation", "execution", id])).stdout, new RegExp(`palyra routines rerun ${id}\n$`));
    server.script(done);
    assert.equal((await json(["routines", "rerun", id])).status, "completed");
    assert.deepEqual(ticketsIn(server.requests), [1, 2, 3, 4]);
  });

  it("tells a sender to retry at its limit, and keeps the event of one that cannot", async () => {
    const triggers = ["webhook", "alert", "hook", "github.push", "palyra.patch_applied"];
    const user = await hookHome({ triggers }, { plain: true, config: "routines.max_waiting = 1" });
    const { send, urls, secret, server, cli, runNow, own } = user;
    server.script(...times(3, refusal));
    for (const _ of upTo(3)) await runNow();

    assert.equal((await send({})).code, 202);
    const { code, headers, message } = await send({});
    assert.deepEqual([code, headers.get("retry-after")], [429, "60"]);
    assert.match(message, /queue is full, at 1 .* once it is enabled/);
    assert.equal((await post(urls[1], '{"title": "Down"}', { authorization: `Bearer ${secret}` })).code, 503);
    assert.equal((await cli(["routines", "dispatch", "job"])).code, 7);

    const push = JSON.stringify({ ref: "refs/heads/main", after: "1", repository: { full_name: "a/b" } });
    assert.equal((await post(urls[2], push, { ...hubSigned(secret, push), "x-github-event": "push" })).code, 202);
    await cli(["routines", "emit", "commit"]);
    await cli(["patch", "apply", "--stdin"], { stdin: "*** Begin Patch\n*** Add File: b\n+x\n*** End Patch\n" });
    await until(async () => (await own.call("routines.show", { id: "job" })).waiting === 4);
    assert.deepEqual(
      (await user.executions({ status: "pending" })).map(({ trigger }) => trigger),
      ["webhook", "github.push", "hook", "palyra.patch_applied"],
    );
  });
});

describe("an event whose key was refused", () => {
  it("runs again when another execution completes", async () => {
    const { server, emit, tick } = await queueHome();
    await emit(1, 2, 3);
    server.script(refusedKey, refusedKey, ...times(3, done));
    await tick();
    assert.deepEqual(ticketsIn(server.requests), [1, 2, 3, 1, 2]);
  });

  it("is not repeated if the request was refused, the run had made a call, or a person has rerun it", async () => {
    const { server, own, emit, tick, enable, ended, executions, statuses } = await queueHome();
    await emit(1, 2, 3);
    server.script(refusal, call("read_file", { path: "a.txt" }), refusedKey, refusedKey, done);
    await tick();
    await ended((await own.call("executions.rerun", { id: (await executions())[2].id })).id);
    await enable();
    await tick();
    assert.deepEqual(await statuses(), [...times(3, "failed"), "completed"]);
  });

  it("is given up after five more attempts", async () => {
    const { server, emit, tick, enable, statuses } = await queueHome();
    await emit(1);
    server.script(...times(6, refusedKey));
    for (const _ of upTo(8)) await tick().then(() => enable());
    assert.deepEqual(await statuses(), times(6, "failed"));
  });
});

describe("the policy for events", () => {
  const HOURLY = { type: "cron", expression: "0 * * * *", timezone: "UTC" };

  for (const [name, fields] of Object.entries({
    "the default": {},
    replace: { concurrency: "replace", event_concurrency: "queue-all" },
  })) {
    it(`loses no event to a slot under ${name}`, async () => {
      const { server, clock, emit, tick, statuses } = await queueHome({ triggers: ["hook", HOURLY], ...fields });
      await emit(1, 2);
      clock.advance(HOUR);
      server.script(...times(3, done));
      await tick();
      assert.deepEqual(await statuses(), ["completed", "completed", fields.concurrency ? "completed" : "skipped"]);
    });
  }

  it("is forbid where the user says so, but never skips a rerun", async () => {
    const { server, own, emit, tick, ended, executions, statuses } = await queueHome({ concurrency: "forbid" });
    const first = heldReply();
    server.script(first.reply, done);
    await emit(1, 2);
    const ticked = tick();
    await first.asked;
    const { id } = await own.call("executions.rerun", { id: (await executions())[1].id });
    await until(async () => (await executions())[2].reason.startsWith("It waits for execution"));
    first.release();
    await Promise.all([ticked, ended(id)]);
    assert.deepEqual(await statuses(), ["completed", "skipped", "completed"]);
  });

  it("fails a run by hand that it skips, and not the sender of an event", async () => {
    const { server, own, cli, ended } = await queueHome({ concurrency: "forbid" }, { clock: undefined });
    const first = heldReply();
    server.script(first.reply);
    const { id } = await own.call("routines.run_now", { id: "job" });
    await first.asked;
    for (const [command, exit] of Object.entries({ "run-now": 7, dispatch: 0 })) {
      const { code, stdout } = await cli(["routines", command, "job"]);
      assert.deepEqual([code, stdout.slice(0, 12)], [exit, "job: skipped"]);
    }
    first.release();
    await ended(id);
  });

  it("outlasts an edit, an export and an import", async () => {
    const { json, cli } = await routineHome({ plain: true });
    const flags = {
      "forbid queue-all": [],
      "forbid forbid": ["--concurrency", "forbid"],
      "forbid replace": ["--event-concurrency", "replace"],
      "queue-one queue-one": ["--concurrency", "queue-one"],
      "replace queue-all": ["--concurrency", "replace", "--event-concurrency", "queue-all"],
    };
    for (const [name, given] of Object.entries(flags))
      await json(["routines", "upsert", "--name", name, "--prompt", "Work.", ...given]);
    await json(["routines", "upsert", "forbid forbid", "--prompt", "More."]);
    const { items } = await json(["routines", "import", "--stdin"], {
      stdin: (await cli(["routines", "export"])).stdout,
    });
    assert.deepEqual(
      items.map((one) => `${one.concurrency} ${one.event_concurrency}`),
      Object.keys(flags),
    );
  });

  it("is not the forbid that version 0.1.0 stored by default, but is any other policy that it stored", async () => {
    const { env, own, create } = await routineHome({ plain: true });
    for (const concurrency of ["forbid", "queue-one"]) await create({ name: concurrency, concurrency });
    const store = new Store(env.PALYRA_STATE_ROOT);
    afterTest(() => store.close());
    store.run("UPDATE routines SET definition = json_remove(definition, '$.event_concurrency')");
    await create({ name: "forbid", instructions: "More." });
    assert.deepEqual(
      (await own.call("routines.list", {})).items.map(({ event_concurrency }) => event_concurrency),
      ["queue-all", "queue-one"],
    );
  });

  it("skips an event that comes in the quiet hours, and holds one that only waited until then", async () => {
    const quiet_hours = { start: "22:00", end: "07:00", timezone: "Europe/Prague" };
    const { server, clock, emit, tick } = await queueHome({ quiet_hours });
    await emit(1);
    clock.set("2027-01-01T23:00:00Z");
    await emit(2);
    const [early, late] = await tick();
    assert.deepEqual([early.status, early.start_at, late.status], ["delayed", "2027-01-02T06:00:00.000Z", "skipped"]);
    clock.set(early.start_at);
    server.script(done);
    assert.deepEqual(statusesOf(await tick()), ["completed"]);
  });

  it("skips an event that comes in a cooldown, and spaces out those that only waited together", async () => {
    const { server, clock, emit, tick, statuses } = await queueHome({ cooldown_ms: HOUR });
    for (const hours of [0.5, 2, 2]) await emit(1).then(() => clock.advance(hours * HOUR));
    server.script(done, done);
    await tick();
    assert.deepEqual(await statuses(), ["completed", "skipped", "delayed"]);
    clock.advance(HOUR / 2);
    await emit(2);
    clock.advance(HOUR / 2);
    await tick();
    assert.deepEqual(await statuses(), ["completed", "skipped", "completed", "skipped"]);
  });
});
