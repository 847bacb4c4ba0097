import * as z from "zod";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { asTitle } from "../../schema/action.ts";
import type { RunOutcome } from "../../schema/events.ts";
import type { Verification } from "../../schema/verification.ts";
import { conclusionOf, describeVerification } from "../../schema/verification-wording.ts";
import { adviceOnChecks } from "../../services/settings/project-checks.ts";
import type { CheckContext } from "../../services/verify/context.ts";
import { briefingOnChecks, feedbackOn } from "../../services/verify/feedback.ts";
import { scratchFolderOf } from "../../services/verify/scratch.ts";
import { type Tracked, trackFromNow, trackSession } from "../../services/verify/track.ts";
import { verifyPatch } from "../../services/verify/verify.ts";
import { removeFolder } from "../../services/workspace/clones/folders.ts";
import { refuseCommand } from "../commands/patch-command.ts";
import { tool, type ToolPlan } from "../tools/tool.ts";
import { callAsUser, type Outcome } from "./call-tool.ts";
import { blockIfDenied } from "./denials.ts";
import type { Run } from "./run.ts";

// Checks within a run: `agent run --verify` and `/verify`.

/** Lets the model work until it has no more to do. */
type Work = () => Promise<RunOutcome>;

const IN_SANDBOX = "It would run these in the sandbox, on a copy of the project.";

/** `agent run --verify`. The base is the folder before the model starts. */
export function workAndVerify(run: Run, commands: string[], work: Work): Promise<RunOutcome> {
  return withCheckContext(run, async (context) => {
    const verifier = new Verifier(run, context, commands, await trackFromNow(run, context));
    await run.log.append({ type: "context", text: briefingOnChecks(commands) });
    const workToEnd: Work = async () => {
      const outcome = await work();
      // They could change files behind the checks.
      await Promise.all(run.background.all.map((command) => command.stop()));
      return outcome;
    };
    const outcome = await unlessStopped(run, workToEnd);
    return outcome ?? fixInRounds(run, verifier, await verifier.verify(), workToEnd);
  });
}

/** `/verify [COMMAND]`. The base is the folder as it would be without the session's changes. */
export async function runVerifyCommand(run: Run, argument: string, work: Work): Promise<RunOutcome> {
  let wentToModel = false;
  const fix: Work = () => {
    wentToModel = true;
    return work();
  };
  try {
    const outcome = await verifySession(run, [argument.trim(), ...(run.checks ?? [])].filter(Boolean), fix);
    // A person has been shown the result. An editor would show a failed run as a second error.
    return run.isScripted ? outcome : { ...outcome, status: "done", error: undefined };
  } finally {
    if (!wentToModel) await run.log.append({ type: "run.withdrawn" });
  }
}

function verifySession(run: Run, typed: string[], fix: Work): Promise<RunOutcome> {
  const commands = typed.length > 0 ? typed : run.settings.verify.commands;
  if (commands.length === 0) {
    const advice = adviceOnChecks(run.workspace.services, run.workspace.root);
    return refuseCommand(run, `Nothing was checked: send /verify with a command. ${advice}`);
  }
  return withCheckContext(run, async (context) => {
    if (typed.length > 0 && (await needsApproval(run))) await assertAllowed(run, commands);
    const verifier = new Verifier(run, context, commands, await trackSession(run, context, run.sessionId));
    return fixInRounds(run, verifier, await verifier.verify(), fix);
  });
}

/** Gives each failure to the model, until the checks pass or the rounds are used up. */
async function fixInRounds(run: Run, verifier: Verifier, first: Verification, work: Work): Promise<RunOutcome> {
  let verification = first;
  for (let round = 0; verification.status === "failed" && round < run.settings.verify.rounds; round++) {
    if (await cannotFix(run)) break;
    await run.log.append({ type: "context", text: feedbackOn(verification) });
    const outcome = await unlessStopped(run, work);
    if (outcome) return { ...outcome, verification };
    verification = await verifier.verify();
  }
  if (verification.status !== "failed") return { status: "done", verification };
  return { status: "failed", error: { kind: "internal", message: conclusionOf(verification) }, verification };
}

/** In plan mode the model can change nothing, and after a question it waits for the user. */
async function cannotFix(run: Run): Promise<boolean> {
  const last = (await run.log.history()).findLast(
    ({ type }) => type === "assistant.message" || type === "user.message",
  );
  const awaitsUser = last?.type === "assistant.message" && last.calls.length > 0;
  return awaitsUser || (await run.host.effectiveMode()).mode === "plan";
}

/** Returns the run's outcome if a limit or a denial has kept the model from finishing. */
async function unlessStopped(run: Run, work: Work): Promise<RunOutcome | undefined> {
  const start = (await run.log.journal()).length;
  const ended = await work();
  const outcome = run.isScripted ? blockIfDenied(run, ended, (await run.log.journal()).slice(start)) : ended;
  return outcome.status === "done" && !outcome.limit ? undefined : outcome;
}

/** Verifies a folder's changes, any number of times, and shows each time as a call. */
class Verifier {
  readonly #run: Run;
  readonly #context: CheckContext;
  readonly #commands: string[];
  readonly #tracked: Tracked;
  #latest: Verification | undefined;

  constructor(run: Run, context: CheckContext, commands: string[], tracked: Tracked) {
    this.#run = run;
    this.#context = context;
    this.#commands = commands;
    this.#tracked = tracked;
  }

  async verify(): Promise<Verification> {
    const commands = this.#commands;
    let pending: Promise<Verification> | undefined;
    const { output } = await callChecks(this.#run, {
      title: asTitle(`Verify: ${commands.join("; ")}`),
      action: { type: "verify", commands },
      execute: async (execution) => {
        this.#context.notify = (text) => execution.show(`${text}\n`);
        const failed = (await (pending = this.#examine())).status === "failed";
        return { output: failed ? "The checks failed." : "The checks passed.", failed };
      },
    });
    if (!pending) throw new PalyraError("denied", output);
    const verification = (this.#latest = await pending);
    const level = verification.status === "verified" || verification.status === "none" ? "info" : "warning";
    await this.#run.log.append({ type: "notice", level, text: describeVerification(verification).join("\n") });
    return verification;
  }

  async #examine(): Promise<Verification> {
    const { base, findPatch } = this.#tracked;
    return verifyPatch(this.#context, base, await findPatch(), this.#commands, this.#latest);
  }
}

/** Whatever way `use` ends, its copies are removed. Checks that may not run block the run. */
async function withCheckContext(run: Run, use: (context: CheckContext) => Promise<RunOutcome>): Promise<RunOutcome> {
  const { signal, workspace } = run;
  const { services, root: project, origin } = workspace;
  const folder = scratchFolderOf(services);
  const ask: CheckContext["ask"] = (commands, cause) =>
    askFor(run, "Run the checks outside the sandbox", commands, cause);
  try {
    return await use({ services, signal, project, folder, origin, ask, notify: services.notify });
  } catch (error) {
    signal.throwIfAborted();
    if (toFailure(error).kind !== "denied") throw error;
    return { status: "blocked", error: toFailure(error) };
  } finally {
    await removeFolder(folder);
  }
}

/** A command that is typed in a chat channel must not get round a mode in which commands ask. */
async function needsApproval({ isSenderBound, host }: Run): Promise<boolean> {
  return isSenderBound === true && (await host.effectiveMode()).mode !== "auto";
}

async function assertAllowed(run: Run, commands: string[]): Promise<void> {
  const refusal = await askFor(run, "Run this check", commands, IN_SANDBOX);
  if (refusal) throw new PalyraError("denied", refusal);
}

/** Returns why the commands may not run, unless they may. */
async function askFor(run: Run, title: string, commands: string[], cause: string): Promise<string | undefined> {
  const doubt = [cause, ...commands.map((command) => `$ ${command}`)].join("\n");
  const execute = async (): Promise<{ output: string }> => ({ output: "Allowed." });
  const { status } = await callChecks(run, { title, action: { type: "verify", commands, doubt }, execute });
  return status === "completed" ? undefined : "They were not allowed.";
}

function callChecks(run: Run, plan: ToolPlan): Promise<Outcome> {
  return callAsUser(run, tool({ name: "verify", description: "", input: z.object({}), plan: () => plan }), {});
}
