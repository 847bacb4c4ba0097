import type { Stats } from "node:fs";
import type { Store } from "../../../platform/store/store.ts";
import type { PatchRecord } from "../history/records.ts";

interface Entry {
  /** Of the file that the patch puts at the path. */
  identity: string | null;
  /** 1 from just before the patch removes what was at the path. */
  removed: number;
}

/**
 * What an unfinished patch has itself done to the disk. Content cannot show that, since the user may have applied the
 * same patch after a crash.
 */
export class WriteLog {
  readonly #store: Store;
  readonly #seq: number;
  readonly #entries: Map<string, Entry>;

  constructor(store: Store, { seq }: PatchRecord) {
    this.#store = store;
    this.#seq = seq;
    const rows = store.all<Entry & { path: string }>("SELECT * FROM patch_writes WHERE patch_seq = ?", seq);
    this.#entries = new Map(rows.map(({ path, ...entry }) => [path, entry]));
  }

  /** Call it before the first file is replaced or removed, with the temporary file of each path that has one. */
  noteStaged(paths: string[], temporaries: Map<string, Stats | null>): void {
    const save = (): void => {
      for (const path of paths) this.noteWritten(path, temporaries.get(path) ?? null);
    };
    // A single change cannot be half done, so it needs no fsync.
    if (paths.length > 1) this.#store.durably(save);
    else save();
  }

  noteWritten(path: string, stats: Stats | null): void {
    this.#save(path, { identity: stats && identityOf(stats), removed: 0 });
  }

  noteRemoval(path: string): void {
    this.#save(path, { identity: this.#entries.get(path)?.identity ?? null, removed: 1 });
  }

  /** Whether the patch had got past writing its temporary files. */
  hasReached(path: string): boolean {
    return this.#entries.has(path);
  }

  wrote(path: string, stats: Stats): boolean {
    return this.#entries.get(path)?.identity === identityOf(stats);
  }

  removed(path: string): boolean {
    return this.#entries.get(path)?.removed === 1;
  }

  clear(): void {
    this.#store.run("DELETE FROM patch_writes WHERE patch_seq = ?", this.#seq);
  }

  /** In memory first, so that this process can still roll back if the store's disk is full. */
  #save(path: string, entry: Entry): void {
    this.#entries.set(path, entry);
    const sql = "INSERT OR REPLACE INTO patch_writes (patch_seq, path, identity, removed) VALUES (?, ?, ?, ?)";
    this.#store.run(sql, this.#seq, path, entry.identity, entry.removed);
  }
}

/** What a rename keeps and any other write changes. A rename changes `ctime`, and on Windows the birth time too. */
function identityOf({ ino, mtimeMs }: Stats): string {
  return `${ino} ${mtimeMs}`;
}
