import { realLocation } from "../../base/paths.ts";
import { excerpt } from "../../base/text.ts";
import { notingCommand } from "../../services/workspace/buffers/view.ts";
import type { Checkpoint, Warning } from "../../services/workspace/checkpoints/checkpoint.ts";
import type { Command, Ending } from "../../services/workspace/checkpoints/command-patch.ts";
import { eachRoot } from "../../services/workspace/workspace.ts";
import { warnOnce } from "../prompt/workspace-notices.ts";
import type { Execution, ToolPlan } from "../tools/tool.ts";
import type { Run } from "./run.ts";

/** A program that may change files: a shell command, or else one of which only the files it is `given` are known. */
export interface Program {
  title: string;
  shell?: { command: string; cwd: string; background?: boolean };
  given?: string[];
}

/** An edit records its own before and after, and a read changes nothing. Other calls need a checkpoint. */
export function checkpointCall<Result extends { status: string } & Pick<Ending, "savedGit">>(
  run: Run,
  { title, action, mayWriteFiles }: ToolPlan,
  authorization: Execution["authorization"],
  start: () => Promise<Result>,
): Promise<Result & { warnings?: Warning[] }> {
  if (mayWriteFiles) return withCheckpoint(run, { title }, start);
  if (action.type !== "command" || authorization.read_only) return start();
  return withCheckpoint(run, { title, shell: action }, start, ({ status, savedGit }) => ({
    hasSucceeded: status === "completed" && !action.background,
    savedGit,
  }));
}

/** Finds what a program does by comparing snapshots. */
export async function withCheckpoint<Result extends object>(
  run: Run,
  program: Program,
  start: () => Promise<Result>,
  endingOf: (result: Result) => Ending = () => ({ hasSucceeded: true }),
): Promise<Result & { warnings: Warning[] }> {
  const { openCheckpoint } = await import("../../services/workspace/checkpoints/checkpoint.ts");
  const command = await describe(run, program);
  const checkpoints: Checkpoint[] = [];
  const close = async (ending: Ending): Promise<Warning[]> =>
    (await Promise.all(checkpoints.map((open) => open.close(ending)))).flat();
  let result: Result;
  try {
    for (const workspace of eachRoot(run.workspace)) {
      checkpoints.push(await openCheckpoint({ ...run, workspace }, command));
    }
    for (const { warnings } of checkpoints) await warnOnce(run, warnings);
    run.signal.throwIfAborted();
    result = await notingCommand(run.workspace, start);
  } catch (error) {
    await close({ hasSucceeded: false });
    throw error;
  }
  return { ...result, warnings: await close(endingOf(result)) };
}

async function describe({ workspace, runPolicy }: Run, { title, shell, given = [] }: Program): Promise<Command> {
  const { effectsOfCommand, opaqueEffects } = await import("../../services/workspace/checkpoints/effects.ts");
  const roots = eachRoot(workspace).map(({ root }) => realLocation(root));
  const effects = shell ? effectsOfCommand(shell.command, shell.cwd, roots) : opaqueEffects(given.map(realLocation));
  const background = { what: `"${excerpt(title, 60)}"`, why: "what it does in the background is not recorded" };
  return { title, effects, gaps: shell?.background ? [background] : [], roots, isAlone: runPolicy !== undefined };
}
