import { deflateRawSync, inflateRawSync } from "node:zlib";
import { DAY_MS, timestamp } from "../../../base/clock.ts";
import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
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

const DELETE_UNUSED_CONTENTS = `DELETE FROM contents WHERE sha256 IN (
  SELECT sha256 FROM contents
  EXCEPT SELECT before_sha256 FROM patch_files
  EXCEPT SELECT after_sha256 FROM patch_files
  EXCEPT SELECT value FROM open_checkpoints, json_each(evidence, '$.gitState')
  EXCEPT SELECT value ->> 'sha256' FROM snapshot_folders, json_each(entries))`;

/** At most once a day, drops the patches and snapshots that are past `keep_days`, and the contents that only they held. */
export function expireIfDue(services: Services): void {
  const { store, clock, owners } = services;
  const now = clock.now();
  const last = store.get<{ at: string }>("SELECT at FROM expiries");
  const dueAt = last ? Date.parse(last.at) + DAY_MS : now;
  if (now < dueAt && now >= dueAt - DAY_MS) return;
  store.transaction(() => {
    // A checkpoint that is under way holds contents that no row names yet.
    const open = store.all<{ owner: string }>("SELECT owner FROM open_checkpoints WHERE owner IS NOT NULL");
    if (open.some(({ owner }) => owners.isAlive(owner))) return;
    // Ages count up to when this was due, so that a clock which has jumped ahead does not take all of the history.
    const limit = new Date(Math.min(now, dueAt) - services.settings().checkpoints.keep_days * DAY_MS).toISOString();
    store.run("DELETE FROM patches WHERE created_at < ? AND status <> 'writing'", limit);
    store.run("DELETE FROM snapshots WHERE taken_at < ?", limit);
    store.run("DELETE FROM open_checkpoints WHERE root NOT IN (SELECT root FROM snapshots)");
    store.run(DELETE_UNUSED_CONTENTS);
    store.run("DELETE FROM expiries");
    store.run("INSERT INTO expiries (at) VALUES (?)", timestamp(clock));
  });
}
