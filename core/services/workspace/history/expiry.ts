import { DAY_MS, timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";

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
