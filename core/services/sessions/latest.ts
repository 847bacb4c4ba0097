import { PalyraError } from "../../base/errors.ts";
import { projectOf } from "../../base/project.ts";
import type { Services } from "../../platform/services.ts";
import { type Mode, MODES } from "../../schema/modes.ts";
import { projectSettings } from "../settings/project.ts";
import { getSession } from "./sessions.ts";

/** A run in a channel counts as a script's here: others may write there, and its route sets its mode. */
const IS_NOT_USERS = "(scripted OR session_id IN (SELECT session_id FROM channel_log WHERE session_id IS NOT NULL))";

/**
 * The session to continue in the project at `cwd`: the user's latest chat, or else the latest of any kind.
 * `mode` is set where a script has left it in a looser mode than the user's own.
 */
export function latestSession(services: Services, cwd: string): { id: string; mode?: Mode } {
  const { store } = services;
  const run = store.get<{ session_id: string; mode: Mode; is_not_users: number }>(
    `SELECT session_id, runs.mode, ${IS_NOT_USERS} AS is_not_users FROM runs JOIN sessions ON sessions.id = session_id
     WHERE project = ? AND routine_id IS NULL ORDER BY is_not_users, runs.rowid DESC LIMIT 1`,
    projectOf(cwd),
  );
  if (!run) throw new PalyraError("not_found", `There is no session to continue in ${cwd}. Run palyra to start one.`);
  const { id, mode } = getSession(store, run.session_id);
  const sql = `SELECT ${IS_NOT_USERS} AS is_not_users FROM runs WHERE session_id = ? ORDER BY rowid DESC LIMIT 1`;
  if (!store.get<{ is_not_users: number }>(sql, id)?.is_not_users) return { id };

  const own = run.is_not_users ? projectSettings(services, cwd).settings.approvals.default_mode : run.mode;
  return MODES.indexOf(own) < MODES.indexOf(mode) ? { id, mode: own } : { id };
}
