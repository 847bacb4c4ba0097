import { join } from "node:path";
import { realLocation, resolvePath } from "../../../base/paths.ts";
import { cacheFolder } from "../../../base/state-paths.ts";
import type { Services } from "../../../platform/services.ts";

/** Not in the state root, which runs can neither read nor write. */
export function clonesFolder(services: Services): string {
  const chosen = services.settings().routines.clones_folder;
  return chosen ? resolvePath(cacheFolder(), chosen) : join(cacheFolder(), "clones");
}

/** These are never copied into a clone, even from inside the project. */
export function ownFoldersOf(services: Services): string[] {
  return [services.paths.stateRoot, clonesFolder(services)].map((folder) => realLocation(folder));
}

/** Go, for one, leaves folders that their owner cannot write to. */
export async function removeFolder(folder: string): Promise<void> {
  // Opening any session loads this file, and this module takes several milliseconds.
  const { rm } = await import("node:fs/promises");
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => unlock(folder).then(remove));
}

async function unlock(folder: string): Promise<void> {
  const { chmod, readdir } = await import("node:fs/promises");
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await unlock(join(folder, entry.name));
  }
}
