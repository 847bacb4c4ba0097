import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { Engine } from "../../core/app/engine.ts";
import { Breakers } from "../../core/services/models/health.ts";
import { ModelError } from "../../core/services/models/model-error.ts";
import { githubHome } from "../features/routines/github-home.ts";
import { call, clockAt, routineHome } from "../features/routines/home.ts";
import { httpReceiver } from "../features/routines/receivers.ts";
import { agentIn, shell, write } from "../services/approvals/agent.ts";
import { cent, pricedHome } from "../services/usage/priced-home.ts";
import { localPatches } from "../services/workspace/local.ts";
import { envelope } from "../services/workspace/tree.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";
import { words } from "./scenes.ts";

const HOUR = 3_600_000;
const YEAR = 365 * 24 * HOUR;
const DONE = { text: "Done." };
const cron = (expression) => ({ triggers: [{ type: "cron", expression, timezone: "UTC" }] });

/** `shift` sets how far ahead the clock is of every Palyra that is started with `env`. */
function shiftable() {
  const files = folder({ shift: "0" });
  const NODE_OPTIONS = `--import=${new URL("shifted-clock.mjs", import.meta.url)}`;
  const shift = (ms) => {
    files.write("next", String(ms));
    renameSync(files.path("next"), files.path("shift"));
  };
  return { env: { NODE_OPTIONS, CLOCK_SHIFT: files.path("shift") }, shift };
}

describe("a clock that jumps", () => {
  for (const [direction, ms] of Object.entries({ ahead: YEAR, back: -YEAR })) {
    it(`${direction} in a stream, an approval and a command disturbs no run`, async () => {
      const { env, shift } = shiftable();
      const { session, acp, server, project, cli } = await palyraHome({ env });
      const client = await session({ permission: () => (shift(2 * ms), "allow-once") });
      const call = { name: "shell", input: { command: "touch started; until [ -e go ]; do sleep 0.02; done" } };
      server.script({ text: words("a", 50), paceMs: 5, calls: [call] }, DONE);
      const response = client.prompt("Go.");
      await until(() => client.text());
      shift(ms);
      await until(() => project.has("started"));
      shift(3 * ms);
      project.write("go", "");
      assert.deepEqual(await response, { stopReason: "end_turn" });

      shift(0);
      const next = await acp();
      await next.load(client.sessionId);
      assert.deepEqual([next.text(), next.toolCalls()[0].status], [`${words("a", 50).join("")}Done.`, "completed"]);
      assert.equal((await cli(["approvals", "verify"])).code, 0);
    });
  }

  it("keeps sessions in the order of their use, and their dates if it goes back to before them all", async () => {
    const { env, shift } = shiftable();
    const { cli } = await palyraHome({ format: null, env: { ...env, PALYRA_MODEL: "deterministic" } });
    const useAt = async (ms, key) => {
      shift(ms);
      await cli(["agent", "run", "--session-key", key, "--prompt", "hi"]);
      const { items } = (await cli(["sessions", "list", "--json"])).json();
      return items.map((item) => `${item.key} ${Math.round((Date.parse(item.updated_at) - Date.now()) / YEAR)}`);
    };
    await useAt(0, "a");
    assert.deepEqual(await useAt(YEAR, "b"), ["b 1", "a 0"]);
    assert.deepEqual(await useAt(0, "c"), ["c 0", "b 0", "a 0"]);
    assert.deepEqual(await useAt(-20 * YEAR, "a"), ["a 0", "c 0", "b 0"]);
  });

  it("past an approval's deadline expires it, with that reason, and runs nothing", async () => {
    const clock = clockAt();
    const agent = await agentIn({ clock });
    const { asked, finish } = await agent.start(shell("touch ran"), { approval_wait_ms: HOUR });
    clock.advance(2 * HOUR);
    const decided = agent.gateway.call("approvals.decide", { id: asked.approval_id, decision: "allow" });
    await assert.rejects(decided, { message: /expired/ });
    await finish();
    assert.equal(agent.project.has("ran"), false);
  });

  it("back does not lengthen the wait for an approval", async () => {
    const clock = clockAt();
    const agent = await agentIn({ clock });
    const { finish } = await agent.start(shell("touch ran"), { approval_wait_ms: 500 });
    clock.advance(-YEAR);
    await finish();
    assert.equal((await agent.gateway.call("approvals.list", {})).items[0].status, "expired");
  });

  it("lengthens no rule that allows for a time, and going back lifts none that denies", async () => {
    const clock = clockAt();
    const { gateway, cwd, explain } = await agentIn({ clock });
    await gateway.call("approvals.rules.add", { cwd, effect: "allow", pattern: "make", ttl_ms: HOUR });
    await gateway.call("approvals.rules.add", { cwd, effect: "deny", pattern: "cargo", ttl_ms: HOUR });
    const outcomesAfter = async (ms) => (
      clock.advance(ms),
      [(await explain("make")).decision, (await explain("cargo")).decision]
    );
    assert.deepEqual(await outcomesAfter(0), ["allow", "deny"]);
    assert.deepEqual(await outcomesAfter(YEAR), ["ask", "ask"]);
    assert.deepEqual(await outcomesAfter(-2 * YEAR), ["ask", "deny"]);
    assert.deepEqual(await outcomesAfter(YEAR), ["allow", "deny"]);
  });

  it("counts spend in the day that it showed, so that a wrong day uses up no other's budget", async () => {
    const clock = clockAt("2027-01-10T12:00:00Z");
    const { server, budget, run } = await pricedHome({ clock });
    await budget({ interval: "day", hard: 0.02 });
    const statusAfter = async (ms) => (clock.advance(ms), server.script(cent()), (await run()).status);
    const statuses = [];
    for (const ms of [0, YEAR, 0, -YEAR, 0]) statuses.push(await statusAfter(ms));
    assert.deepEqual(statuses, ["done", "done", "done", "done", "failed"]);
  });

  it("back does not rest a failing model for longer", async () => {
    const clock = clockAt();
    const engine = new Engine((await palyraHome({ format: null })).env, clock);
    afterTest(() => engine.close());
    const breakers = new Breakers(engine.services());
    breakers.open("a/b", new ModelError("transient", "Overloaded."));
    assert.notEqual(breakers.healthOf("a/b").resting_until, null);
    clock.advance(-YEAR);
    assert.equal(breakers.healthOf("a/b").resting_until, null);
  });

  it("ahead and back again leaves the patches to undo", async () => {
    const clock = clockAt();
    const { env, project } = await palyraHome({ format: null, files: { a: "a\n", b: "b\n", c: "c\n" } });
    const { apply, call } = localPatches(project.root, { env, clock });
    for (const [name, ms] of Object.entries({ a: 0, b: YEAR, c: -YEAR })) {
      clock.advance(ms);
      await apply(envelope(`*** Delete File: ${name}`));
    }
    for (const _ of "abc") await call("undo");
    assert.deepEqual(["a", "b", "c"].map(project.read), ["a\n", "b\n", "c\n"]);
  });

  it("back leaves a command's change to undo, and the model is told of the undo", async () => {
    const clock = clockAt();
    const { attempt, gateway, cwd, project, server } = await agentIn({ clock });
    await attempt(write("a", "edit\n"), { decision: "allow" });
    clock.advance(-HOUR);
    await attempt(shell("echo command > a"), { decision: "allow" });
    await gateway.call("patches.undo", { cwd });
    assert.equal(project.read("a"), "edit\n");
    await attempt(shell("pwd"));
    assert.match(JSON.stringify(server.requests.at(-1).messages), /Since your last turn the user ran/);
  });
});

describe("a routine, when the clock jumps", () => {
  async function homeWith(fields) {
    const clock = clockAt("2027-01-01T00:00:00Z");
    const user = await routineHome({ clock, plain: true });
    await user.create(fields);
    user.server.script(...Array(5).fill(DONE));
    const tickAt = async (time) => (
      clock.set(`${time}:00Z`),
      (await user.tick()).map(({ status, due_at }) => `${status} ${due_at.slice(0, 16)}`)
    );
    return { ...user, clock, tickAt };
  }

  it("ahead and back, catches up once and is then on schedule again, cooldown and all", async () => {
    const { tickAt } = await homeWith({ cooldown_ms: HOUR, ...cron("daily at 9") });
    assert.deepEqual(await tickAt("2030-01-01T10:00"), ["completed 2030-01-01T09:00"]);
    assert.deepEqual(await tickAt("2027-01-01T00:05"), []);
    assert.deepEqual(await tickAt("2027-01-01T09:00"), ["completed 2027-01-01T09:00"]);
  });

  it("back over a slot that has run, does not run it again", async () => {
    const { tickAt, server } = await homeWith(cron("daily at 9"));
    await tickAt("2027-01-01T09:00");
    assert.deepEqual([await tickAt("2027-01-01T08:00"), await tickAt("2027-01-01T09:00")], [[], []]);
    assert.deepEqual(await tickAt("2027-01-02T09:00"), ["completed 2027-01-02T09:00"]);
    assert.equal(server.requests.length, 2);
  });

  it("back to before it was made, counts its interval from then", async () => {
    const { tickAt } = await homeWith(cron("every 2 hours"));
    assert.deepEqual(await tickAt("2026-01-01T00:00"), []);
    assert.deepEqual(await tickAt("2026-01-01T02:00"), ["completed 2026-01-01T02:00"]);
  });

  it("back during a delay, waits that delay and no more", async () => {
    const { tickAt } = await homeWith({ delay_ms: HOUR, ...cron("2027-01-01T09:00:00Z") });
    assert.deepEqual(await tickAt("2027-01-01T09:00"), ["delayed 2027-01-01T09:00"]);
    assert.deepEqual(await tickAt("2026-01-01T00:00"), []);
    assert.deepEqual(await tickAt("2026-01-01T01:00"), ["completed 2026-01-01T00:00"]);
  });

  it("back while it waits for a model, tries that again, and an earlier answer does not keep it awake", async () => {
    const { tickAt, server, own } = await homeWith({ mode: "ask", ...cron("2027-01-01T09:00:00Z") });
    server.clear();
    const limited = { status: 429, headers: { "retry-after": "3600" } };
    server.script(call(...write("b.txt")), limited, limited, DONE);
    await tickAt("2027-01-01T09:00");
    const [{ id }] = (await own.call("approvals.list", { pending: true })).items;
    await own.call("approvals.decide", { id, decision: "allow" });
    await tickAt("2027-01-01T09:00");
    assert.deepEqual(await tickAt("2026-01-01T00:00"), ["waiting 2027-01-01T09:00"]);
    assert.deepEqual(await tickAt("2026-01-01T01:00"), ["completed 2027-01-01T09:00"]);
  });

  it("back, tries a failed delivery again", async () => {
    const { url, requests } = await httpReceiver(500);
    const { tickAt } = await homeWith({ destinations: [{ type: "webhook", url }], ...cron("2027-01-01T09:00:00Z") });
    await tickAt("2027-01-01T09:00");
    await tickAt("2026-01-01T00:00");
    assert.equal(requests.length, 2);
  });

  it("ahead and back, goes on polling GitHub", async () => {
    const clock = clockAt();
    const { create, tick, executions, github, pushBranch } = await githubHome({ clock });
    await create({ delay_ms: HOUR, triggers: [{ type: "github.push", poll: true }] });
    clock.advance(YEAR);
    await tick();
    clock.advance(-YEAR);
    const timestamp = new Date(clock.now()).toISOString();
    github.data.activity.push({ id: 1, ref: "refs/heads/main", after: pushBranch("main", { b: "2" }), timestamp });
    await tick();
    assert.equal((await executions())[0]?.trigger_reason, "A push to main");
  });

  it("back under a running gateway, goes on firing", async () => {
    const { env, shift } = shiftable();
    const { create, serve, executions } = await routineHome({
      plain: true,
      format: null,
      env: { ...env, PALYRA_MODEL: "deterministic" },
    });
    await create(cron("* * * * * *"));
    await serve();
    const hasRunIn = async (years) =>
      (await executions()).some(
        ({ status, due_at }) =>
          status === "completed" && Math.round((Date.parse(due_at) - Date.now()) / YEAR) === years,
      );
    for (const years of [1, -1]) {
      shift(years * YEAR);
      await until(() => hasRunIn(years));
    }
  });
});
