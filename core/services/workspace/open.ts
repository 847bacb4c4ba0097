import { assertFolder, projectOf } from "../../base/project.ts";
import type { Services } from "../../platform/services.ts";
import type { Warning } from "./checkpoints/checkpoint.ts";
import { recoverWorkspace } from "./recovery.ts";
import { contextWithoutRun, type Workspace } from "./workspace.ts";

/** A workspace for an operation, which has no run and no editor, with nothing left open by a dead process. */
export async function openWorkspace(
  services: Services,
  cwd: string,
): Promise<{ workspace: Workspace; warnings: Warning[] }> {
  assertFolder(projectOf(cwd));
  const workspace = { root: cwd, services };
  return { workspace, warnings: await recoverWorkspace(contextWithoutRun(workspace)) };
}
