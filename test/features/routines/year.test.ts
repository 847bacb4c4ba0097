import assert from "node:assert/strict";
import fc from "fast-check";
import { Engine } from "../../../core/app/engine.ts";
import { claim, dueExecutions } from "../../../core/features/routines/executions/claim.ts";
import { recoverExecutions } from "../../../core/features/routines/executions/execute.ts";
import { finishExecution } from "../../../core/features/routines/executions/finish.ts";
import { fireSlots } from "../../../core/features/routines/triggers/slots.ts";
import { clockAt, routineHome } from "./home.ts";

const HOUR = 3_600_000;
const [START, END] = ["2027-01-01T00:00:00Z", "2028-01-01T00:00:00Z"].map(Date.parse);
/** Each zone, with a time that its clocks skip or repeat once in the year. */
const ZONES = {
  "America/New_York": ["02:30", "01:30"],
  "Europe/Prague": ["02:30"],
  "Australia/Lord_Howe": ["02:15", "01:45"],
  "America/Santiago": ["00:30", "23:30"],
};

/** For each date, the first moment at which the zone's clocks show that time or a later one. It asks only `Intl`. */
function slotsOf(timeZone, times) {
  const wall = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
  const slots = Object.fromEntries(times.map((time) => [time, []]));
  let latest = wall.format(START);
  for (let moment = START + HOUR / 4; moment <= END; moment += HOUR / 4) {
    const shown = wall.format(moment);
    for (const time of times) {
      const wanted = `${shown.slice(0, 10)} ${time}`;
      if (latest < wanted && wanted <= shown) slots[time].push(new Date(moment).toISOString());
    }
    if (shown > latest) latest = shown;
  }
  return slots;
}

describe("a year of schedules [stress]", () => {
  it("misses and repeats no slot in four zones, with two schedulers that are killed at random", async () => {
    const clock = clockAt("2027-01-01T00:00:00Z");
    const { create, env, own } = await routineHome({ clock, format: null });
    const routines = [];
    for (const [timezone, times] of Object.entries(ZONES)) {
      const slots = slotsOf(timezone, times);
      for (const time of times) {
        const expression = `${Number(time.slice(3))} ${Number(time.slice(0, 2))} * * *`;
        const { id } = await create({
          name: `${timezone} ${time}`,
          triggers: [{ type: "cron", expression, timezone }],
        });
        routines.push({ id, slots: slots[time] });
      }
    }

    const schedulers = [new Engine(env, clock), new Engine(env, clock)];
    const step = fc.record({ minutes: fc.integer({ min: 1, max: 720 }), who: fc.nat(1), fate: fc.nat(24) });
    const steps = fc.sample(fc.noBias(step), { seed: 9, numRuns: 4000 });
    let kills = 0;
    for (const { minutes, who, fate } of steps) {
      clock.set(Math.min(END, clock.now() + minutes * 60_000));
      const services = schedulers[who].services();
      await recoverExecutions(services);
      fireSlots(services);
      // Fate 0 kills it once it has stored the slots, and fate 1 once it has claimed them.
      const claimed =
        fate === 0 ? [] : dueExecutions(services, "here").filter((id) => claim(services, id) === "claimed");
      if (fate > 1) for (const id of claimed) finishExecution(services, id, { status: "completed" });
      else {
        await schedulers[who].close();
        schedulers[who] = new Engine(env, clock);
        kills++;
      }
      if (clock.now() === END && fate > 1) break;
    }
    await Promise.all(schedulers.map((engine) => engine.close()));

    assert.ok(kills > 50 && clock.now() === END);
    const statuses = new Set();
    for (const { id, slots } of routines) {
      const { items } = await own.call("executions.list", { routine: id, limit: 1000 });
      assert.equal(slots.length, 365);
      assert.deepEqual(items.map(({ due_at }) => due_at).toReversed(), slots);
      for (const { status } of items) statuses.add(status);
    }
    assert.deepEqual(statuses, new Set(["completed"]));
  });
});
