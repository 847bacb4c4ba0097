import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import { damageOf } from "../../platform/store/faults.ts";
import type { Store } from "../../platform/store/store.ts";
import {
  type Delta,
  type EventOf,
  type PlacedDelta,
  type RunRef,
  SessionEvent,
  type StoredEvent,
  streamClosedBy,
  streamedBy,
  streamOf,
} from "../../schema/events.ts";

/** Where an event goes. Only markers, such as a reset, belong to no run. */
type JournalRef = RunRef | { sessionId: string; runId: null };

interface EventRow {
  seq: number;
  run_id: string | null;
  at: string;
  data: string;
}

interface DeltaRow {
  start: number;
  run_id: string;
  data: string;
}

const KNOWN_TYPES = JSON.stringify(SessionEvent.options.map((option) => option.shape.type.value));

/**
 * Appends an event, which replaces the deltas of the stream that it closes.
 * An `ordinal` that the run has used before makes the call a repeat, which changes nothing.
 */
export function appendEvent(services: Services, to: JournalRef, event: SessionEvent, ordinal?: number): void {
  const { store, clock } = services;
  store.transaction(() => {
    const added = store.run(
      "INSERT INTO events (session_id, run_id, ordinal, type, at, data) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
      to.sessionId,
      to.runId,
      ordinal ?? null,
      event.type,
      timestamp(clock),
      encode(event),
    );
    if (added) dropDeltas(store, to.sessionId, event);
  });
  store.changes.notify(to.sessionId);
}

function dropDeltas(store: Store, sessionId: string, event: SessionEvent): void {
  // Only a damaged event can have left a stream open.
  if (event.type === "run.finished") store.run("DELETE FROM stream_deltas WHERE session_id = ?", sessionId);
  const stream = streamClosedBy(event);
  if (stream === undefined) return;
  const dropped = store.run("DELETE FROM stream_deltas WHERE session_id = ? AND stream = ?", sessionId, stream);
  if (dropped && streamedBy(event).length === 0) throw new Error(`${event.type} would drop text that was shown.`);
}

export function appendDeltas(store: Store, to: RunRef, deltas: PlacedDelta[]): void {
  store.transaction(() => {
    const afterSeq = lastSeq(store, to.sessionId);
    const sql = `INSERT INTO stream_deltas (session_id, stream, start, after_seq, run_id, data)
      VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
    for (const { start, delta } of deltas) {
      store.run(sql, to.sessionId, streamOf(delta), start, afterSeq, to.runId, encode(delta));
    }
  });
  store.changes.notify(to.sessionId);
}

// SQLite prepares a statement anew for each call if its plan may depend on a parameter: a limit, or in some builds an
// index's key. That is most of the cost of these reads, so they spell out the limit, and hide their keys behind `+`.

export function readEvents(store: Store, sessionId: string, afterSeq: number, limit = -1): StoredEvent[] {
  const sql = `SELECT seq, run_id, at, data FROM events WHERE session_id = +? AND seq > +? ORDER BY seq LIMIT ${limit}`;
  return store.all<EventRow>(sql, sessionId, afterSeq).map((row) => decode(store, row));
}

/** Leaves out a damaged event, which must not keep its run from ending. */
export function readRunEvents(store: Store, runId: string): StoredEvent[] {
  const sql = "SELECT seq, run_id, at, data FROM events WHERE run_id = +? AND json_valid(data) ORDER BY seq";
  return store.all<EventRow>(sql, runId).map((row) => decode(store, row));
}

export function lastRunEvent(store: Store, runId: string, types: SessionEvent["type"][]): StoredEvent | undefined {
  const sql = `SELECT seq, run_id, at, data FROM events
    WHERE seq = (SELECT max(seq) FROM events WHERE run_id = +? AND type IN (SELECT value FROM json_each(?)))`;
  const row = store.get<EventRow>(sql, runId, JSON.stringify(types));
  return row && decode(store, row);
}

/**
 * Each open stream from its offset on. Text that came after a later event than `afterSeq` is left out, since that event
 * may have closed a stream of the same name.
 */
export function readDeltas(
  store: Store,
  sessionId: string,
  afterSeq: number,
  offsets = new Map<string, number>(),
): (PlacedDelta & { runId: string })[] {
  const open = "SELECT stream FROM stream_deltas INDEXED BY open_streams WHERE session_id = +? AND start = 0";
  const unread = `SELECT start, run_id, data FROM stream_deltas
    WHERE session_id = +? AND stream = +? AND start >= +? AND after_seq <= +? ORDER BY start`;
  return store
    .all<{ stream: string }>(open, sessionId)
    .flatMap(({ stream }) => store.all<DeltaRow>(unread, sessionId, stream, offsets.get(stream) ?? 0, afterSeq))
    .map((row) => ({ start: row.start, runId: row.run_id, delta: JSON.parse(row.data) as Delta }));
}

export function lastSeq(store: Store, sessionId: string): number {
  return store.get<{ seq: number }>("SELECT max(seq) AS seq FROM events WHERE session_id = +?", sessionId)?.seq ?? 0;
}

export function lastOrdinal(store: Store, runId: string): number {
  return store.get<{ last: number }>("SELECT max(ordinal) AS last FROM events WHERE run_id = +?", runId)?.last ?? 0;
}

/** Where the conversation starts: after the last reset. */
export function firstSeq(store: Store, sessionId: string): number {
  const sql = "SELECT max(seq) AS seq FROM events WHERE session_id = +? AND type = 'session.reset'";
  return store.get<{ seq: number }>(sql, sessionId)?.seq ?? 0;
}

/** The latest event of that type since the last reset. */
export function lastEvent<Type extends SessionEvent["type"]>(
  store: Store,
  sessionId: string,
  type: Type,
): EventOf<Type> | undefined {
  const sql = "SELECT data FROM events WHERE session_id = ? AND seq > ? AND type = ? ORDER BY seq DESC LIMIT 1";
  const row = store.get<{ data: string }>(sql, sessionId, firstSeq(store, sessionId), type);
  return row && (JSON.parse(row.data) as EventOf<Type>);
}

export function firstDamagedEvent(store: Store): { seq: number } | undefined {
  return store.get("SELECT seq FROM events WHERE NOT json_valid(data)");
}

/** Two versions can share a store. The older one must not go on with a history that it cannot read whole. */
export function assertReadable(store: Store, sessionId: string): void {
  const sql = "SELECT type FROM events WHERE session_id = ? AND type NOT IN (SELECT value FROM json_each(?)) LIMIT 1";
  const unknown = store.get<{ type: string }>(sql, sessionId, KNOWN_TYPES);
  if (!unknown) return;
  throw new PalyraError("unsupported", `A newer Palyra added "${unknown.type}" to this session. Update to open it.`);
}

/** Half a surrogate pair makes model APIs and editors reject a whole message, so none is ever stored. */
function encode(value: SessionEvent | Delta): string {
  return JSON.stringify(value, (_, field: unknown) => (typeof field === "string" ? field.toWellFormed() : field));
}

function decode(store: Store, { seq, run_id, at, data }: EventRow): StoredEvent {
  try {
    return Object.assign(JSON.parse(data) as SessionEvent, { seq, run_id, at });
  } catch {
    // SQLite checks the structure of its pages, and not what a row holds.
    throw damageOf(store.file, `event ${seq} cannot be read`);
  }
}
