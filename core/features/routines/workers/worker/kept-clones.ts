import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS } from "../../../../base/clock.ts";
import { sha256 } from "../../../../base/sha256.ts";
import type { Services } from "../../../../platform/services.ts";
import { clonesFolder, removeFolder } from "../../../../services/workspace/clones/folders.ts";

// A worker has no record of its executions, so a kept clone's path says which routine it is of, and since when.

const KEPT_PER_ROUTINE = 3;

/** Moves a clone out of its run's folder, which is about to be removed. Returns where it is now. */
export function keepClone(services: Services, clone: string, routineId: string, runId: string): string {
  const parent = join(keptFolder(services), routineId);
  const kept = join(parent, `${services.clock.now()}-${runId.slice(0, 8)}`);
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  renameSync(clone, kept);
  return kept;
}

/** Leaves each routine's latest few, for as long as a local clone is kept. */
export async function pruneKeptClones(services: Services): Promise<void> {
  const root = keptFolder(services);
  const cutoff = services.clock.now() - services.settings().routines.keep_clones_days * DAY_MS;
  for (const routineId of existsSync(root) ? readdirSync(root) : []) {
    const newestFirst = readdirSync(join(root, routineId)).sort().reverse();
    const stale = newestFirst.filter((name, place) => place >= KEPT_PER_ROUTINE || Number.parseInt(name) <= cutoff);
    for (const name of stale) await removeFolder(join(root, routineId, name));
  }
}

function keptFolder(services: Services): string {
  return join(clonesFolder(services), `kept-${sha256(services.paths.stateRoot).slice(0, 8)}`);
}
