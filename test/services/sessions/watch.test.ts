import assert from "node:assert/strict";
import fc from "fast-check";
import { streamedBy, streamOf } from "../../../core/schema/events.ts";
import { appendDeltas, appendEvent, lastSeq } from "../../../core/services/sessions/journal.ts";
import { watchSession } from "../../../core/services/sessions/watch.ts";
import { seeder } from "../../features/archive/seed.ts";
import { journals, placed } from "../../schema/journals.ts";
import { palyraHome } from "../../support/home.ts";

/** Whether the stream that `closing` ends is open just after `event`. */
function opens(event, closing) {
  if (closing.type === "tool.finished") return event.type === "tool.started" && event.call_id === closing.call_id;
  return event.thread === closing.thread || (event.type === "subagent.started" && event.call_id === closing.thread);
}

/** The writes that store `events`. Half of each event's text streams as early as it can, ahead of other events. */
function writesOf(events) {
  const early = events.map(() => []);
  for (const [index, closing] of events.entries()) {
    const opening = events.slice(0, index).findLastIndex((event) => opens(event, closing));
    const characters = streamedBy(closing).flatMap((delta) => Array.from(delta.text, (text) => ({ ...delta, text })));
    early[opening]?.push(...placed(characters).slice(0, Math.ceil(characters.length / 2)));
  }
  return events.flatMap((event, index) => [{ event }, ...early[index].map((delta) => ({ delta }))]);
}

/** Each event, with the text that came before it on its stream. */
function assembled(updates) {
  const streams = new Map();
  return updates.flatMap((update) => {
    if (update.type === "delta")
      return streams.set(streamOf(update), (streams.get(streamOf(update)) ?? "") + update.text) && [];
    const [first] = streamedBy(update);
    const text = first && streams.get(streamOf(first));
    if (first) streams.delete(streamOf(first));
    return [[update.type, text]];
  });
}

describe("watching a session with several streams open", () => {
  it("misses and repeats nothing, wherever the watcher stops and goes on from its cursor", async () => {
    const { services, store, run: startRun } = seeder(await palyraHome({ format: null }));
    const holds = async (journal, stops) => {
      const events = journal.slice(1);
      const run = startRun([], { status: null });
      const updates = [];
      let after = { seq: lastSeq(store, run.sessionId), offset: 0 };
      const read = async (most) => {
        const request = { session_id: run.sessionId, after: JSON.parse(JSON.stringify(after)), follow: false };
        for await (const update of watchSession(services, request, new AbortController().signal)) {
          if (most-- === 0) break;
          updates.push(update);
          after = update.cursor;
        }
      };
      for (const [index, { event, delta }] of writesOf(events).entries()) {
        if (event) appendEvent(services, run, event);
        else appendDeltas(store, run, [delta]);
        await read(stops[index % stops.length]);
      }
      await read(Infinity);

      const textOf = (event) =>
        streamedBy(event)
          .map(({ text }) => text)
          .join("") || undefined;
      assert.deepEqual(
        assembled(updates),
        events.map((event) => [event.type, textOf(event)]),
      );
      assert.equal(after.offsets, undefined);
    };
    await fc.assert(fc.asyncProperty(journals, fc.array(fc.nat(3), { minLength: 1 }), holds), { seed: 1, numRuns: 40 });
  });
});
