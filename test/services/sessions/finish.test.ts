import assert from "node:assert/strict";
import fc from "fast-check";
import { streamedBy } from "../../../core/schema/events.ts";
import { isOpen, toItems } from "../../../core/schema/transcript.ts";
import { appendDeltas, readEvents } from "../../../core/services/sessions/journal.ts";
import { finishRun } from "../../../core/services/sessions/runs/finish.ts";
import { seeder } from "../../features/archive/seed.ts";
import { journals, placed } from "../../schema/journals.ts";
import { palyraHome } from "../../support/home.ts";

const propose = (call_id) => ({ type: "tool.proposed", call_id, title: call_id });
const start = (call_id) => [propose(call_id), { type: "tool.started", call_id }];

describe("ending a run that was cut short", () => {
  let seed;
  beforeEach(async () => (seed = seeder(await palyraHome())));

  function finishAfter(events, deltas) {
    const run = seed.run(events, { status: null });
    appendDeltas(seed.store, run, placed(deltas));
    finishRun(seed.services, run, { status: "interrupted" });
    return readEvents(seed.store, run.sessionId, 0);
  }

  it("closes every open call, and says of each whether it had started", () => {
    const printed = { channel: "output", call_id: "a", text: "Half" };
    const events = finishAfter([...start("a"), ...start("b"), propose("c")], [printed]);
    const calls = toItems(events).filter(({ type }) => type === "call");
    assert.deepEqual(
      calls.map(({ output, result }) => [output, result.replace(/[,.].*/, "")]),
      [
        ["Half", "Half\n[Interrupted while it ran"],
        ["", "[Interrupted while it ran"],
        ["", "Interrupted before it started"],
      ],
    );
  });

  it("leaves nothing open and keeps all that was shown, wherever it was cut", () => {
    const shown = (items) => items.flatMap(({ type, parts, output }) => (type === "outcome" ? [] : [parts ?? output]));
    const holds = (journal, cut) => {
      // An approval also needs a row in the inbox.
      const steps = journal.filter(({ type }) => !/^(run|approval)\./.test(type));
      const end = cut % steps.length;
      const [events, deltas] = [steps.slice(0, end), streamedBy(steps[end])];
      const items = toItems(finishAfter(events, deltas));
      assert.deepEqual(items.filter(isOpen), []);
      assert.deepEqual(shown(items), shown(toItems(events, deltas)));
    };
    fc.assert(fc.property(journals, fc.nat(), holds), { seed: 1, numRuns: 150 });
  });

  it("ends a run that holds a damaged event", () => {
    const run = seed.run(undefined, { status: null });
    seed.store.run("UPDATE events SET data = '{' WHERE type = 'user.message'");
    finishRun(seed.services, run, { status: "interrupted" });
    assert.equal(seed.store.get("SELECT status FROM runs").status, "interrupted");
  });
});
