import { randomUUID } from "node:crypto";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { type Page, toPage } from "../../base/page.ts";
import { originalOf } from "../../base/project-folders.ts";
import type { CallerContext, OperationContext } from "../../platform/operation.ts";
import { rootsWithinReach } from "../../platform/remote-scope.ts";
import type { Services } from "../../platform/services.ts";
import { resolveId, type SqlValue, type Store } from "../../platform/store/store.ts";
import { Mode, modeInForce } from "../../schema/modes.ts";
import { ClientPrompt, Session } from "../../schema/records/session.ts";
import type { Effort } from "../../schema/settings/providers.ts";
import { appendAudit } from "../audit/log.ts";

type Row = Omit<Session, "additional_directories"> & { additional_directories: string };

const SELECT = `SELECT id, cwd, additional_directories, key, label, coalesce(label, title) AS title, mode, model,
  reasoning_effort, routine_id, created_at, updated_at FROM sessions`;

/** Editors open a session with every new panel. One that was never used drops out of lists after this long. */
const UNUSED_LISTED_MS = 60 * 60 * 1000;

export function createSession(services: Services, fields: { cwd: string; mode: Mode; key?: string }): Session {
  const id = randomUUID();
  const now = timestamp(services.clock);
  const sql = "INSERT INTO sessions (id, project, cwd, key, mode, created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?, ?)";
  services.store.run(
    sql,
    id,
    originalOf(fields.cwd),
    fields.cwd,
    fields.key ?? null,
    fields.mode,
    now,
    timeOfUse(services),
  );
  return getSession(services.store, id);
}

/** Its folder is a clone, but it counts as part of the routine's `project`. */
export function createRoutineSession(
  services: Services,
  fields: { cwd: string; mode: Mode; project: string; routineId: string },
): string {
  const { id } = createSession(services, fields);
  services.store.run(
    "UPDATE sessions SET project = ?, routine_id = ? WHERE id = ?",
    fields.project,
    fields.routineId,
    id,
  );
  return id;
}

export function projectOfSession(store: Store, id: string): string {
  const { cwd, routine_id } = getSession(store, id);
  if (routine_id === null) return originalOf(cwd);
  return (store.get("SELECT project FROM sessions WHERE id = ?", id) as { project: string }).project;
}

/** Outside its routine's terms, a run there would have every tool and no cap, in a folder that is soon pruned. */
export function assertNoRoutines({ routine_id }: Session): void {
  if (routine_id === null) return;
  throw new PalyraError("precondition", "This session is a routine's. To go on from it, use palyra routines continue.");
}

export function sessionById(store: Store, id: string | null): Session | undefined {
  return select(store, "id = ?", id)[0];
}

export function getSession(store: Store, id: string): Session {
  const session = sessionById(store, id);
  if (!session) throw new PalyraError("not_found", `There is no session "${id}".`);
  return session;
}

/** A session as a person names it: by key or label in the project at `cwd`, or by the start of its id. */
export function findSession(store: Store, name: string, cwd?: string): Session {
  const named = cwd ? (sessionByKey(store, cwd, name) ?? sessionByLabel(store, cwd, name)) : undefined;
  return named ?? getSession(store, resolveId(store, "sessions", "session", name));
}

export function sessionByKey(store: Store, cwd: string, key: string): Session | undefined {
  return select(store, "key = ? AND project = ?", key, originalOf(cwd))[0];
}

export function sessionByLabel(store: Store, cwd: string, label: string): Session | undefined {
  const where = "project = ? AND label = ? COLLATE NOCASE ORDER BY updated_at DESC LIMIT 1";
  return select(store, where, originalOf(cwd), label)[0];
}

export function listSessions(
  { store, clock, caller }: OperationContext,
  { cwd, limit, after }: { cwd?: string; limit: number; after?: string },
): Page<Session> {
  const [updatedAt = "9", id = ""] = after?.split("_") ?? [];
  if (after !== undefined && !id) throw new PalyraError("invalid", `"${after}" is not a cursor from a session list.`);
  const where = `${cwd ? "project = ? AND" : ""} (updated_at, id) < (?, ?) AND ${rootsWithinReach(caller)}
    AND routine_id IS NULL AND (coalesce(title, label, key) IS NOT NULL OR created_at > ?) ORDER BY updated_at DESC, id DESC LIMIT ?`;
  const unusedSince = new Date(clock.now() - UNUSED_LISTED_MS).toISOString();
  const rows = select(store, where, ...(cwd ? [originalOf(cwd)] : []), updatedAt, id, unusedSince, limit + 1);
  return toPage(rows, limit, (session) => `${session.updated_at}_${session.id}`);
}

export function labelSession(store: Store, id: string, label: string): void {
  store.run("UPDATE sessions SET label = ? WHERE id = ?", label, id);
}

export function setSessionMode(store: Store, id: string, mode: Mode): void {
  store.run("UPDATE sessions SET mode = ? WHERE id = ?", mode, id);
}

export function setSessionModel(store: Store, id: string, model: string): void {
  store.run("UPDATE sessions SET model = ? WHERE id = ?", model, id);
}

export function setSessionEffort(store: Store, id: string, effort: Effort): void {
  store.run("UPDATE sessions SET reasoning_effort = ? WHERE id = ?", effort, id);
}

export function setAdditionalDirectories(store: Store, id: string, folders: string[]): void {
  store.run("UPDATE sessions SET additional_directories = ? WHERE id = ?", JSON.stringify(folders), id);
}

export function setClientPrompt(store: Store, id: string, prompt: ClientPrompt): void {
  store.run("UPDATE sessions SET client_prompt = ? WHERE id = ?", JSON.stringify(prompt), id);
}

export function clientPromptOf(store: Store, id: string): ClientPrompt | undefined {
  const row = store.get<{ json: string | null }>("SELECT client_prompt AS json FROM sessions WHERE id = ?", id);
  return row?.json ? (JSON.parse(row.json) as ClientPrompt) : undefined;
}

export function moveSession(store: Store, id: string, cwd: string): void {
  store.run("UPDATE OR IGNORE sessions SET cwd = ?, project = ? WHERE id = ?", cwd, originalOf(cwd), id);
}

/** Marks the session as just used. It keeps the first `title` that it is given. */
export function touchSession(services: Services, id: string, title: string): void {
  const sql = "UPDATE sessions SET updated_at = ?, title = coalesce(title, ?) WHERE id = ?";
  services.store.run(sql, timeOfUse(services), title, id);
}

function select(store: Store, where: string, ...values: SqlValue[]): Session[] {
  const rows = store.all<Row>(`${SELECT} WHERE ${where}`, ...values);
  return rows.map((row) => ({ ...row, additional_directories: JSON.parse(row.additional_directories) as string[] }));
}

/**
 * The `updated_at` of a session that is used now. It sorts after all others, also when the clock has been set back.
 * Events and runs keep the times that they were given.
 */
function timeOfUse({ store, clock }: Services): string {
  const now = clock.now();
  const at = (time: number): string => new Date(time).toISOString();
  const sql = "SELECT id, updated_at FROM sessions WHERE updated_at > ? ORDER BY updated_at DESC, id DESC";
  const ahead = store.all<{ id: string; updated_at: string }>(sql, at(now));
  if (!ahead[0]) return at(now);

  // A clock that is from before the first session is the one at fault, so the others' dates stay.
  const hasBegun = store.get(
    "SELECT 1 FROM sessions WHERE created_at <= ? AND rowid = (SELECT min(rowid) FROM sessions)",
    at(now),
  );
  if (!hasBegun) return at(Date.parse(ahead[0].updated_at) + 1);
  store.transaction(() => {
    for (const [place, { id }] of ahead.entries()) {
      store.run("UPDATE sessions SET updated_at = ? WHERE id = ?", at(now - place - 1), id);
    }
  });
  return at(now);
}

export function assertOffered(services: Services, mode: Mode): void {
  if (mode !== "full-access" || modeInForce(mode, services.settings().approvals) === mode) return;
  const wayOut = `To offer it, set enable_full_access = true under [approvals] in ${services.paths.configFile}.`;
  throw new PalyraError("denied", `The mode full-access is switched off. ${wayOut}`);
}

/** It applies from the session's next decision on, also in a run that another process owns. */
export function switchMode(context: CallerContext, sessionId: string, mode: Mode): void {
  const { store, env, caller } = context;
  assertOffered(context, mode);
  store.transaction(() => {
    if (getSession(store, sessionId).mode === mode) return;
    refuseInAgentShell(env, "change a session's mode");
    setSessionMode(store, sessionId, mode);
    appendAudit(context, caller, { event: "mode.set", subject: mode, input: { mode }, session_id: sessionId });
  });
}
