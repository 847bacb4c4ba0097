import { randomUUID } from "node:crypto";
import { overlap, realLocation } from "../../../base/paths.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Workspace } from "../workspace.ts";
import { settlePatches } from "./rollback.ts";

const POLL_MS = 20;
/** About a second: longer than most patches take. */
const SILENT_POLLS = 50;
const RELEASE_RETRY_MS = 1000;

interface Turn {
  id: string;
  root: string;
  owner: string;
  pid: number | null;
}

/**
 * Runs `work` while no other patch is read or written in this workspace, or in one that is inside or around it.
 * Whatever a dead process left half written there is rolled back first.
 */
export async function withWorkspaceLock<Result>(
  workspace: Workspace,
  signal: AbortSignal | undefined,
  work: () => Promise<Result>,
): Promise<Result> {
  const { services } = workspace;
  const root = realLocation(workspace.root);
  const id = randomUUID();
  await takeTurn(services, id, root, signal);
  try {
    await settlePatches(workspace, root);
    return await work();
  } finally {
    release(services.store, id);
  }
}

export function isTaken(services: Services, root: string): boolean {
  return turnAround(services, root) !== undefined;
}

function turnAround({ store, owners }: Services, root: string): Turn | undefined {
  for (const turn of store.all<Turn>("SELECT * FROM workspace_turns")) {
    if (!owners.isAlive(turn.owner)) store.run("DELETE FROM workspace_turns WHERE id = ?", turn.id);
    else if (overlap(turn.root, root)) return turn;
  }
  return undefined;
}

async function takeTurn(services: Services, id: string, root: string, signal: AbortSignal | undefined): Promise<void> {
  const { store, owners, clock } = services;
  const self = owners.self();
  const sql = "INSERT INTO workspace_turns (id, root, owner, pid) VALUES (?, ?, ?, ?)";
  // A process that dies changes no row, so there is nothing to subscribe to.
  for (let polls = 0; ; polls++) {
    const other = store.transaction(() => {
      const turn = turnAround(services, root);
      if (!turn) store.run(sql, id, root, self, process.pid);
      return turn;
    });
    if (!other) return;
    if (polls === SILENT_POLLS) services.notify?.(describeWait(other, self));
    await clock.sleep(POLL_MS, signal);
  }
}

function describeWait({ root, owner, pid }: Turn, self: string): string {
  if (owner === self) return `Waiting for another edit in ${root} to finish.`;
  const holder = `another Palyra process${pid === null ? "" : ` (pid ${pid})`}`;
  return `Waiting for ${holder}, which holds the lock on edits in ${root}. If it is suspended, resume it or end it.`;
}

function release(store: Store, id: string): void {
  try {
    store.run("DELETE FROM workspace_turns WHERE id = ?", id);
  } catch {
    // The disk is full, say. The turn ends when there is room again, or with this process.
    setTimeout(() => release(store, id), RELEASE_RETRY_MS).unref();
  }
}
