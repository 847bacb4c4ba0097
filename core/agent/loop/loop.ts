import { createHash } from "node:crypto";
import { PalyraError } from "../../base/errors.ts";
import type { RunOutcome } from "../../schema/events.ts";
import type { ToolCall } from "../../schema/model.ts";
import { type SlashCommand, slashCommandOf } from "../../schema/slash-commands.ts";
import { eventsOfThread } from "../../schema/thread.ts";
import { refuseCommand, runPatchCommand } from "../commands/patch-command.ts";
import { appendContext } from "../prompt/context.ts";
import { reportSandbox } from "../prompt/sandbox-notices.ts";
import { recoverForRun, reportUndos } from "../prompt/workspace-notices.ts";
import { callTools } from "./call-tools.ts";
import { blockIfDenied } from "./denials.ts";
import { askModel } from "./model-request.ts";
import { findPlace, type Step } from "./resume.ts";
import type { Run } from "./run.ts";
import { askForRealCall } from "./text-call.ts";

/**
 * Notices a model that goes round in circles, of any length: the same call with the same result, again and again,
 * with nothing new in between. Running the tests after each edit is not that, since each edit is new.
 */
export class RepeatGuard {
  readonly #seen = new Set<string>();
  readonly #sinceSomethingNew = new Map<string, number>();

  /** Returns how often the call has now been made to no avail. */
  record(call: ToolCall, output: string): number {
    const digest = createHash("sha256")
      .update(JSON.stringify([call.name, call.arguments, output]))
      .digest("base64");
    if (!this.#seen.has(digest)) this.#sinceSomethingNew.clear();
    this.#seen.add(digest);
    const count = (this.#sinceSomethingNew.get(digest) ?? 0) + 1;
    this.#sinceSomethingNew.set(digest, count);
    return count;
  }
}

const WARN_AT_REPEATS = 3;
const STOP_AT_REPEATS = 5;

/** Asks the model and runs its calls, until it has no more to do. A cancel or a failure is thrown. */
export async function runLoop(run: Run, brief = appendContext): Promise<RunOutcome> {
  const journal = await run.log.journal();
  const start = run.resumed ? journal.findLastIndex(({ type }) => type === "run.started") : journal.length;
  const outcome = await (run.subagent ? takeSteps(run, brief) : answerPrompt(run, brief));
  await reportSandbox(run);
  if (!run.isScripted) return outcome;
  const events = (await run.log.journal()).slice(start);
  return blockIfDenied(run, outcome, run.subagent ? eventsOfThread(events, run.log.thread) : events);
}

async function answerPrompt(run: Run, brief: typeof appendContext): Promise<RunOutcome> {
  await recoverForRun(run);
  const history = await run.log.history();
  const command = slashCommandOf(history.findLast((event) => event.type === "user.message")?.prompt ?? []);
  const steps = { left: run.settings.max_steps };
  const work = async (): Promise<RunOutcome> => {
    await reportUndos(run, await run.log.history());
    return takeSteps(run, brief, steps);
  };
  if (command?.name === "verify") return (await import("./verify.ts")).runVerifyCommand(run, command.argument, work);
  if (command) return runSlashCommand(run, command);
  return run.checks?.length ? (await import("./verify.ts")).workAndVerify(run, run.checks, work) : work();
}

/** `steps` is shared by all the rounds of a run with checks. */
async function takeSteps(
  run: Run,
  brief: typeof appendContext,
  steps = { left: run.settings.max_steps },
): Promise<RunOutcome> {
  const { log, host } = run;
  const repeats = new RepeatGuard();
  let askedForCall = false;
  const place = run.resumed ? await findPlace(run) : { stepsTaken: 0 };
  steps.left -= place.stepsTaken;
  for (let unfinished = place.step; steps.left-- > 0; unfinished = undefined) {
    const { reply, calls } = unfinished ?? (await nextStep(run, brief));
    if (reply.stop === "refusal") return stop(run, "refusal");
    const { awaitsUser } = await runCalls(run, { reply, calls }, repeats);
    const mayHoldTextCall = reply.calls.length === 0 && reply.stop !== "max_tokens";
    askedForCall = mayHoldTextCall && (await askForRealCall(run, askedForCall));

    const hasMoreToDo = !awaitsUser && (reply.calls.length > 0 || askedForCall || reply.stop === "pause");
    // In this order, each message is either admitted here or refused.
    if (!hasMoreToDo) await host.closeInputs();
    await host.admitInputs();
    if (hasMoreToDo) continue;
    const steered = (await log.history()).at(-1)?.type === "user.message";
    if (!steered) return stop(run, reply.stop === "max_tokens" ? reply.stop : undefined);
  }
  return stop(run, "max_steps");
}

async function nextStep(run: Run, brief: typeof appendContext): Promise<Step> {
  await brief(run);
  const reply = await askModel(run);
  return { reply, calls: reply.calls };
}

async function runSlashCommand(run: Run, command: SlashCommand): Promise<RunOutcome> {
  // The model is never sent the command.
  await run.log.append({ type: "run.withdrawn" });
  const outcome = await dispatch(run, command);
  // The command has shown a person what went wrong. An editor would show a failed run as a second error.
  return run.isScripted ? outcome : { status: "done" };
}

async function dispatch(run: Run, command: SlashCommand): Promise<RunOutcome> {
  if (command.name === "task")
    return (await import("../commands/task-command.ts")).runTaskCommand(run, command.argument);
  if (run.checks?.length) return refuseCommand(run, `Nothing was done: /${command.name} takes no --verify.`);
  switch (command.name) {
    case "patch":
      return runPatchCommand(run, command.argument);
    case "compact":
      await (await import("../compaction/command.ts")).runCompactCommand(run, command.argument);
      return { status: "done" };
    case "init":
      return (await import("../commands/init-command.ts")).runInitCommand(run, command.argument);
    default:
      return (await import("../commands/undo-command.ts")).runUndoCommand(run, command);
  }
}

async function runCalls(run: Run, { reply, calls }: Step, guard: RepeatGuard): Promise<{ awaitsUser: boolean }> {
  let repeats = Infinity;
  let awaitsUser = false;
  for (const { call, output, endsRun = false } of await callTools(run, calls, reply.calls)) {
    repeats = Math.min(repeats, guard.record(call, output));
    awaitsUser ||= endsRun;
  }
  if (calls[0] && repeats >= WARN_AT_REPEATS) await breakLoop(run, calls[0], repeats);
  return { awaitsUser };
}

async function breakLoop(run: Run, call: ToolCall, repeats: number): Promise<void> {
  const repetition = `the same ${call.name} call ${repeats} times, with the same result`;
  if (repeats >= STOP_AT_REPEATS) {
    throw new PalyraError("internal", `Stopped a loop: the model repeated ${repetition}. Give it a hint to go on.`);
  }
  const text = `You have made ${repetition}. Do something else, or tell the user what is in the way.`;
  await run.log.append({ type: "context", text });
}

async function stop({ log, settings, subagent }: Run, limit: RunOutcome["limit"]): Promise<RunOutcome> {
  if (!limit) return { status: "done" };
  // Its parent is told, and decides how to go on.
  if (subagent) return { status: "done", limit };
  const text = {
    max_steps: `Paused at the limit of ${settings.max_steps} steps. Send "continue" to go on.`,
    max_tokens: `The reply was cut off at the model's output limit. Send "continue" to go on.`,
    refusal: "The model declined to answer.",
  }[limit];
  await log.append({ type: "notice", level: "warning", text });
  return { status: "done", limit };
}
