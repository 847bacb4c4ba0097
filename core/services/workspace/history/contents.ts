import { deflateRawSync, inflateRawSync } from "node:zlib";
import { PalyraError } from "../../../base/errors.ts";
import type { Store } from "../../../platform/store/store.ts";
import { EMPTY_SHA256, isVersion, NO_CONTENT, type State, type Version } from "../version.ts";

/** Below this, starting the compressor costs more than it saves. */
const DEFLATE_FROM_BYTES = 1024;

/** Stores each content once, under its hash. Being rows, a thousand files become durable with one fsync. */
export function saveContents(store: Store, versions: Version[]): void {
  const sql = "INSERT INTO contents (sha256, deflated, data) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
  store.transaction(() => {
    for (const { sha256, content } of versions) {
      if (content.length === 0) continue;
      if (content.length < DEFLATE_FROM_BYTES) store.run(sql, sha256, 0, content);
      else if (!hasContent(store, sha256)) store.run(sql, sha256, 1, deflateRawSync(content, { level: 1 }));
    }
  });
}

export function loadVersion(store: Store, state: State): Version {
  const version = findVersion(store, state);
  if (!version) throw new PalyraError("not_found", `The content ${state.sha256} has expired from ${store.file}.`);
  return version;
}

export function findVersion(store: Store, state: State): Version | undefined {
  const { mode, sha256 } = state;
  if (isVersion(state)) return { mode, sha256, content: state.content };
  if (sha256 === "" || sha256 === EMPTY_SHA256) return { mode, sha256, content: NO_CONTENT };
  const sql = "SELECT deflated, data FROM contents WHERE sha256 = ?";
  const row = store.get<{ deflated: number; data: Uint8Array }>(sql, sha256);
  return row && { mode, sha256, content: row.deflated ? inflateRawSync(row.data) : Buffer.from(row.data) };
}

function hasContent(store: Store, sha256: string): boolean {
  return store.get("SELECT 1 FROM contents WHERE sha256 = ?", sha256) !== undefined;
}
