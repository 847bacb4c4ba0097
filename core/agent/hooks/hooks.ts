import { toFailure } from "../../base/errors.ts";
import { hideInAddress } from "../../base/masking/url-passwords.ts";
import { startChild } from "../../base/processes/child.ts";
import { readOutput } from "../../base/processes/read-output.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import { excerpt, startOf } from "../../base/text.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import { commandEnvironment } from "../../platform/environment.ts";
import { canonicalCall, pathsOf } from "../../schema/action.ts";
import type { EventOf, Proposal, RunOutcome } from "../../schema/events.ts";
import type { Hook, ToolHook } from "../../schema/settings/hooks.ts";
import { slashCommandOf } from "../../schema/slash-commands.ts";
import { throwIfParked } from "../../schema/wait.ts";
import { copyDependencies, withClonePaths } from "../../services/workspace/clones/dependencies.ts";
import { maskerOf } from "../../services/workspace/workspace.ts";
import type { Run } from "../loop/run.ts";
import { withCheckpoint } from "../loop/with-checkpoint.ts";
import { warnOnce } from "../prompt/workspace-notices.ts";
import { CommandOutput } from "../tools/command-output.ts";

/** The model gets all of a hook's output, and the user its start. */
const NOTICE_LENGTH = 2000;

/** A hook can refuse a call and never allow one. One that breaks or hangs refuses too. Returns the refusal. */
export async function beforeTool(run: Run, proposal: Proposal): Promise<string | undefined> {
  const call = describeCall(proposal);
  for (const hook of matching(run.settings.hooks.before_tool, call.tool)) {
    const problem = await runHook(run, hook, { event: "before_tool", ...call });
    if (problem) return problem;
  }
  return undefined;
}

/** Call it once the call's result is stored. The model reads of a failure with that result. */
export async function afterTool(
  run: Run,
  proposal: Proposal,
  { status, output }: Pick<EventOf<"tool.finished">, "status" | "output">,
): Promise<void> {
  const call = describeCall(proposal);
  const hooks = matching(run.settings.hooks.after_tool, call.tool);
  if (hooks.length === 0) return;
  const input: HookInput = { event: "after_tool", ...call, status, output };
  const edited = proposal.action?.type === "edit" ? call.paths : [];
  const problems = await run.afterHooks.run(() => runAll(run, hooks, input, edited));
  for (const text of problems) await run.log.append({ type: "context", text, call_id: proposal.call_id });
}

/** Runs the `run_end` hooks after `work`, unless the run is stopped or is one of Palyra's own commands. */
export async function withEndHooks(run: Run, work: () => Promise<RunOutcome>): Promise<RunOutcome> {
  const { log, signal, settings } = run;
  const hooks = settings.hooks.run_end;
  if (hooks.length === 0) return work();
  const prompt = (await log.history()).findLast((event) => event.type === "user.message")?.prompt ?? [];
  const command = slashCommandOf(prompt);
  // The model works after a `/verify` that fails.
  if (command && command.name !== "verify") return work();

  const outcome = await work().catch(async (error: unknown): Promise<RunOutcome> => {
    signal.throwIfAborted();
    throwIfParked(error);
    await log.abandonReply("cut");
    return { status: "failed", error: toFailure(error) };
  });
  // A run that failed or reached a limit is still open to steering, which the model would not read.
  await run.host.closeInputs();
  await runAll(run, hooks, { event: "run_end", ...outcome });
  return outcome;
}

/** What they change, as a formatter does, is recorded with the run. Otherwise an undo would take it for the user's. */
async function runAll(run: Run, hooks: Hook[], input: HookInput, given?: string[]): Promise<string[]> {
  const { problems, warnings } = await withCheckpoint(run, { title: `Hooks (${input.event})`, given }, async () => {
    const failures: string[] = [];
    for (const hook of hooks) {
      const problem = await runHook(run, hook, input);
      if (!problem) continue;
      failures.push(problem);
      const text = problem.length > NOTICE_LENGTH ? `${startOf(problem, NOTICE_LENGTH)}…` : problem;
      await run.log.append({ type: "notice", level: "warning", text });
    }
    return { problems: failures };
  });
  await warnOnce(run, warnings);
  return problems;
}

function describeCall(proposal: Proposal): { tool: string; input: unknown; paths: string[] } {
  return { ...canonicalCall(proposal), paths: proposal.action ? pathsOf(proposal.action) : [] };
}

function matching(hooks: ToolHook[], tool: string): Hook[] {
  const name = tool.toLowerCase();
  const covers = (pattern: string): boolean =>
    pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
  return hooks.filter(({ tools = ["*"] }) => tools.some((pattern) => covers(pattern.toLowerCase())));
}

const SLOW_MS = 2000;
const NAME_LENGTH = 60;

export interface HookInput extends Record<string, unknown> {
  event: keyof Run["settings"]["hooks"];
}

/** Runs one hook with `input` as JSON on its stdin. If it fails, returns how, with what it printed. */
async function runHook(run: Run, hook: Hook, input: HookInput): Promise<string | undefined> {
  const name = `${input.event} hook "${excerpt(hideInAddress(hook.command), NAME_LENGTH)}"`;
  const output = new CommandOutput(run.outputFolder, () => {});
  const ending = execute(run, hook, input, output).catch((error: unknown) => `failed: ${toFailure(error).message}`);
  if (await isSlow(run, ending)) {
    await run.log.append({ type: "notice", level: "info", text: `Waiting for the ${name}.` });
  }
  const problem = await ending;
  run.signal.throwIfAborted();
  return problem && `The ${name} ${problem}.\n${output.forModel()}`.trimEnd();
}

async function execute(run: Run, hook: Hook, input: HookInput, output: CommandOutput): Promise<string | undefined> {
  const { root: cwd, origin } = run.workspace;
  await copyDependencies(run, cwd);
  const env = withClonePaths(await commandEnvironment(run.env, run.settings, run.signal), cwd);
  const masker = await maskerOf(run);
  const signal = AbortSignal.any([run.signal, timeoutSignal(Math.ceil(hook.timeout_seconds * 1000))]);
  const child = startChild(...shellProgram(run.env).invocation(hook.command), { cwd, env, signal, stdin: true });
  // A hook need not read its input.
  child.stdin?.on("error", () => {});
  child.stdin?.end(`${JSON.stringify({ ...input, session_id: run.sessionId, run_id: origin?.runId, cwd })}\n`);
  const exit = await readOutput(child, masker, (text) => output.add(text));
  if (exit.stopped) return `was stopped after ${hook.timeout_seconds} s, which is its timeout_seconds`;
  if (exit.signal) return `was ended by ${exit.signal}`;
  return exit.code === 0 ? undefined : `failed with exit code ${exit.code}`;
}

async function isSlow({ clock }: Run, work: Promise<unknown>): Promise<boolean> {
  const over = new AbortController();
  const late = clock.sleep(SLOW_MS, over.signal).then(() => true);
  return Promise.race([work.then(() => false), late]).finally(() => over.abort());
}
