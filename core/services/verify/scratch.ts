import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { sha256 } from "../../base/sha256.ts";
import type { Services } from "../../platform/services.ts";
import { clonesFolder, removeFolder } from "../workspace/clones/folders.ts";
import { namesIn } from "../workspace/disk.ts";

/** A new place for the copies of a run's checks. Its name says which process owns it. */
export function scratchFolderOf(services: Services): string {
  return join(clonesFolder(services), [prefixOf(services), services.owners.self(), randomUUID().slice(0, 8)].join("."));
}

/** Removes the copies of processes that were killed. What cannot be removed now is tried again the next time. */
export async function removeAbandonedScratch(services: Services): Promise<void> {
  const parent = clonesFolder(services);
  const abandoned = namesIn(parent).filter((name) => {
    const [prefix, owner] = name.split(".");
    return prefix === prefixOf(services) && owner && !services.owners.isAlive(owner);
  });
  await Promise.allSettled(abandoned.map((name) => removeFolder(join(parent, name))));
}

/** Several stores may share the clones' folder, and each can only tell whether its own processes are alive. */
function prefixOf({ paths }: Services): string {
  return `checks-${sha256(paths.stateRoot).slice(0, 8)}`;
}
