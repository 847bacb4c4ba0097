import { type Redact, redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Cursor, type Delta, streamedBy, type Update, type WatchRequest } from "../../schema/events.ts";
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
      const goesOnStreaming = cursor.offset > 0 && updates.every(({ type }) => type === "delta");
      if (updates.length > 0 && !goesOnStreaming) redact = undefined;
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
  let cursor = after;
  const addUnseen = (delta: Delta, start: number, run_id: string | null): void => {
    const text = delta.text.slice(cursor.offset - start);
    if (!text) return;
    cursor = { seq: cursor.seq, offset: start + delta.text.length };
    updates.push({ ...delta, type: "delta", text, run_id, cursor });
  };

  for (const event of readEvents(store, sessionId, cursor.seq, EVENTS_PER_READ)) {
    let start = 0;
    for (const delta of streamedBy(event)) {
      addUnseen(delta, start, event.run_id);
      start += delta.text.length;
    }
    cursor = { seq: event.seq, offset: 0 };
    updates.push({ ...event, cursor });
  }
  for (const { delta, start, runId } of readDeltas(store, sessionId, cursor.seq, cursor.offset)) {
    addUnseen(delta, start, runId);
  }
  return updates;
}
