import { toFailure } from "../../base/errors.ts";
import { startChild } from "../../base/processes/child.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import { excerpt } from "../../base/text.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import { commandEnvironment } from "../../platform/environment.ts";
import type { Hook } from "../../schema/settings/hooks.ts";
import { maskerOf } from "../../services/workspace/workspace.ts";
import type { Run } from "../loop/run.ts";
import { hideInAddress } from "../mcp/secrets.ts";
import { CommandOutput, readOutput } from "../tools/command-output.ts";

const SLOW_MS = 2000;
const NAME_LENGTH = 60;

export interface HookInput extends Record<string, unknown> {
  event: keyof Run["settings"]["hooks"];
}

/** Runs one hook with `input` as JSON on its stdin. If it fails, returns how, with what it printed. */
export async function runHook(run: Run, hook: Hook, input: HookInput): Promise<string | undefined> {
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
  const env = await commandEnvironment(run.env, run.settings, run.signal);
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
