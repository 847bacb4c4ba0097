import { overlap, realLocation } from "../../base/paths.ts";
import { assertFolder, projectOf } from "../../base/project.ts";
import type { Services } from "../../platform/services.ts";
import type { Warning } from "./checkpoints/checkpoint.ts";
import type { OpenCheckpoint } from "./checkpoints/command-patch.ts";
import { isTaken, withWorkspaceLock } from "./commit/lock.ts";
import { unsettledPatches } from "./commit/rollback.ts";
import { contextWithoutRun, type WorkContext, type Workspace } from "./workspace.ts";

/** A workspace for an operation, which has no run and no editor, with nothing left open by a dead process. */
export async function openWorkspace(
  services: Services,
  cwd: string,
): Promise<{ workspace: Workspace; warnings: Warning[] }> {
  assertFolder(projectOf(cwd));
  const workspace = { root: cwd, services };
  return { workspace, warnings: await recoverWorkspace(contextWithoutRun(workspace)) };
}

/**
 * Finishes what dead processes left open in a workspace: rolls back a half-written patch, and records what a command
 * had done. Where there is none of that, it costs two queries.
 */
export async function recoverWorkspace(context: WorkContext): Promise<Warning[]> {
  const { workspace, signal } = context;
  const { store, owners } = workspace.services;
  const root = realLocation(workspace.root);
  // Every turn starts with the rollback, so whoever has one now has seen to it.
  if (unsettledPatches(workspace, root).length > 0 && !isTaken(workspace.services, root)) {
    await withWorkspaceLock(workspace, signal, async () => {});
  }

  const warnings: Warning[] = [];
  for (const open of store.all<OpenCheckpoint>("SELECT * FROM open_checkpoints WHERE root = ?", root)) {
    if (open.owner !== null && owners.isAlive(open.owner)) continue;
    const { recoverCheckpoint } = await import("./checkpoints/checkpoint.ts");
    warnings.push(...(await recoverCheckpoint(context, open)));
  }
  return warnings;
}

/** What the user is to be told of rollbacks. Each is given once, to whoever asks first. */
export function takeRollbackNotices({ root, services: { store } }: Workspace): string[] {
  const sql = "SELECT seq, root, notice FROM patches WHERE notice IS NOT NULL";
  return store
    .all<{ seq: number; root: string; notice: string }>(sql)
    .filter((patch) => overlap(patch.root, realLocation(root)))
    .filter(({ seq }) => store.run("UPDATE patches SET notice = NULL WHERE seq = ? AND notice IS NOT NULL", seq) > 0)
    .map(({ notice }) => notice);
}
