import * as z from "zod";
import type { Masker } from "../../base/masking/masker.ts";
import { type ChildOptions, describeExit, startChild } from "../../base/processes/child.ts";
import { readOutput } from "../../base/processes/read-output.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import { NO_PUSH } from "../../base/project.ts";
import { Timeout } from "../../base/timeout.ts";
import { commandEnvironment, withoutCredentials } from "../../platform/environment.ts";
import { originalOf } from "../../base/project-folders.ts";
import { projectFolder } from "../../schema/run-policy.ts";
import { ConnectionGate } from "../../services/sandbox/connections.ts";
import type { CommandProcess } from "../../services/sandbox/sandbox.ts";
import { NEVER_STARTED } from "../../services/sessions/history.ts";
import { copyDependencies, withClonePaths } from "../../services/workspace/clones/dependencies.ts";
import { maskerOf } from "../../services/workspace/workspace.ts";
import { reportOn, sandboxHint, waitForStart } from "./background.ts";
import { CommandOutput } from "./command-output.ts";
import { type Execution, tool, type ToolContext, type ToolResult } from "./tool.ts";

/** Linux takes at most 128 KiB in one argument. */
const MAX_COMMAND_BYTES = 120_000;

const PUSH_HINT =
  "This clone cannot push. If you were asked to, run git push as a command of its own with outside_sandbox, so that the user can approve it.";

type Launch = (signal: AbortSignal) => Promise<CommandProcess>;

export const shell = tool({
  name: "shell",
  description:
    "Run a command in a new shell in the workspace root, with no stdin. Whatever it starts is ended when it returns. Long output is cut in the middle.",
  canRunTogether: true,
  input: z.object({
    command: z
      .string()
      .min(1)
      .refine(
        (command) => Buffer.byteLength(command) <= MAX_COMMAND_BYTES,
        "over 120 KB; put it in a file and run that",
      ),
    timeout_seconds: z.coerce.number().positive().max(86_400).optional().describe("Raise it for slow builds and tests"),
    background: z.boolean().optional().describe("Keep it running, as for a dev server"),
    outside_sandbox: z.boolean().optional().describe("Asks the user. Only for a command that the sandbox blocked"),
  }),
  plan({ command, timeout_seconds, outside_sandbox, background }, context) {
    if (background) context.background.assertRoom();
    const timeoutSeconds = timeout_seconds ?? context.settings.shell.timeout_seconds;
    return {
      title: command,
      action: { type: "command", command, cwd: context.workspace.root, outside_sandbox, background },
      async execute(execution) {
        const { env, withheld } = await environmentFor(context, execution);
        const masker = await maskerOf(context);
        if (!execution.authorization.sandboxed) {
          const notify = (text: string): void => execution.show(`${text}\n`);
          await copyDependencies({ signal: context.signal, notify }, context.workspace.root);
        }
        if (context.signal.aborted) return { output: NEVER_STARTED, failed: true };
        const launch: Launch = (signal) =>
          startCommand({ command, background }, { cwd: context.workspace.root, env, signal }, context, execution);
        if (!background) {
          const result = await runToEnd(launch, masker, timeoutSeconds, context, execution);
          return explainWithheld(result, command, withheld);
        }
        const { sandboxed = false } = execution.authorization;
        const portsBefore = await context.sandbox.forwardPorts();
        const started = await context.background.start({ command, sandboxed, masker }, context.clock, launch);
        await execution.waitFor(waitForStart(started, portsBefore, context));
        return explainWithheld(await reportOn(started, context, execution), command, withheld);
      },
    };
  },
});

/** A command gets credentials only if it may change things, outside the sandbox, in a run that is not a routine's. */
async function environmentFor(
  { env: own, settings, signal, runPolicy }: ToolContext,
  { authorization }: Execution,
): Promise<{ env: NodeJS.ProcessEnv; withheld: string[] }> {
  const whole = await commandEnvironment(own, settings, signal);
  const env =
    authorization.sandboxed || authorization.read_only || runPolicy ? withoutCredentials(whole, settings) : whole;
  return { env, withheld: Object.keys(whole).filter((name) => !(name in env)) };
}

/** Says why a variable is missing, where a command that failed names it or complains of it. */
function explainWithheld(result: ToolResult, command: string, withheld: string[]): ToolResult {
  const words = new Set(result.failed ? `${command} ${result.output}`.match(/\w+/g) : []);
  const missed = withheld.filter((name) => words.has(name));
  if (missed.length === 0) return result;
  const hint = `[Withheld from this command: ${missed.join(", ")}. The user can list a credential in shell.pass_env.]`;
  // The last line says how the command ended, and is the one that the user is shown.
  const lines = result.output.split("\n");
  return { ...result, output: lines.toSpliced(-1, 0, hint).join("\n") };
}

async function runToEnd(
  launch: Launch,
  masker: Masker,
  timeoutSeconds: number,
  context: ToolContext,
  execution: Execution,
): Promise<ToolResult> {
  const expired = new AbortController();
  const timeout = new Timeout(timeoutSeconds * 1000, () => expired.abort());
  const child = await launch(AbortSignal.any([context.signal, expired.signal]));
  const output = new CommandOutput(context.outputFolder, (text) => execution.show(text));
  const ended = readOutput(child, masker, (text) => output.add(text));
  const exit = await execution.waitFor(ended, timeout).finally(() => timeout.stop());

  if (exit.code !== 0 && !context.signal.aborted) await child.reviewFailure?.(output.forModel());
  const notices = child.notes ?? [];
  let problem = exit.code === 0 ? undefined : describeExit(exit);
  if (exit.stopped && context.signal.aborted) problem = "Interrupted before it finished.";
  else if (exit.stopped) problem = `Timed out after ${timeoutSeconds} s. Raise timeout_seconds if it needs longer.`;
  else if (problem && execution.authorization.sandboxed) problem = `${problem} ${sandboxHint(notices)}`.trim();
  if (problem && execution.authorization.sandboxed && context.runPolicy && output.forModel().includes(NO_PUSH))
    problem = `${describeExit(exit)} ${PUSH_HINT}`;
  const remarks = [...notices, ...(problem ? [problem] : [])].map((remark) => `[${remark}]`);
  return {
    output: [output.forModel().trimEnd() || "(no output)", ...remarks].join("\n"),
    failed: problem !== undefined,
    exitCode: exit.code ?? undefined,
    notices,
    savedGit: child.savedGit,
  };
}

async function startCommand(
  { command, background }: { command: string; background?: boolean },
  options: ChildOptions,
  { workspace, settings, outputFolder, env, sandbox, runPolicy, host }: ToolContext,
  { authorization }: Execution,
): Promise<CommandProcess> {
  if (!authorization.sandboxed) {
    return startChild(...shellProgram(env).invocation(command), {
      ...options,
      env: withClonePaths(options.env, options.cwd),
    });
  }
  const { services, others } = workspace;
  const folders = { others, outputFolder, project: originalOf(projectFolder({ cwd: options.cwd, runPolicy })) };
  const gate = new ConnectionGate(sandbox.connections, command, () => host.hostRules());
  const child = await sandbox.start({
    ...options,
    ...folders,
    gate,
    command,
    background,
    services,
    settings,
    rules: authorization.path_rules ?? [],
  });
  return {
    ...gate.follow(child, ({ code, stopped }) => code !== 0 && !(background && stopped)),
    async reviewFailure(output) {
      await child.reviewFailure?.(output);
      await gate.askAboutLocal(await sandbox.hostServersMissedIn(output));
    },
  };
}
