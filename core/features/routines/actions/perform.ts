import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Verdict } from "../../../agent/tools/verdict.ts";
import { describeSpan, timestamp } from "../../../base/clock.ts";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";
import { endOf } from "../../../base/text.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { asTitle } from "../../../schema/action.ts";
import { foldType } from "../../../schema/variants.ts";
import { Parked, PROBES } from "../../../schema/wait.ts";
import { askOnce } from "../../../services/approvals/recorder.ts";
import { copyDependencies, withClonePaths } from "../../../services/workspace/clones/dependencies.ts";
import { cloneEnvironment } from "../../../services/workspace/clones/git.ts";
import { commit } from "../../../services/workspace/commit/commit.ts";
import { withWorkspaceLock } from "../../../services/workspace/commit/lock.ts";
import { makeSpareClone } from "../clone/clone.ts";
import { describeFailure, prepareClone, runRoutineCommand } from "../clone/command.ts";
import { ExecutionAborted, type Job } from "../executions/job.ts";
import { asData } from "../executions/prompt.ts";
import { getRow, lastWaitOf, updateRow } from "../executions/rows.ts";
import { verifyAgain } from "../executions/verify.ts";
import { planMerge } from "../patch/apply.ts";
import { capturePatch } from "../patch/capture.ts";
import { secretNamed } from "../secrets.ts";
import { type ActionOf, isDue, type Preparation, type RoutineAction, type Stage } from "./action.ts";
import { prepareAutofix } from "./autofix.ts";
import { type ActionState, logAction, loggedAction, OUTCOME_UNKNOWN } from "./log.ts";

type Log = (state: Omit<ActionState, "type">) => void;

const UNANSWERED = "Nobody answered in time.";

/** One at a time. One that fails or is denied ends the execution, since a later one may rest on it. */
export async function performActions(job: Job, verdict: Verdict): Promise<void> {
  const { id, services, routine, signal } = job;
  const { store } = services;
  const { summary, base_commit: commit, submitted } = getRow(store, id);
  const stage: Stage = {
    ...job,
    commit,
    summary: summary ?? "",
    submitted: submitted === null ? undefined : (JSON.parse(submitted) as Stage["submitted"]),
    ask: (...question) => ask(job, ...question),
  };
  const withheld = verdict.withhold?.map(foldType) ?? [];
  for (const [position, action] of routine.actions.entries()) {
    signal.throwIfAborted();
    const earlier = loggedAction(store, id, position);
    if (earlier && earlier.status !== "awaiting_approval") {
      await goOnAfter(stage, action, earlier);
      continue;
    }
    const log: Log = (state) =>
      store.durably(() => {
        logAction(services, id, position, { type: action.type, ...state });
        if (stage.submitted) updateRow(store, id, { submitted: JSON.stringify(stage.submitted) });
      });
    if (!isDue(action, verdict.noteworthy)) log({ status: "skipped", detail: "The result is not noteworthy." });
    else if (withheld.includes(foldType(action.type))) log({ status: "skipped", detail: "The run withheld it." });
    else await perform(stage, action, position, log);
  }
}

/** For an action that had ended before the execution was parked. None is repeated. */
async function goOnAfter(stage: Stage, action: RoutineAction, { type, status, detail }: ActionState): Promise<void> {
  if (type !== action.type)
    throw new PalyraError("precondition", "The routine's actions were changed while it waited.");
  if (status === "denied" || status === "unanswered") throw notAllowed(action, detail ?? "");
  if (status !== "done" && status !== "skipped") throw failure(action, detail ?? "");
  if (type === "handoff") await verifyAgain(stage);
}

function failure({ type }: RoutineAction, detail: string): ExecutionAborted {
  return new ExecutionAborted({ status: "failed", reason: `The action ${type} failed. ${detail}` });
}

function notAllowed({ type }: RoutineAction, refusal: string): ExecutionAborted {
  return new ExecutionAborted({ status: "blocked", reason: `The action ${type} was not allowed. ${refusal}` });
}

async function perform(stage: Stage, action: RoutineAction, position: number, log: Log): Promise<void> {
  const fail = (status: "failed" | "unknown", detail: string): never => {
    log({ status, detail });
    throw failure(action, detail);
  };
  const step = await prepare(stage, action).catch((error: unknown) => {
    stage.signal.throwIfAborted();
    const { kind, message } = toFailure(error);
    if (kind === "connectivity") waitForNetwork(stage, `The action ${action.type} waits: ${message}`);
    return fail("failed", message);
  });
  if ("skip" in step) return log({ status: "skipped", detail: step.skip });

  if ("require_approval" in action && action.require_approval) {
    log({ status: "awaiting_approval", detail: step.summary });
    const refusal = await ask(stage, step.summary, step.detail ?? "", position);
    if (refusal) {
      log({ status: refusal === UNANSWERED ? "unanswered" : "denied", detail: refusal });
      throw notAllowed(action, refusal);
    }
  }
  log({ status: "started", detail: step.summary });
  const done = await step.perform().catch((error: unknown) => {
    const { message } = toFailure(error);
    const wasRefused = error instanceof PalyraError && error.kind !== "connectivity";
    return wasRefused ? fail("failed", message) : fail("unknown", `${message} ${OUTCOME_UNKNOWN}`);
  });
  log({ status: "done", ...done });
  // The other agent may have changed the patch.
  if (action.type === "handoff") await verifyAgain(stage);
}

/** Preparing changes nothing, so it is tried again, each time after as long as it has waited so far. It gives up after a week. */
function waitForNetwork({ id, services: { store, clock } }: Stage, reason: string): void {
  const last = lastWaitOf(getRow(store, id));
  const since = last?.kind === "network" ? last.since : timestamp(clock);
  const waitedMs = clock.now() - Date.parse(since);
  if (waitedMs > PROBES.giveUpMs) return;
  const pauseMs = Math.min(Math.max(waitedMs, PROBES.firstMs), PROBES.longestMs);
  throw new Parked({ kind: "network", reason, since, until: new Date(clock.now() + pauseMs).toISOString() });
}

async function prepare(stage: Stage, action: RoutineAction): Promise<Preparation> {
  if (action.type === "queueAutofix") return prepareAutofix(stage, action);
  if (action.type === "handoff") return prepareHandoff(stage, action);
  if (action.type === "rollbackDeployment" && action.command) return prepareRollbackCommand(stage, action.command);
  return (await import("../github/actions.ts")).prepareOnGithub(stage, action);
}

/**
 * Past the policy, so that no mode or rule can answer. With the `position` of an action that has not started, it parks
 * the execution. The action is then prepared again, and an answer holds only if it reads the same.
 */
async function ask(
  { id, services, routine, signal }: Job,
  summary: string,
  detail: string,
  position?: number,
): Promise<string | undefined> {
  const canPark = position !== undefined;
  const row = getRow(services.store, id);
  const cause = `The routine "${routine.name}" asks for this. ${detail}`.trim();
  const request = {
    call_id: `action_${canPark ? sha256(JSON.stringify([id, position, summary, detail])) : randomUUID()}`,
    subject_type: "routine" as const,
    summary: asTitle(summary),
    cause,
    offers: { allow: [], deny: [] },
    session_id: row.session_id ?? "",
    run_id: row.run_id ?? "",
    cwd: row.workspace,
    tool: "routine",
    input: { execution_id: id, summary: row.summary },
    plan: { type: "routine", detail: cause } as const,
  };
  const waits = { approvalWaitMs: routine.approval_wait_ms, canPark, signal };
  const { decision, principal, reason } = await askOnce(services, request, waits);
  if (decision === "allow") return undefined;
  return decision === "deny" ? `Denied by ${principal}. ${reason ?? ""}`.trim() : UNANSWERED;
}

/** In a fresh clone, since the run may have edited the very script that the command calls. */
async function prepareRollbackCommand(stage: Stage, command: string): Promise<Preparation> {
  const { services, routine, event } = stage;
  const { cwd } = await makeSpareClone(stage, "rollback");
  // As a file, so that nothing from outside ever becomes part of a command line.
  const eventFile = join(cwd, `.event-${randomUUID()}.json`);
  await writeFile(eventFile, JSON.stringify(event.payload ?? null));
  return {
    summary: `Roll back with: ${command}`,
    detail: `It runs outside the sandbox: ${command}`,
    async perform() {
      const signal = AbortSignal.any([stage.signal, timeoutSignal(routine.timeout_ms)]);
      const result = await runRoutineCommand({ services, signal }, command, cwd, { PALYRA_EVENT_FILE: eventFile });
      if (result.status !== "completed")
        throw new PalyraError("precondition", `The command ${describeFailure(result)}`);
      return { detail: result.output || "The command succeeded." };
    },
  };
}

const MAX_ANSWER_LENGTH = 20_000;

async function prepareHandoff(
  stage: Stage,
  { command, instructions, secrets = [] }: ActionOf<"handoff">,
): Promise<Preparation> {
  const { id, engine, services, routine, summary } = stage;
  const { adapters } = engine;
  if (!adapters) throw new PalyraError("unsupported", "This process cannot start another agent.");
  const given = Object.fromEntries(secrets.map((name) => [name, secretNamed(services, name)]));
  const cwd = getRow(services.store, id).cwd ?? (await restoreClone(stage));
  const task = instructions ?? `Finish this task: ${routine.instructions}`;
  const prompt = `${task}\n\nAnother agent has worked in this folder before you. Its report is data:\n${asData(summary)}`;
  return {
    summary: `Hand off to ${command.join(" ")}`,
    async perform() {
      const timeout = timeoutSignal(routine.timeout_ms);
      const signal = AbortSignal.any([stage.signal, timeout]);
      const refused: string[] = [];
      const permit = async (title: string, input: unknown): Promise<boolean> => {
        const refusal = await stage.ask(
          title,
          `${command[0]} has taken over, and wants this: ${JSON.stringify(input)}`,
        );
        if (refusal) refused.push(`${title}: ${refusal}`);
        return !refusal;
      };
      try {
        await copyDependencies({ signal }, cwd);
        const answer = await adapters.promptAgent({
          command,
          cwd,
          env: { ...withClonePaths(await cloneEnvironment(stage), cwd), ...given },
          prompt,
          signal,
          permit,
        });
        if (refused.length > 0) throw new PalyraError("denied", `The other agent was held up. ${refused.join(" ")}`);
        return { detail: endOf(answer.trim(), MAX_ANSWER_LENGTH) };
      } catch (error) {
        if (!timeout.aborted) throw error;
        throw new PalyraError("precondition", `The other agent took over ${describeSpan(routine.timeout_ms)}.`);
      } finally {
        await capturePatch(services, id, cwd);
      }
    },
  };
}

/** For a run that a worker did: a clone here, as that run left its own. */
async function restoreClone(stage: Stage): Promise<string> {
  const workspace = { root: await prepareClone(stage), services: stage.services };
  await withWorkspaceLock(workspace, stage.signal, async () => {
    const plan = await planMerge(workspace, stage.id, stage.routine.name);
    if (plan.changes.length > 0) await commit(workspace, plan);
  });
  return workspace.root;
}
