import assert from "node:assert/strict";
import { LocalGateway } from "../../../../core/app/local-gateway.ts";
import { DAY_MS, UNIT_MS } from "../../../../core/base/clock.ts";
import { afterTest } from "../../../support/cleanup.ts";
import { clockAt, write } from "../home.ts";
import { waitingHome } from "./home.ts";

const START = Date.parse("2030-01-07T00:00:00Z");
const HOURS = 7 * 24;
const timeAt = (hour) => new Date(START + hour * UNIT_MS.hour).toISOString();
const within = (hour, from, to) => hour >= from && hour < to;

// By the hour of the week.
const EVENTS = [26, 26, 51, 99];
const TASKS = [75, 120];
const STOPS_IN_MID_REQUEST = [0, 51, 75];
const isSwitchedOff = (hour) => within(hour, 97, 103);

function troubleAt(hour) {
  if (within(hour, 25, 29)) return { status: 503, headers: { "retry-after-ms": "1" } };
  if (within(hour, 75, 84)) return { status: 429, headers: { "retry-after": String((84 - hour) * 3600) } };
  return within(hour, 120, 122) ? { status: 402 } : undefined;
}

describe("a week of unattended work", () => {
  it("loses and fails nothing to outages, limits, restarts and approvals that are answered a day late", async () => {
    const clock = clockAt(timeAt(-0.5));
    const user = await waitingHome({ clock });
    const { own, server, project } = user;
    const limits = { mode: "ask", timeout_ms: 10 * UNIT_MS.minute };
    const triggers = [
      { type: "cron", expression: "0 * * * *", timezone: "UTC" },
      { type: "hook", name: "go" },
    ];
    await user.create({ ...limits, triggers, misfire: "catch-up" });

    const open = () => new LocalGateway({ principal: "tester", surface: "test", access: "local" }, user.env, clock);
    let [hour, scheduler, stopping] = [0, open(), undefined];
    afterTest(() => stopping ?? scheduler.close());
    const stops = new Set(STOPS_IN_MID_REQUEST);
    server.script(function answer({ messages }) {
      server.script(answer);
      if (stops.delete(hour)) return ((stopping = scheduler.close()), { hang: true });
      const last = messages.at(-1);
      const reply = last.role === "tool" ? { text: last.text.split("\n")[0] } : write("b.txt", "b\n");
      return troubleAt(hour) ?? reply;
    });

    const waits = new Set();
    // After the week nothing new comes, and what is left has two days to end.
    for (; hour < HOURS + 50; hour++) {
      clock.set(timeAt(hour));
      if (hour === HOURS) await own.call("routines.upsert", { id: "job", triggers: triggers.slice(1) });
      for (const _ of EVENTS.filter((at) => at === hour))
        await own.call("routines.emit", { name: "go", cwd: project.root });
      if (TASKS.includes(hour)) await user.startTask("Work.", limits);
      for (const { id, requested_at } of await user.pending()) {
        if (clock.now() - Date.parse(requested_at) >= DAY_MS)
          await own.call("approvals.decide", { id, decision: "allow" });
      }
      if (isSwitchedOff(hour)) continue;
      await scheduler.call("routines.tick", {}).catch((error) => assert.ok(stopping, error));
      if (stopping || hour % 24 === 23) {
        await (stopping ?? scheduler.close());
        [scheduler, stopping] = [open(), undefined];
      }
      for (const { wait } of await user.executions({ status: "waiting" })) waits.add(wait.kind);
    }
    assert.deepEqual([waits, stops.size], [new Set(["restart", "approval", "model"]), 0]);

    const executions = await user.executions();
    const slots = executions.filter(({ trigger }) => trigger === "cron");
    const hoursAwake = [...Array(HOURS).keys()].filter((each) => !isSwitchedOff(each));
    assert.deepEqual(
      slots.map(({ due_at }) => due_at),
      hoursAwake.map(timeAt),
    );
    const done = executions.filter(({ status }) => status !== "skipped");
    for (const { reason, due_at } of executions.filter(({ status }) => status === "skipped")) {
      const standIn = done.find(({ id }) => reason.includes(`${id.slice(0, 8)} runs after it`));
      assert.ok(standIn?.started_at >= due_at, `${due_at}: ${reason}`);
    }
    assert.deepEqual(
      done.filter(({ trigger }) => trigger === "hook").map(({ due_at }) => due_at),
      EVENTS.map(timeAt),
    );

    const tasks = (await own.call("tasks.list", {})).items;
    assert.equal(tasks.length, TASKS.length);
    for (const { status, summary, patch, started_at, finished_at } of [...done, ...tasks]) {
      assert.deepEqual([status, summary, patch.files], ["completed", "Created b.txt.", 1]);
      assert.ok(Date.parse(finished_at) - Date.parse(started_at) >= DAY_MS);
    }
    const { enabled, paused_reason } = await own.call("routines.show", { id: "job" });
    assert.deepEqual([enabled, paused_reason], [true, null]);
  });
});
