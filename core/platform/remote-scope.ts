import type { Caller } from "../schema/caller.ts";
import type { Store } from "./store/store.ts";

/** An SQL condition: the project in `column` is one that the caller may see. */
export function projectWithinReach({ remote }: Pick<Caller, "remote">, column = "project"): string {
  if (!remote) return "true";
  return `EXISTS (SELECT 1 FROM gateway_workspaces AS shared
    WHERE ${column} = shared.path OR substr(${column}, 1, length(shared.prefix)) = shared.prefix)`;
}

/** The same as a test, for a canonical folder. */
export function isWithinReach(store: Store, caller: Pick<Caller, "remote">, folder: string): boolean {
  return store.get(`SELECT 1 FROM (SELECT ? AS project) WHERE ${projectWithinReach(caller)}`, folder) !== undefined;
}

/** The same for a row of `sessions`, with all of its roots. It needs `defineReach`. */
export function rootsWithinReach(caller: Caller, table = "sessions"): string {
  if (!caller.remote) return "true";
  return `${projectWithinReach(caller, `${table}.project`)} AND NOT EXISTS (
    SELECT 1 FROM json_each(${table}.additional_directories) AS root
    WHERE NOT ${projectWithinReach(caller, "project_of(root.value)")})`;
}

/** The same for the session whose id is in `column`. */
export function sessionWithinReach(caller: Caller, column = "session_id"): string {
  if (!caller.remote) return "true";
  return `EXISTS (SELECT 1 FROM sessions AS own WHERE own.id = ${column} AND ${rootsWithinReach(caller, "own")})`;
}

/** The same for a row of `approvals`. A pairing belongs to the gateway itself, and to no folder. */
export function approvalWithinReach(caller: Caller): string {
  return `(subject_type = 'device_pairing' OR ${sessionWithinReach(caller, "request ->> 'session_id'")})`;
}
