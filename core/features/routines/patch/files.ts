import type { Store } from "../../../platform/store/store.ts";
import { type Change, type Version, versionOf } from "../../../services/workspace/version.ts";

interface Row {
  path: string;
  before_mode: number | null;
  after_mode: number | null;
  before: Uint8Array | null;
  after: Uint8Array | null;
}

/** Paths here are relative to the workspace, with `/`. */
export function saveFiles(store: Store, executionId: string, files: Change[]): void {
  store.run("DELETE FROM execution_files WHERE execution_id = ?", executionId);
  const sql = `INSERT INTO execution_files (execution_id, path, before_mode, after_mode, before, after)
    VALUES (?, ?, ?, ?, ?, ?)`;
  for (const { path, before, after } of files) {
    const sides = [before?.mode, after?.mode, before?.content, after?.content].map((value) => value ?? null);
    store.run(sql, executionId, path, ...sides);
  }
}

export function loadFiles(store: Store, executionId: string): Change[] {
  const version = (mode: number | null, content: Uint8Array | null): Version | null =>
    mode === null ? null : versionOf(mode, Buffer.from(content ?? []));
  return store
    .all<Row>("SELECT * FROM execution_files WHERE execution_id = ? ORDER BY path", executionId)
    .map((row) => ({
      path: row.path,
      before: version(row.before_mode, row.before),
      after: version(row.after_mode, row.after),
    }));
}
