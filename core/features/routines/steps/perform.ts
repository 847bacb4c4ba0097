import { PalyraError, toFailure } from "../../../base/errors.ts";
import { hideInAddress } from "../../../base/masking/url-passwords.ts";
import { runProgram } from "../../../base/processes/child.ts";
import { NOT_FOUND } from "../../../base/processes/windows.ts";
import { count, endOf, oneLine } from "../../../base/text.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { loadMasker } from "../../../platform/secrets/load-masker.ts";
import type { Action } from "../../../schema/action.ts";
import type { Mode } from "../../../schema/modes.ts";
import { Parked } from "../../../schema/wait.ts";
import { evaluate } from "../../../services/approvals/evaluate.ts";
import { storeDecision } from "../../../services/approvals/recorder.ts";
import { closeExpired, getApproval, getRequest, readResolution, waitFor } from "../../../services/inbox/inbox.ts";
import { getSession } from "../../../services/sessions/sessions.ts";
import { cloneEnvironment } from "../../../services/workspace/clones/git.ts";
import { type ActionState, OUTCOME_UNKNOWN } from "../actions/log.ts";
import type { ExecutionOutcome } from "../executions/finish.ts";
import type { Job } from "../executions/job.ts";
import { addNote, getRow } from "../executions/rows.ts";
import { runPolicyOf } from "../executions/run-policy.ts";
import { type BoundCommand, isOpen, logStep, refusalOf, type Step, stepsOf, withdrawStep } from "./rows.ts";

type Result = Omit<ActionState, "type">;

const KEPT_OUTPUT_LENGTH = 1000;
/** After these, the server may have acted although the command failed. */
const CUT_OFF = /hung up|disconnect|RPC failed|remote failure|time(d )?out|reset by|broken pipe|\bEOF\b|HTTP 5\d\d/i;

/**
 * Says whether a routine's own actions may follow. They may rest on a push or a pull request, so it parks the execution
 * while one of those waits. A message does not hold them up.
 */
export async function mayActAfterSteps(job: Job): Promise<boolean> {
  if (job.routine.actions.length === 0) return true;
  const steps = await performSteps(job);
  const commands = steps.filter(({ command }) => command);
  if (commands.some(isOpen)) parkForSteps(job, steps);
  if (commands.every(({ status }) => status === "done")) return true;
  addNote(job.services.store, job.id, "The routine's actions were left out, since an outward step was not done.");
  return false;
}

/** Parks the execution until every step is decided. `ending` is how the rest of its work has ended. */
export async function finishSteps(job: Job, ending: ExecutionOutcome): Promise<ExecutionOutcome> {
  const steps = await performSteps(job);
  parkForSteps(job, steps);
  const undone = steps.filter(({ status }) => status !== "done");
  if (undone.length === 0) return ending;
  const accounts = undone.map(({ title, status, detail }) => {
    const verdict = status === "unknown" ? "Outcome unknown" : "Not done";
    return `${verdict}: ${oneLine(title, 80)}. ${detail}`;
  });
  const hasFailed = undone.some(({ status }) => status === "failed" || status === "unknown");
  const reason = [ending.reason, ...accounts].filter(Boolean).join(" ");
  return { status: hasFailed ? "failed" : "blocked", reason, isFinal: true };
}

function parkForSteps({ services: { store } }: Job, steps: Step[]): void {
  const [first, ...others] = steps.filter(isOpen);
  if (!first) return;
  const wait = waitFor(getApproval(store, first.approval_id));
  const more = others.length > 0 ? ` (and ${count(others.length, "later step")})` : "";
  throw new Parked({ ...wait, reason: `${wait.reason}${more}` });
}

/** Does the allowed steps in order, up to the first that nobody has decided. Returns them all as they then stand. */
async function performSteps(job: Job): Promise<Step[]> {
  const { id, services, signal } = job;
  const { store } = services;
  let isHeldUp = false;
  for (const step of stepsOf(store, id).filter(isOpen)) {
    signal.throwIfAborted();
    closeExpired(services);
    const log = (result: Result): void => logStep(services, id, step, result);
    const answer = readResolution(store, step.approval_id);
    if (step.status === "started") log({ status: "unknown", detail: OUTCOME_UNKNOWN });
    else if (answer && answer.decision !== "allow") log(refusalOf(answer));
    else if (lacksItsPush(step, stepsOf(store, id))) withdrawStep(services, id, step, "Its branch was not pushed.");
    else if (!answer) isHeldUp = true;
    else if (!isHeldUp) log(await perform(job, step));
  }
  signal.throwIfAborted();
  return stepsOf(store, id);
}

function lacksItsPush({ position, command }: Step, steps: Step[]): boolean {
  const branch = command?.head?.replace(/^[^:]*:/, "");
  const push = steps.findLast((step) => step.position < position && step.command?.branches?.includes(branch ?? ""));
  return push !== undefined && !isOpen(push) && push.status !== "done";
}

async function perform(job: Job, step: Step): Promise<Result> {
  const { id, services } = job;
  const { action, command } = step;
  const evaluation = await evaluateAgain(job, step);
  if (evaluation.outcome === "deny") {
    storeDecision(services, getRequest(services.store, step.approval_id), evaluation);
    return { status: "denied", detail: evaluation.reason };
  }
  job.signal.throwIfAborted();
  logStep(services, id, step, { status: "started" });
  try {
    return await (command ? runCommand(job, command) : send(job, action as Action & { type: "send" }));
  } catch (error) {
    const { message } = toFailure(error);
    const wasRefused = error instanceof PalyraError && error.kind !== "connectivity";
    return wasRefused
      ? { status: "failed", detail: message }
      : { status: "unknown", detail: `${message} ${OUTCOME_UNKNOWN}` };
  }
}

/** During the wait the user may have added a deny rule, or switched to plan mode. */
function evaluateAgain({ id, services, routine }: Job, { action }: Step): ReturnType<typeof evaluate> {
  const { store } = services;
  const { session_id, cwd, workspace } = getRow(store, id);
  const chosenMode = (): Mode => (session_id === null ? routine.mode : getSession(store, session_id).mode);
  const place = { cwd: cwd ?? workspace, sessionId: session_id ?? undefined };
  return evaluate(services, { ...place, runPolicy: runPolicyOf(routine, []), chosenMode }, action);
}

async function send({ services, signal }: Job, message: Action & { type: "send" }): Promise<Result> {
  const { SENT, sendAndWait } = await import("../../channels/send.ts");
  const detail = await sendAndWait(services, message, message.text, signal);
  // The outbox keeps trying, so a gateway that is down now is no failure.
  return { status: "done", detail: detail === SENT ? detail : "Not delivered yet: it is in the channel's outbox." };
}

async function runCommand(job: Job, command: BoundCommand): Promise<Result> {
  const { services, routine } = job;
  const context = { services, signal: AbortSignal.any([job.signal, timeoutSignal(routine.timeout_ms)]) };
  const [program = "", ...args] = await withLogin(job, command);
  // The user's own settings could choose another repository than was shown, or add tags or submodules.
  const { GH_REPO: _, ...own } = await cloneEnvironment(context);
  const env = { ...own, GIT_TERMINAL_PROMPT: "0", GH_PROMPT_DISABLED: "1" };
  const exactly = ["push.followTags=false", "push.recurseSubmodules=no", "core.hooksPath=/dev/null"];
  const settings = program === "git" ? exactly.flatMap((setting) => ["-c", setting]) : [];
  const options = { cwd: command.folder, env, signal: context.signal };
  const { code, stdout, output } = await runProgram(program, [...settings, ...args], options);
  const masker = await loadMasker(services);
  const printed = endOf(masker.mask(hideInAddress(output)).trim(), KEPT_OUTPUT_LENGTH);
  if (code === 0 && program === "git")
    return { status: "done", detail: `Pushed to ${command.words[command.words.indexOf("--") + 1]}.` };
  if (code === 0) return { status: "done", url: /^https?:\/\/\S+$/m.exec(stdout)?.[0] };
  if (code === NOT_FOUND) return { status: "failed", detail: `There is no ${program} on PATH.` };
  if (code === null || CUT_OFF.test(output))
    return { status: "unknown", detail: `${printed} ${OUTCOME_UNKNOWN}`.trim() };
  return { status: "failed", detail: `It ended with exit code ${code}. ${printed}`.trim() };
}

/** A login in a remote's address is never stored, so it is read from the user's checkout again. */
async function withLogin(job: Job, { words, remote }: BoundCommand): Promise<string[]> {
  if (!remote) return words;
  const { pushAddressOf } = await import("./bind.ts");
  const address = await pushAddressOf(job, getRow(job.services.store, job.id).workspace, remote.name);
  if (address && hideInAddress(address) === remote.address)
    return words.map((word) => (word === remote.address ? address : word));
  throw new PalyraError("precondition", `The remote ${remote.name} is no longer ${remote.address}.`);
}
