import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Services } from "../../../platform/services.ts";
import { clonesFolder, removeFolder } from "../../../services/workspace/clones/folders.ts";

const POLL_MS = 100;

/** Runs `work` while nothing else lands in the project. `folder` is scratch space, which is removed afterwards. */
export async function withLandingTurn<Result>(
  services: Services,
  project: string,
  signal: AbortSignal,
  work: (folder: string) => Promise<Result>,
): Promise<Result> {
  const { store, owners, clock } = services;
  const folder = join(clonesFolder(services), `landing-${randomUUID()}`);
  // The folder is recorded before it exists, so that a kill leaves none that no row names.
  const sql = "INSERT INTO landings (project, folder, owner) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
  for (let polls = 0; ; polls++) {
    await removeDeadLandings(services);
    if (store.run(sql, project, folder, owners.self()) > 0) break;
    if (polls === 0) services.notify?.("Waiting for another landing in this project to end.");
    await clock.sleep(POLL_MS, signal);
  }
  try {
    return await work(folder);
  } finally {
    await remove(services, folder);
  }
}

export async function removeDeadLandings(services: Services): Promise<void> {
  const { store, owners } = services;
  for (const { folder, owner } of store.all<{ folder: string; owner: string }>("SELECT * FROM landings")) {
    if (!owners.isAlive(owner)) await remove(services, folder);
  }
}

async function remove({ store }: Services, folder: string): Promise<void> {
  try {
    await removeFolder(folder);
    store.run("DELETE FROM landings WHERE folder = ?", folder);
  } catch {
    // A check that outlived its landing may still be writing there. The turn ends, and the folder is tried again later.
    store.run("UPDATE landings SET project = NULL WHERE folder = ?", folder);
  }
}
