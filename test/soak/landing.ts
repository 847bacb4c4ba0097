import { cpSync, existsSync, rmSync } from "node:fs";
import { migrations } from "../../core/app/migrations.ts";
import { openDatabase, resultCode, SQLITE_BUSY } from "../../core/platform/store/sqlite.ts";
import { Store } from "../../core/platform/store/store.ts";

export const PHASES = ["stream", "tool", "together", "approval", "patch", "compaction", "migration"];

const OPEN_CALLS = `SELECT count(*) AS open FROM (
  SELECT 1 FROM events WHERE type IN ('tool.started', 'tool.finished')
  GROUP BY data ->> 'call_id' HAVING min(type) = 'tool.started')`;

/**
 * Where a kill landed, by what it left in the store and by the calls that `ran`. It reads a copy of the store, so that
 * the recovery is left to Palyra.
 */
export function phaseOf(stateRoot, ran) {
  const copy = `${stateRoot}-copy`;
  for (const name of ["palyra.db", "palyra.db-wal"]) {
    if (existsSync(`${stateRoot}/${name}`)) cpSync(`${stateRoot}/${name}`, `${copy}/${name}`);
  }
  const store = new Store(copy);
  try {
    if (!store.get("SELECT 1 FROM runs WHERE status = 'running'")) return "outside a run";
    if (store.get("SELECT 1 FROM patches WHERE status = 'writing'")) return "patch";
    if (store.get(OPEN_CALLS).open > 1) return "together";
    const { type, call } = store.get("SELECT type, data ->> 'call_id' AS call FROM events ORDER BY seq DESC");
    if (type === "tool.started") return ran.includes(call) ? "tool" : "between steps";
    if (type === "approval.requested") return "approval";
    if (type === "compaction.started") return "compaction";
    return store.get("SELECT 1 FROM stream_deltas") ? "stream" : "between steps";
  } finally {
    store.close();
    rmSync(copy, { recursive: true });
  }
}

/** A migration that is cut short leaves no trace. So ask while its process is stopped: does it hold the write lock? */
export function isMigrating(stateRoot) {
  const database = openDatabase(`${stateRoot}/palyra.db`);
  let isOld = false;
  try {
    const hasFormat = valueOf(database, "SELECT 1 FROM sqlite_schema WHERE name = 'format'");
    isOld = !hasFormat || valueOf(database, "SELECT version FROM format") < migrations.length;
    database.exec("BEGIN IMMEDIATE; ROLLBACK");
    return false;
  } catch (error) {
    if (resultCode(error) === undefined) throw error;
    return isOld && resultCode(error) === SQLITE_BUSY;
  } finally {
    database.close();
  }
}

/** With the fallback driver, a prepared statement would keep the store open, and so take part in its recovery. */
function valueOf(database, query) {
  let value;
  database.function("note", (found) => (value = found));
  database.exec(`SELECT note((${query}))`);
  return value;
}
