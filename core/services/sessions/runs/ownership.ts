import { randomUUID } from "node:crypto";
import { timestamp } from "../../../base/clock.ts";
import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { RunRef } from "../../../schema/events.ts";
import type { Session } from "../../../schema/records/session.ts";
import { openCallsIn } from "../../../schema/transcript.ts";
import type { Wait } from "../../../schema/wait.ts";
import { closeExpired, readResolution } from "../../inbox/inbox.ts";
import { appendEvent, lastRunEvent, readRunEvents } from "../journal.ts";
import { interruptRun } from "./finish.ts";

/** Makes this process the owner of the session's one live run. Call it inside a transaction. */
export function claimRun(
  { store, owners, clock }: Services,
  session: Session,
  { scripted = false, canPark = false } = {},
): RunRef {
  assertIdle(store, session.id);
  const runId = randomUUID();
  const sql = `INSERT INTO runs (id, session_id, owner, status, mode, scripted, can_park, started_at)
    VALUES (?, ?, ?, 'running', ?, ?, ?, ?)`;
  store.run(sql, runId, session.id, owners.self(), session.mode, Number(scripted), Number(canPark), timestamp(clock));
  return { sessionId: session.id, runId };
}

/** Makes this process the owner of a parked run, and records the answers that it has been given meanwhile. */
export function reclaimRun(services: Services, run: RunRef): void {
  const { store, owners } = services;
  store.transaction(() => {
    const sql = "UPDATE runs SET status = 'running', owner = ? WHERE id = ? AND status = 'waiting'";
    if (store.run(sql, owners.self(), run.runId) === 0)
      throw new PalyraError("precondition", "That run is not waiting.");
    appendEvent(services, run, { type: "run.resumed" });
    closeExpired(services);
    for (const { status, request, proposal } of openCallsIn(readRunEvents(store, run.runId)).values()) {
      const answer = status === "waiting" && request && readResolution(store, request.approval_id);
      if (!answer) continue;
      const { approval_id, call_id } = request;
      appendEvent(services, run, {
        type: "approval.resolved",
        thread: proposal.thread,
        approval_id,
        call_id,
        ...answer,
      });
    }
  });
}

/** What the run waits for, if it is parked. */
export function waitOfRun(store: Store, runId: string): Wait | undefined {
  const last = lastRunEvent(store, runId, ["run.parked", "run.resumed", "run.finished"]);
  return last?.type === "run.parked" ? last.wait : undefined;
}

export function liveRunsIn(store: Store, cwd: string): RunRef[] {
  const sql = `SELECT runs.id AS runId, session_id AS sessionId FROM runs JOIN sessions ON sessions.id = session_id
    WHERE status = 'running' AND cwd = ?`;
  return store.all<RunRef>(sql, cwd);
}

export function isBusy(store: Store, sessionId: string): boolean {
  return (
    store.get("SELECT 1 FROM runs WHERE session_id = ? AND status IN ('running', 'waiting')", sessionId) !== undefined
  );
}

export function hasRunThatCanPark(store: Store, sessionId: string): boolean {
  const sql = "SELECT 1 FROM runs WHERE session_id = ? AND status IN ('running', 'waiting') AND can_park";
  return store.get(sql, sessionId) !== undefined;
}

/** It could not be parked, so nothing is left to resume. */
export function wasCutOffForGood(store: Store, runId: string): boolean {
  return store.get("SELECT 1 FROM runs WHERE id = ? AND status = 'interrupted' AND NOT can_park", runId) !== undefined;
}

export function assertIdle(store: Store, sessionId: string): void {
  if (!isBusy(store, sessionId)) return;
  const message = "This session is busy: it already has a run in progress, perhaps in another window or process.";
  throw new PalyraError("precondition", `${message} Wait for it to end, cancel it there, or start a new session.`);
}

export function cwdOfLiveRun(store: Store, runId: string): string | undefined {
  const sql = "SELECT cwd FROM runs JOIN sessions ON sessions.id = session_id WHERE runs.id = ? AND status = 'running'";
  return store.get<{ cwd: string }>(sql, runId)?.cwd;
}

export function runsElsewhere({ store, owners }: Services, sessionId: string): boolean {
  const run = store.get<{ owner: string }>(
    "SELECT owner FROM runs WHERE session_id = ? AND status = 'running'",
    sessionId,
  );
  return run !== undefined && !owners.isSelf(run.owner);
}

/** Ends or parks the runs whose owner has died, keeping all that they had shown. */
export function recoverRuns(services: Services): void {
  const sql = "SELECT id AS runId, session_id AS sessionId, owner FROM runs WHERE status = 'running'";
  for (const run of services.store.all<RunRef & { owner: string }>(sql)) {
    if (!services.owners.isAlive(run.owner)) interruptRun(services, run);
  }
}
