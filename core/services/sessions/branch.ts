import { randomBytes, randomUUID } from "node:crypto";
import { PalyraError } from "../../base/errors.ts";
import { isFolder } from "../../base/project.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import type { StoredEvent } from "../../schema/events.ts";
import { modeInForce } from "../../schema/modes.ts";
import type { Session } from "../../schema/records/session.ts";
import { bindSession } from "./binding.ts";
import { effectiveEvents } from "./history.ts";
import { findRun } from "./runs/records.ts";
import {
  assertNoRoutines,
  clientPromptOf,
  getSession,
  labelSession,
  sessionByKey,
  setSessionEffort,
  setSessionModel,
  touchSession,
} from "./sessions.ts";
import { wholeJournal } from "./whole-journal.ts";

interface BranchRequest {
  at?: string;
  key?: string;
  label?: string;
}

/** A new session that holds what the model knew at the end of a run. Files, patches and session rules are not copied. */
export function branchSession(context: OperationContext, source: Session, request: BranchRequest): Session {
  const { store } = context;
  const { cwd } = source;
  assertNoRoutines(source);
  const events = conversationAt(context, source, request.at);
  // The terminal opens a session by its key, so a branch always has one.
  const key = request.key ?? `branch-${randomBytes(3).toString("hex")}`;
  const mode = modeInForce(source.mode, context.settings().approvals);
  return store.transaction(() => {
    if (sessionByKey(store, cwd, key)) {
      throw new PalyraError("precondition", `A session in ${cwd} already has the key "${key}". Choose another.`);
    }
    const system_prompt = clientPromptOf(store, source.id);
    const additional_directories = source.additional_directories.filter(isFolder);
    const { id } = bindSession(context, {
      cwd,
      additional_directories,
      system_prompt,
      key,
      mode,
      require_existing: false,
      reset: false,
    });
    if (request.label) labelSession(store, id, request.label);
    if (source.reasoning_effort) setSessionEffort(store, id, source.reasoning_effort);
    if (source.model) setSessionModel(store, id, source.model);
    touchSession(context, id, `Branch of ${source.title}`);
    copyEvents(context, id, events);
    return getSession(store, id);
  });
}

export function conversationAt(services: Services, source: Session, at?: string): StoredEvent[] {
  const journal = wholeJournal(services, source.id);
  const run = at === undefined ? undefined : findRun(services.store, at);
  if (run && run.session_id !== source.id) throw new PalyraError("not_found", `"${at}" is a run of another session.`);
  if (run?.status === "running" || run?.status === "waiting")
    throw new PalyraError("precondition", "That run is still going. Wait for it to end.");

  const lastRun = run?.id ?? journal.findLast(({ type }) => type === "run.finished")?.run_id;
  const last = journal.findLastIndex(({ run_id }) => run_id === lastRun || (!run && run_id === null));
  const past = journal.slice(0, last + 1);
  const sinceReset = past.slice(past.findLastIndex(({ type }) => type === "session.reset") + 1);
  // Markers have had their effect, and name places in the old journal.
  const events = effectiveEvents(sinceReset).filter(({ run_id }) => run_id !== null);
  if (events.some(({ type }) => type === "user.message")) return events;
  throw new PalyraError("precondition", "The conversation is empty at that point, so there is nothing to branch.");
}

/** Runs are copied too, under new ids, so that the branch can be rewound and branched in turn. No list shows them. */
export function copyEvents({ store }: Services, sessionId: string, events: StoredEvent[]): void {
  const copyRun = `INSERT INTO runs (id, session_id, owner, status, mode, started_at, finished_at, is_copy)
    SELECT ?, ?, owner, status, mode, started_at, finished_at, true FROM runs WHERE id = ?`;
  // The tokens were paid for once, by the original.
  const copyEvent = `INSERT INTO events (session_id, run_id, type, at, data) VALUES (?, ?, ?, ?, json_remove(?, '$.usage'))`;
  let copy: string | undefined;
  for (const { run_id, at, seq: _, ...event } of events) {
    const { type } = event;
    // What is left of a withdrawn run, such as a compaction, joins the run before it.
    if (type === "run.started" || !copy) store.run(copyRun, (copy = randomUUID()), sessionId, run_id);
    store.run(copyEvent, sessionId, copy, type, at, JSON.stringify(event));
  }
}
