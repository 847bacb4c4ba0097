import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { type Page, toPage } from "../../base/page.ts";
import { projectOf } from "../../base/project.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { projectWithinReach } from "../../platform/remote-scope.ts";
import type { Services } from "../../platform/services.ts";
import type { SqlValue, Store } from "../../platform/store/store.ts";
import { DEFAULTS, type Definition, DEFINITION_VERSION, type Routine, upgradeAllow } from "./routine.ts";

interface Row extends Pick<Routine, "id" | "owner" | "paused_reason" | "created_at" | "updated_at"> {
  seq: number;
  project: string;
  definition: string;
  enabled: number;
}

export interface RoutineName {
  /** A name, an id, or the start of one. */
  id: string;
  /** Of routines with the same name, the one for this folder is meant. */
  cwd?: string;
}

/** A deleted one too. */
export function getRoutine(store: Store, id: string): Routine {
  return decode(store.get("SELECT * FROM routines WHERE id = ?", id) as Row);
}

/** By its whole id, unless it is deleted. */
export function liveRoutine(store: Store, id: string): Routine | undefined {
  const row = store.get<Row>("SELECT * FROM routines WHERE id = ? AND deleted_at IS NULL", id);
  return row && decode(row);
}

export function isIdTaken(store: Store, id: string): boolean {
  return store.get("SELECT 1 FROM routines WHERE id = ?", id) !== undefined;
}

export function routineNamed(store: Store, workspace: string, name: string): Routine | undefined {
  return select(store, "name = ? AND project = ?", name, projectOf(workspace)).map(decode)[0];
}

export function lookUpRoutine({ store, caller }: OperationContext, { id, cwd }: RoutineName): Routine | undefined {
  const typed = id.trim().normalize();
  const here = cwd === undefined ? null : projectOf(cwd);
  const readings: [string, ...SqlValue[]][] = [
    ["id = ?", typed],
    ["name = ? AND project = ?", typed, here],
    ["name = ?", typed],
    ["id > ? AND id < ?", typed, typed && `${typed}\u{10ffff}`],
  ];
  for (const [where, ...values] of readings) {
    const [first, second] = select(store, `${where} AND ${projectWithinReach(caller)} LIMIT 2`, ...values);
    if (second) throw new PalyraError("invalid", `"${id}" could be more than one routine. Give its id.`);
    if (first) return decode(first);
  }
  return undefined;
}

export function findRoutine(context: OperationContext, name: RoutineName): Routine {
  const routine = lookUpRoutine(context, name);
  if (routine) return routine;
  throw new PalyraError("not_found", `There is no routine "${name.id}". "palyra routines list" shows them.`);
}

export function listRoutines(
  { store, caller }: OperationContext,
  query: { workspace?: string; scheduled?: boolean; limit: number; after?: number },
): Page<Routine> {
  const types = "SELECT value ->> 'type' AS type FROM json_each(definition, '$.triggers')";
  const isScheduled = `(SELECT min(type = 'cron') FROM (${types}))`;
  const where = `seq > ? AND coalesce(project = ?, true) AND ${query.scheduled ? isScheduled : "true"}
    AND ${projectWithinReach(caller)} ORDER BY seq LIMIT ?`;
  const project = query.workspace === undefined ? null : projectOf(query.workspace);
  const rows = select(store, where, query.after ?? 0, project, query.limit + 1);
  const { items, next } = toPage(rows, query.limit, ({ seq }) => String(seq));
  return { items: items.map(decode), next };
}

export function allRoutines(context: OperationContext, workspace?: string): Routine[] {
  return listRoutines(context, { workspace, limit: Number.MAX_SAFE_INTEGER - 1 }).items;
}

export function writeRoutine({ store, clock }: Services, id: string, whole: Definition, owner: string): void {
  const { enabled, ...definition } = whole;
  const sql = `INSERT INTO routines (id, project, name, definition, enabled, owner, created_at, updated_at)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7) ON CONFLICT (id) DO UPDATE SET
      project = ?2, name = ?3, definition = ?4, enabled = ?5, owner = ?6, updated_at = ?7,
      failures_in_a_row = 0, paused_reason = iif(?5, NULL, paused_reason)`;
  const { workspace, name } = definition;
  const stored = JSON.stringify({ ...definition, version: DEFINITION_VERSION });
  store.run(sql, id, projectOf(workspace), name, stored, Number(enabled), owner, timestamp(clock));
}

/** A task's title need not be unique, so its id takes the place of a name. */
export function writeTask(services: Services, id: string, definition: Definition, owner: string): void {
  writeRoutine(services, id, { ...definition, name: id }, owner);
  const sql = "UPDATE routines SET is_task = true, definition = json_set(definition, '$.name', ?) WHERE id = ?";
  services.store.run(sql, definition.name, id);
}

function select(store: Store, where: string, ...values: SqlValue[]): Row[] {
  return store.all<Row>(`SELECT * FROM routines WHERE deleted_at IS NULL AND NOT is_task AND ${where}`, ...values);
}

function decode({ id, definition, enabled, owner, paused_reason, created_at, updated_at }: Row): Routine {
  const { version = 1, ...stored } = JSON.parse(definition) as Definition & { version?: number };
  const { name, instructions, concurrency } = stored;
  // Version 0.1.0 had one policy, and stored its default like a choice. Only another value shows what the user wanted.
  const defaults = concurrency === "forbid" ? DEFAULTS : { ...DEFAULTS, event_concurrency: concurrency };
  const rest = { ...defaults, ...stored, enabled: enabled === 1, owner, paused_reason, created_at, updated_at };
  return Object.assign({ id, name, instructions }, rest, { allow: upgradeAllow(rest.allow, version) });
}
