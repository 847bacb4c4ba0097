import { resolve } from "node:path";
import { PalyraError, unlessItFails } from "../../base/errors.ts";
import { realLocation } from "../../base/paths.ts";
import { projectOf } from "../../base/project.ts";
import type { Reachable, RemoteScope } from "../../platform/operation.ts";
import { isWithinReach } from "../../platform/remote-scope.ts";
import { resolveId, type Store } from "../../platform/store/store.ts";
import { getApproval } from "../inbox/inbox.ts";
import { findRun } from "./runs/records.ts";
import { findSession, getSession, projectOfSession } from "./sessions.ts";

type Input = Record<string, unknown>;

/** A session's additional directories are stored as they were typed, so SQL must be told where each leads. */
export function defineReach(store: Store): void {
  store.define("project_of", (root) => {
    // A root that cannot be followed hides its own session, and must not fail the whole list.
    return unlessItFails(() => projectOf(realLocation(String(root)))) ?? null;
  });
}

/** Refuses a remote caller's input if it names anything outside the gateway's workspaces. */
export function assertWithinReach(store: Store, reach: RemoteScope<Input>, input: Input): void {
  const cwd = typeof input.cwd === "string" ? input.cwd : undefined;
  const named = Object.entries(reach).flatMap(([field, kind]) => [input[field]].flat().map((name) => ({ kind, name })));
  for (const { kind, name } of named) {
    if (kind === undefined || typeof name !== "string") continue;
    if (kind === "folder") assertShared(store, name);
    else if (!sessionsNamed(store, kind, name, cwd).every((id) => isSessionShared(store, id))) {
      // In the words for one that does not exist, so that the answer tells nothing.
      throw new PalyraError("not_found", `There is no ${kind} "${name}".`);
    }
  }
}

function assertShared(store: Store, cwd: string): void {
  // After a link, `..` leads the system to one folder and `resolve` to another.
  const readings = [projectOf(cwd), resolve(cwd)];
  if (readings.every((path) => isShared(store, path))) return;
  const wayOut = "On the gateway's machine, add it with palyra gateway workspaces add.";
  throw new PalyraError("denied", `${cwd} is not among the gateway's workspaces. ${wayOut}`);
}

function sessionsNamed(store: Store, kind: Exclude<Reachable, "folder">, name: string, cwd?: string): string[] {
  if (kind === "run") return [findRun(store, name).session_id];
  if (kind === "approval") {
    const { subject_type, session_id } = getApproval(store, resolveId(store, "approvals", "approval", name));
    return subject_type === "device_pairing" ? [] : [session_id];
  }
  // A key may be spelled like another session's id, and some operations read only ids.
  const exact = store.all<{ id: string }>("SELECT id FROM sessions WHERE id = ?", name);
  return [findSession(store, name, cwd), ...exact].map(({ id }) => id);
}

/** By where its folder leads now: that may be a link, which has changed since the session was opened. */
function isSessionShared(store: Store, id: string): boolean {
  const { cwd, additional_directories, routine_id } = getSession(store, id);
  return [routine_id === null ? cwd : projectOfSession(store, id), ...additional_directories].every((root) =>
    isShared(store, root),
  );
}

function isShared(store: Store, path: string): boolean {
  return isWithinReach(store, { remote: true }, projectOf(realLocation(path)));
}
