import { join } from "node:path";
import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Stamp } from "../disk.ts";
import { type Change, sameState, type State } from "../version.ts";

/** A file, symlink or folder that the snapshot holds. */
export interface Kept extends State {
  name: string;
  stamp?: Stamp;
  /** It was changed so shortly before the look that a second change could leave the same stamp. */
  racy?: true;
}

/** Something that is there, but of which the snapshot knows no more. */
export interface Omitted {
  name: string;
  omitted: "ignored" | "large" | "unreadable" | "git" | "installed";
  /** Survives a rename. */
  identity: string;
  isFolder?: boolean;
  /** Its `ctime`. A folder's says only that a name in it has come or gone. */
  changedAt?: number;
}

export type SnapshotEntry = Kept | Omitted;

/** Each folder's entries, by its path from the root, with `/`. The root's is "". */
export type Snapshot = Map<string, Map<string, SnapshotEntry>>;

export function childOf(folder: string, name: string): string {
  return folder ? `${folder}/${name}` : name;
}

/** The last snapshot of a workspace: the next one's stat cache, and what a command that is killed started from. */
export function loadSnapshot(store: Store, root: string): Snapshot {
  const sql = "SELECT name, entries FROM snapshot_folders JOIN snapshots ON id = snapshot_id WHERE root = ?";
  const snapshot: Snapshot = new Map();
  for (const row of store.all<{ name: string; entries: string }>(sql, root)) {
    const entries = JSON.parse(row.entries) as SnapshotEntry[];
    snapshot.set(row.name, new Map(entries.map((entry) => [entry.name, entry])));
  }
  return snapshot;
}

export function snapshotTime(store: Store, root: string): string | undefined {
  return store.get<{ taken_at: string }>("SELECT taken_at FROM snapshots WHERE root = ?", root)?.taken_at;
}

/** Writes only the folders that differ from `previous`. A scan reuses the listing of a folder that has not changed. */
export function saveSnapshot({ store, clock }: Services, root: string, snapshot: Snapshot, previous: Snapshot): void {
  store.transaction(() => {
    const upsert = `INSERT INTO snapshots (root, taken_at) VALUES (?, ?)
      ON CONFLICT DO UPDATE SET taken_at = excluded.taken_at RETURNING id`;
    const { id } = store.get(upsert, root, timestamp(clock)) as { id: number };
    for (const [name, entries] of snapshot) {
      if (entries === previous.get(name)) continue;
      const sql = "INSERT OR REPLACE INTO snapshot_folders (snapshot_id, name, entries) VALUES (?, ?, ?)";
      store.run(sql, id, name, JSON.stringify([...entries.values()]));
    }
    for (const name of previous.keys()) {
      if (!snapshot.has(name)) store.run("DELETE FROM snapshot_folders WHERE snapshot_id = ? AND name = ?", id, name);
    }
  });
}

/** What differs, leaving out whatever either snapshot omits: that a file has become visible does not make it new. */
export function differences(root: string, earlier: Snapshot, later: Snapshot): Change<Kept>[] {
  const changes: Change<Kept>[] = [];
  for (const folder of new Set([...earlier.keys(), ...later.keys()])) {
    const [was, is] = [earlier.get(folder), later.get(folder)];
    if (was === is || isOmitted(earlier, folder) || isOmitted(later, folder)) continue;
    for (const name of new Set([...(was?.keys() ?? []), ...(is?.keys() ?? [])])) {
      const [before, after] = [was?.get(name) ?? null, is?.get(name) ?? null];
      if ((before && "omitted" in before) || (after && "omitted" in after) || sameState(before, after)) continue;
      changes.push({ path: join(root, folder, name), before, after });
    }
  }
  return changes;
}

export function omissions(snapshot: Snapshot): (Omitted & { path: string })[] {
  const found: (Omitted & { path: string })[] = [];
  for (const [folder, entries] of snapshot) {
    for (const entry of entries.values()) {
      if ("omitted" in entry) found.push({ ...entry, path: childOf(folder, entry.name) });
    }
  }
  return found;
}

/** What has changed among the things that either snapshot omits, as far as shows without looking into a folder. */
export function omittedChanges(earlier: Snapshot, later: Snapshot): { path: string; omitted: Omitted["omitted"] }[] {
  const byPath = (snapshot: Snapshot): Map<string, Omitted> =>
    new Map(omissions(snapshot).map((entry) => [entry.path, entry]));
  const [was, is] = [byPath(earlier), byPath(later)];
  return [...new Map([...is, ...was])].flatMap(([path, { omitted }]) => {
    const [before, after] = [was.get(path), is.get(path)];
    const isSame = before && after && before.identity === after.identity && before.changedAt === after.changedAt;
    return isSame ? [] : { path, omitted };
  });
}

/** `path` is from the root, with `/`. */
export function entryAt(snapshot: Snapshot, path: string): SnapshotEntry | undefined {
  const slash = path.lastIndexOf("/");
  return snapshot.get(path.slice(0, Math.max(0, slash)))?.get(path.slice(slash + 1));
}

/** Whether the snapshot omits `path`, or a folder above it. */
export function isOmitted(snapshot: Snapshot, folder: string): boolean {
  if (snapshot.has(folder) || folder === "") return false;
  const entry = entryAt(snapshot, folder);
  return entry ? "omitted" in entry : isOmitted(snapshot, folder.slice(0, Math.max(0, folder.lastIndexOf("/"))));
}
