import { type Redact, redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Cursor, Delta, Update, WatchRequest } from "../../schema/events.ts";
import { MAIN_STREAM, streamClosedBy, streamedBy, streamOf } from "../../schema/events.ts";
import { readDeltas, readEvents } from "./journal.ts";
import { recoverRuns, runsElsewhere } from "./runs/ownership.ts";

const EVENTS_PER_READ = 100;
const PROBE_MS = 1000;

/** Reads from the store alone: nothing is shown before it is stored, and a slow reader holds no queue. Keys are redacted. */
export async function* watchSession(
  services: Services,
  request: WatchRequest,
  signal: AbortSignal,
): AsyncGenerator<Update> {
  const { store } = services;
  const changes = request.follow ? store.changes.subscribe(request.session_id) : undefined;
  let cursor = request.after;
  let redact: Redact | undefined;
  let probing: boolean | undefined;
  try {
    while (!signal.aborted) {
      const updates = readUpdates(store, request.session_id, cursor);
      // A watch can outlast a login, and any request may have got a new token before its reply began.
      const begun = offsetsAt(cursor);
      if (updates.some((update) => update.type !== "delta" || !begun.get(streamOf(update)))) redact = undefined;
      for (const update of updates) yield (redact ??= redactor(services))(update);
      cursor = updates.at(-1)?.cursor ?? cursor;
      if (updates.some(({ type }) => type !== "delta")) {
        // There may be more events, and the session's run may be another.
        probing = undefined;
        continue;
      }
      if (!changes) return;
      // A process that dies writes nothing, so only a probe can tell that its run is over.
      probing ??= runsElsewhere(services, request.session_id);
      const probe = probing ? setTimeout(() => changes.mark(), PROBE_MS) : undefined;
      await changes.next(signal).finally(() => clearTimeout(probe));
      if (probing && !signal.aborted) recoverRuns(services);
    }
  } finally {
    changes?.close();
  }
}

function readUpdates(store: Store, sessionId: string, after: Cursor): Update[] {
  const updates: Update[] = [];
  const offsets = offsetsAt(after);
  let { seq } = after;
  const addUnseen = (delta: Delta, start: number, run_id: string | null): void => {
    const text = delta.text.slice((offsets.get(streamOf(delta)) ?? 0) - start);
    if (!text) return;
    offsets.set(streamOf(delta), start + delta.text.length);
    updates.push({ ...delta, type: "delta", text, run_id, cursor: toCursor(seq, offsets) });
  };

  for (const event of readEvents(store, sessionId, seq, EVENTS_PER_READ)) {
    let start = 0;
    for (const delta of streamedBy(event)) {
      addUnseen(delta, start, event.run_id);
      start += delta.text.length;
    }
    const closed = streamClosedBy(event);
    if (closed !== undefined) offsets.delete(closed);
    if (event.type === "run.finished") offsets.clear();
    seq = event.seq;
    updates.push({ ...event, cursor: toCursor(seq, offsets) });
  }
  for (const { delta, start, runId } of readDeltas(store, sessionId, seq, offsets)) addUnseen(delta, start, runId);
  return updates;
}

function offsetsAt({ offset, offsets = {} }: Cursor): Map<string, number> {
  return new Map([...Object.entries(offsets), [MAIN_STREAM, offset]]);
}

function toCursor(seq: number, offsets: Map<string, number>): Cursor {
  const offset = offsets.get(MAIN_STREAM) ?? 0;
  if (offsets.size === Number(offsets.has(MAIN_STREAM))) return { seq, offset };
  return { seq, offset, offsets: Object.fromEntries([...offsets].filter(([stream]) => stream !== MAIN_STREAM)) };
}
