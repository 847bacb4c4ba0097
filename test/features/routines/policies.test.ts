import assert from "node:assert/strict";
import { gatewayOf } from "../../support/gateway.ts";
import { until } from "../../support/until.ts";
import { clockAt, heldReply, routineHome } from "./home.ts";

const cron = (expression, timezone = "UTC") => ({ triggers: [{ type: "cron", expression, timezone }] });
const brief = (executions) => executions.map(({ status, due_at }) => `${status} ${due_at.slice(5, 16)}`);
const done = { text: "Done." };
const refusal = { status: 400, error: "No." };

async function homeAt(time, fields, options) {
  const clock = clockAt(time);
  const user = await routineHome({ clock, plain: true, ...options });
  const routine = await user.create(fields);
  const tickAt = (moment) => (clock.set(moment), user.tick());
  return { ...user, clock, routine, tickAt };
}

describe("a routine's slots", () => {
  it("run a skipped time once, as the gap ends", async () => {
    const { server, tickAt } = await homeAt("2027-03-14T05:00:00Z", cron("daily at 2:30", "America/New_York"));
    server.script(done);
    assert.deepEqual(await tickAt("2027-03-14T06:59:00Z"), []);
    assert.deepEqual(brief(await tickAt("2027-03-14T07:00:00Z")), ["completed 03-14T07:00"]);
    assert.deepEqual(await tickAt("2027-03-14T07:30:00Z"), []);
  });

  it("run a repeated time once, also after a restart in that hour", async () => {
    const user = await homeAt("2027-11-07T04:00:00Z", cron("daily at 1:30", "America/New_York"));
    user.server.script(done);
    assert.deepEqual(brief(await user.tickAt("2027-11-07T05:30:00Z")), ["completed 11-07T05:30"]);
    const restarted = gatewayOf(user, { clock: clockAt("2027-11-07T06:30:00Z") });
    assert.deepEqual((await restarted.call("routines.tick", {})).items, []);
  });

  it("run when the preview says, whatever the host's zone", async () => {
    const { server, routine, tickAt } = await homeAt("2027-07-01T00:00:00Z", cron("daily at 7", "America/Chicago"));
    server.script(done);
    assert.equal(routine.next_runs[0], "2027-07-01T12:00:00.000Z");
    assert.deepEqual(await tickAt("2027-07-01T07:00:00Z"), []);
    assert.deepEqual(brief(await tickAt("2027-07-01T12:00:00Z")), ["completed 07-01T12:00"]);
  });

  it("run once, across a restart and across processes that tick together", async () => {
    const past = clockAt("2020-01-01T21:00:00Z");
    const { server, cli, executions, create } = await routineHome({ clock: past, plain: true });
    await create(cron("2020-01-01T22:00:00Z"));
    server.script(done);
    const ticks = await Promise.all([1, 2, 3].map(() => cli(["routines", "tick"])));
    assert.deepEqual(
      ticks.map(({ code }) => code),
      [0, 0, 0],
    );
    assert.equal((await cli(["routines", "tick"])).stdout, "Nothing is due.\n");
    assert.deepEqual(brief(await executions()), ["completed 01-01T22:00"]);
    assert.equal(server.requests.length, 1);
  });

  it("are caught up once, or skipped once, after three days' sleep", async () => {
    const { server, create, tickAt } = await homeAt("2027-01-01T00:00:00Z", cron("daily at 9"));
    await create({ name: "strict", misfire: "skip", ...cron("daily at 9") });
    server.script(done);
    const byName = Object.fromEntries((await tickAt("2027-01-03T15:00:00Z")).map((one) => [one.routine_name, one]));
    assert.deepEqual(brief([byName.job, byName.strict]), ["completed 01-03T09:00", "skipped 01-03T09:00"]);
    assert.equal(byName.job.reason, "A catch-up, as it missed its times since 2027-01-01T09:00:00.000Z");
    assert.match(byName.strict.reason, /missed its times since 2027-01-01T09:00.*misfire policy is skip/);
  });

  it("under skip, still run the one that is on time, however many were missed", async () => {
    const { server, tickAt } = await homeAt("2027-01-01T00:00:00Z", { misfire: "skip", ...cron("* * * * * *") });
    server.script(done);
    assert.deepEqual(brief(await tickAt("2027-06-01T12:00:00Z")), ["skipped 01-01T00:00", "completed 06-01T12:00"]);
  });

  it("survive an edit, and are not owed for the time that it was disabled", async () => {
    const { server, own, clock, create, tickAt } = await homeAt("2027-01-01T00:00:00Z", cron("every 2 hours"));
    clock.set("2027-01-01T01:00:00Z");
    assert.equal(
      (await create({ instructions: "More.", ...cron("every 120 minutes") })).next_runs[0],
      "2027-01-01T02:00:00.000Z",
    );
    await own.call("routines.set_enabled", { id: "job", enabled: false });
    assert.deepEqual(await tickAt("2027-01-02T00:30:00Z"), []);
    await own.call("routines.set_enabled", { id: "job", enabled: true });
    server.script(done);
    assert.deepEqual(brief(await tickAt("2027-01-02T02:30:00Z")), ["completed 01-02T02:30"]);
  });
});

describe("a routine's policies", () => {
  it("skip what falls in quiet hours or a cooldown, with the reason, but never a run by hand", async () => {
    const quiet_hours = { start: "22:00", end: "7:00" };
    const fields = { quiet_hours, cooldown_ms: 90 * 60_000, ...cron("0 * * * *", "Europe/Prague") };
    const { server, tickAt, runNow } = await homeAt("2027-01-01T04:30:00Z", fields);
    server.script(done, done);
    const reasons = async (time) => (await tickAt(time)).map(({ status, reason }) => `${status}: ${reason}`);
    assert.deepEqual(await reasons("2027-01-01T05:00:00Z"), ["skipped: It fell in the quiet hours, 22:00 to 07:00."]);
    assert.deepEqual(await reasons("2027-01-01T06:00:00Z"), ["completed: On schedule"]);
    assert.deepEqual(await reasons("2027-01-01T07:00:00Z"), [
      "skipped: It fell in the cooldown, which lasts until 2027-01-01T07:30:00.000Z.",
    ]);
    assert.equal((await runNow()).status, "completed");
  });

  it("hold a slot back by its delay and jitter", async () => {
    const { server, tickAt } = await homeAt("2027-01-01T00:00:00Z", {
      delay_ms: 60_000,
      jitter_ms: 60_000,
      ...cron("daily at 9"),
    });
    const [{ status, start_at }] = await tickAt("2027-01-01T09:00:00Z");
    assert.equal(status, "delayed");
    assert.ok(start_at >= "2027-01-01T09:01:00.000Z" && start_at <= "2027-01-01T09:02:00.000Z", start_at);
    server.script(done);
    assert.deepEqual(brief(await tickAt(start_at)), ["completed 01-01T09:00"]);
  });

  const OUTCOMES = {
    forbid: ["completed", "skipped", "skipped"],
    queue_one: ["completed", "completed", "skipped"],
    "Queue-All": ["completed", "completed", "completed"],
  };
  for (const [concurrency, outcomes] of Object.entries(OUTCOMES)) {
    it(`under ${concurrency}, end three at once as ${outcomes.join(", ")}`, async () => {
      const { server, own, create, ended } = await routineHome({ plain: true });
      await create({ concurrency });
      const first = heldReply();
      server.script(first.reply, done, done);
      const ids = [];
      for (const _ of outcomes) {
        const { id } = await own.call("routines.run_now", { id: "job" });
        await until(
          async () => !(await own.call("executions.show", { id })).reason.startsWith("Run by") || ids.length === 0,
        );
        await first.asked;
        ids.push(id);
      }
      first.release();
      const all = await Promise.all(ids.map(ended));
      assert.deepEqual(
        all.map(({ status }) => status),
        outcomes,
      );
      for (const { reason } of all.filter(({ status }) => status === "skipped"))
        assert.match(reason, /was still running/);
    });
  }

  it("let a dozen wait their turn with no warning from Node", async () => {
    const { server, own, create, ended } = await routineHome({ plain: true });
    await create({ concurrency: "queue-all" });
    const first = heldReply();
    server.script(first.reply, ...Array(12).fill(done));
    const warnings = [];
    const hear = ({ name }) => warnings.push(name);
    process.on("warning", hear);
    const ids = [];
    while (ids.length < 13) ids.push((await own.call("routines.run_now", { id: "job" })).id);
    await first.asked;
    first.release();
    await Promise.all(ids.map(ended)).finally(() => process.off("warning", hear));
    assert.deepEqual(warnings, []);
  });

  it("under replace, stop the one that runs, and start the new one", async () => {
    const { server, own, create, runNow, ended } = await routineHome({ plain: true });
    await create({ concurrency: "replace" });
    const first = heldReply();
    server.script(first.reply, done);
    const { id } = await own.call("routines.run_now", { id: "job" });
    await first.asked;
    const second = await runNow();
    const { status, reason } = await ended(id);
    assert.deepEqual(
      [status, reason, second.status],
      ["interrupted", `Execution ${second.id.slice(0, 8)} replaced it.`, "completed"],
    );
  });

  it("retry a failure with a backoff that doubles", async () => {
    const fields = { retry_max_attempts: 3, retry_backoff_ms: 60_000, ...cron("daily at 9") };
    const { server, tickAt, executions } = await homeAt("2027-01-01T00:00:00Z", fields);
    server.script(refusal, refusal, done);
    for (const minute of ["00", "01", "02", "03"]) await tickAt(`2027-01-01T09:${minute}:00Z`);
    const all = await executions();
    assert.deepEqual(
      all.map(({ attempt, status, started_at }) => [attempt, status, started_at.slice(11, 16)]),
      [
        [1, "failed", "09:00"],
        [2, "failed", "09:01"],
        [3, "completed", "09:03"],
      ],
    );
    assert.match(all[0].reason, /Attempt 2 of 3 follows at 2027-01-01T09:01:00/);
  });

  it("pause it after three failures in a row, each of which is sent, until it is enabled", async () => {
    const fields = { destinations: [{ type: "slack" }], ...cron("daily at 9") };
    const { server, own, tickAt, executions } = await homeAt("2027-01-01T00:00:00Z", fields);
    server.script(refusal, refusal, done, refusal, refusal, refusal);
    for (const day of [1, 2, 3, 4, 5, 6, 7]) await tickAt(`2027-01-0${day}T09:00:00Z`);
    const all = await executions();
    assert.deepEqual(
      all.map(({ deliveries }) => deliveries.length),
      [1, 1, 1, 1, 1, 1],
    );
    assert.match(all.at(-1).reason, /paused after 3 failures in a row/);
    const { enabled, paused_reason, next_runs } = await own.call("routines.show", { id: "job" });
    assert.deepEqual([enabled, next_runs], [false, []]);
    assert.match(paused_reason, /palyra routines enable/);
    const resumed = await own.call("routines.set_enabled", { id: "job", enabled: true });
    assert.deepEqual([resumed.paused_reason, resumed.next_runs[0]], [null, "2027-01-08T09:00:00.000Z"]);
  });

  it("let no more run at once than the setting allows, and lose none", async () => {
    const options = { config: "routines.max_concurrent = 1" };
    const { server, create, tickAt, executions } = await homeAt("2027-01-01T00:00:00Z", cron("daily at 9"), options);
    await create({ name: "other", ...cron("daily at 9") });
    const first = heldReply();
    server.script(first.reply, done);
    const ticked = tickAt("2027-01-01T09:00:00Z");
    await first.asked;
    assert.deepEqual(
      (await executions()).map(({ status }) => status),
      ["running", "pending"],
    );
    first.release();
    assert.deepEqual(
      (await ticked).map(({ status }) => status),
      ["completed", "completed"],
    );
  });
});
