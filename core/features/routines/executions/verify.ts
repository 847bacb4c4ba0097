import { join } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { projectOf } from "../../../base/project.ts";
import { count } from "../../../base/text.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import type { Verification } from "../../../schema/verification.ts";
import { conclusionOf } from "../../../schema/verification-wording.ts";
import type { Settings } from "../../../schema/settings/settings.ts";
import { projectSettings } from "../../../services/settings/project.ts";
import type { CheckContext } from "../../../services/verify/context.ts";
import { feedbackOn } from "../../../services/verify/feedback.ts";
import { clonesFolder } from "../../../services/workspace/clones/folders.ts";
import { storedBaseOf } from "../clone/clone.ts";
import { loadFiles } from "../patch/capture.ts";
import { toRule } from "../routine.ts";
import type { ExecutionOutcome } from "./finish.ts";
import { ExecutionAborted, type Job } from "./job.ts";
import { verificationOf } from "./records.ts";
import { collectResult } from "./result.ts";
import { addNote, getRow, updateRow } from "./rows.ts";
import { runRound } from "./run.ts";

/** A routine that merges its own patch does not get round the project's checks by naming none. */
export function withProjectChecks(job: Job): Job {
  const { routine } = job;
  const types = routine.actions.map(({ type }) => type);
  if (routine.verify.length > 0 || !types.includes("submitPr") || !types.includes("mergePr")) return job;
  return { ...job, routine: { ...routine, verify: settingsOf(job).commands } };
}

/** Checks the stored patch once the model's programs have ended, and gives each failure back to the model. */
export async function verifyInRounds(job: Job): Promise<void> {
  const { id, services, routine, signal } = job;
  if (routine.verify.length === 0) return;
  const context = checkContextOf(job);
  let latest: Verification | undefined;
  while (!signal.aborted) {
    const status = (await collectResult(services, id))?.ending.status ?? "interrupted";
    const row = getRow(services.store, id);
    // What a run has changed before it was stopped by a cap or a denial may still be right.
    if (status === "interrupted" || (status !== "completed" && !row.patch_status)) return;
    // A stored verification is dropped when the patch changes.
    const stored = verificationOf(row);
    latest = stored.runs.length > 0 ? stored : await verifyStoredPatch(job, context, latest);
    const feedback = status === "completed" && feedbackFor(job, latest);
    if (!feedback) return;
    await runRound(job, feedback, () => countReturnedFailure(job));
  }
}

/** What to tell the model, if the failure goes back to it. */
export function feedbackFor(job: Job, verification: Verification): string | undefined {
  const hasRounds = getRow(job.services.store, job.id).failures_returned < settingsOf(job).rounds;
  return verification.status === "failed" && job.routine.mode !== "plan" && hasRounds
    ? feedbackOn(verification)
    : undefined;
}

export function countReturnedFailure({ id, services: { store } }: Job): void {
  const { notes, failures_returned: returned } = getRow(store, id);
  const noteFor = (times: number): string => `A failure of the checks went back to the model ${count(times, "time")}.`;
  updateRow(store, id, {
    notes: JSON.stringify((JSON.parse(notes) as string[]).filter((note) => note !== noteFor(returned))),
    reason: "The checks failed, and the model is trying again.",
    failures_returned: returned + 1,
  });
  addNote(store, id, noteFor(returned + 1));
}

/** How an execution ends whose last run ended as `ending`. */
export function endingAfterChecks({ id, services, routine }: Job, ending: ExecutionOutcome): ExecutionOutcome {
  const verification = verificationOf(getRow(services.store, id));
  if (verification.status === "failed" && ending.status !== "interrupted") {
    const reason = [conclusionOf(verification), ending.reason].filter(Boolean).join(" ");
    return { status: "failed", reason, isFinal: ending.isFinal };
  }
  const isUnchecked = ending.status === "completed" && routine.verify.length > 0 && verification.runs.length === 0;
  return isUnchecked ? { status: "failed", reason: "Its files changed after the checks had run." } : ending;
}

/** For after an action that may have changed the patch. It ends the execution if the checks fail. */
export async function verifyAgain(stage: Job): Promise<void> {
  const { id, services, routine } = stage;
  if (routine.verify.length === 0 || verificationOf(getRow(services.store, id)).runs.length > 0) return;
  const job = { ...stage, signal: AbortSignal.any([stage.signal, timeoutSignal(routine.timeout_ms)]) };
  const verification = await verifyStoredPatch(job, checkContextOf(job));
  if (verification.status !== "failed") return;
  throw new ExecutionAborted({ status: "failed", reason: conclusionOf(verification) });
}

export function checkContextOf(job: Job): CheckContext {
  const { id, services, routine, signal } = job;
  const { store } = services;
  return {
    services,
    signal,
    notify: (reason) => updateRow(store, id, { reason }),
    project: projectOf(routine.workspace),
    folder: join(clonesFolder(services), id),
    allow: routine.allow.map(toRule),
    setup: routine.setup,
    approvalWaitMs: routine.approval_wait_ms,
    // A task that is continued starts again, and so asks again.
    resumableAs: `${id} ${getRow(store, id).started_at}`,
    // Each round is a run of its own.
    get origin() {
      const { session_id, run_id } = getRow(store, id);
      return { title: routine.name, executionId: id, sessionId: session_id ?? undefined, runId: run_id ?? undefined };
    },
  };
}

async function verifyStoredPatch(job: Job, context: CheckContext, earlier?: Verification): Promise<Verification> {
  const { id, services, routine } = job;
  const { store } = services;
  const { verifyPatch } = await import("../../../services/verify/verify.ts");
  const base = storedBaseOf(job);
  if (!base) {
    const cause = "The routine had no checks when this execution began, so they cannot run on its patch.";
    throw new PalyraError("precondition", `${cause} To start over, run palyra routines rerun ${id.slice(0, 8)}.`);
  }
  const patch = loadFiles(store, id);
  const verification = await verifyPatch(context, base, patch, routine.verify, earlier).catch((error: unknown) => {
    // Checks that may not run hold an execution up, as a denied call does.
    const isDenial = error instanceof PalyraError && error.kind === "denied";
    throw isDenial ? new ExecutionAborted({ status: "blocked", reason: error.message }) : error;
  });
  updateRow(store, id, { verification: JSON.stringify(verification) });
  return verification;
}

function settingsOf({ services, routine }: Job): Settings["verify"] {
  return projectSettings(services, projectOf(routine.workspace)).settings.verify;
}
