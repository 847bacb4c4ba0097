import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { realLocation } from "../../../../base/paths.ts";
import { sha256 } from "../../../../base/sha256.ts";
import type { Services } from "../../../../platform/services.ts";
import type { Base } from "../../../../services/workspace/clones/base.ts";
import { clonesFolder, removeFolder } from "../../../../services/workspace/clones/folders.ts";
import { isOwn, reuseOrCreate } from "../../clone/temporary-folder.ts";
import { forgetBaseline } from "../../patch/capture.ts";

// A worker holds a clone until its run has ended or has gone on in another, also over a restart of its own.

export interface Layout {
  /** The clone's top folder, and the workspace's own in it. */
  root: string;
  cwd: string;
  outputFolder: string;
  /** What its checks start from. */
  base?: Base;
}

export interface HeldClone {
  id: string;
  /** Holds the clone and all that belongs to it. */
  folder: string;
  /** The run's `$TMPDIR`. */
  temporaryFolder: string;
  /** Set once the clone is ready for its run. */
  layout?: Layout;
}

interface Row {
  id: string;
  owner: string | null;
  layout: string | null;
  temporary_folder: string;
}

/** The clone `wanted`, if this machine has it and no process works in it. Otherwise a new, empty folder. */
export function holdClone(services: Services, executionId: string, wanted = ""): HeldClone {
  const { store, owners } = services;
  const { id, layout, temporary } = store.transaction(() => {
    const row = store.get<Row>("SELECT * FROM worker_clones WHERE id = ?", wanted);
    const kept = row && isIdle(services, row) ? layoutOf(row) : undefined;
    const held = kept && existsSync(kept.cwd) ? { id: wanted, layout: kept } : { id: randomUUID(), layout: undefined };
    const temporary = reuseOrCreate(row && held.layout ? row.temporary_folder : null);
    const sql = `INSERT INTO worker_clones (id, execution_id, owner, temporary_folder) VALUES (?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET owner = excluded.owner, temporary_folder = excluded.temporary_folder`;
    store.run(sql, held.id, executionId, owners.self(), temporary);
    return { ...held, temporary };
  });
  const folder = join(heldFolder(services), id);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return { id, folder: realLocation(folder), temporaryFolder: join(temporary, "tmp"), layout };
}

export function markReady({ store }: Services, id: string, layout: Layout): void {
  store.run("UPDATE worker_clones SET layout = ? WHERE id = ?", JSON.stringify(layout), id);
}

export function releaseClone({ store }: Services, id: string): void {
  store.run("UPDATE worker_clones SET owner = NULL WHERE id = ?", id);
}

export function idleClones(services: Services): string[] {
  const rows = services.store.all<Row>("SELECT id, owner FROM worker_clones");
  return rows.filter((row) => isIdle(services, row)).map(({ id }) => id);
}

/** Leaves one that has been taken up meanwhile. */
export async function removeClone(services: Services, id: string): Promise<void> {
  const { store } = services;
  const removed = store.transaction(() => {
    const row = store.get<Row>("SELECT * FROM worker_clones WHERE id = ?", id);
    if (!row || !isIdle(services, row)) return undefined;
    store.run("DELETE FROM worker_clones WHERE id = ?", id);
    const layout = layoutOf(row);
    if (layout) forgetBaseline(store, layout.cwd);
    const temporary = [row.temporary_folder].filter(isOwn);
    return [join(heldFolder(services), id), ...temporary, ...(layout ? [layout.outputFolder] : [])];
  });
  for (const folder of removed ?? []) await removeFolder(folder);
}

/** Removes the clones of this store's own executions that are over. */
export async function removeEndedClones(services: Services): Promise<void> {
  const sql = `SELECT worker_clones.id FROM worker_clones CROSS JOIN executions ON executions.id = execution_id
    WHERE status NOT IN ('running', 'waiting')`;
  for (const { id } of services.store.all<{ id: string }>(sql)) await removeClone(services, id);
}

/** For a process that was killed while it removed a clone. */
export async function removeUnlistedFolders(services: Services): Promise<void> {
  const root = heldFolder(services);
  for (const id of existsSync(root) ? readdirSync(root) : []) {
    if (!services.store.get("SELECT 1 FROM worker_clones WHERE id = ?", id)) await removeFolder(join(root, id));
  }
}

function isIdle({ owners }: Services, { owner }: Row): boolean {
  return owner === null || !owners.isAlive(owner);
}

function layoutOf({ layout }: Row): Layout | undefined {
  return layout === null ? undefined : (JSON.parse(layout) as Layout);
}

/** Whether an owner lives can be told only within one state root. */
function heldFolder(services: Services): string {
  return join(clonesFolder(services), `workers-${sha256(services.paths.stateRoot).slice(0, 8)}`);
}
