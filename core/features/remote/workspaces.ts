import { randomUUID } from "node:crypto";
import { join, sep } from "node:path";
import * as z from "zod";
import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { isInside, realLocation } from "../../base/paths.ts";
import { assertFolder, projectOf } from "../../base/project.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { Store } from "../../platform/store/store.ts";
import { appendAudit } from "../../services/audit/log.ts";

/** A folder that remote callers may work in, with all that is below it. */
export const SharedFolder = z.object({ id: z.string(), path: z.string(), created_at: z.string() });
export type SharedFolder = z.infer<typeof SharedFolder>;

export function listWorkspaces(store: Store): SharedFolder[] {
  return store.all("SELECT id, path, created_at FROM gateway_workspaces ORDER BY path");
}

/** Adding a folder again changes nothing. */
export function addWorkspace(context: OperationContext, folder: string): SharedFolder {
  const { store, clock, caller } = context;
  const path = projectOf(folder);
  assertFolder(folder);
  return store.transaction(() => {
    const known = listWorkspaces(store).find((workspace) => workspace.path === path);
    if (known) return known;
    const added = { id: randomUUID(), path, created_at: timestamp(clock) };
    const sql = "INSERT INTO gateway_workspaces (id, path, prefix, created_at) VALUES (?, ?, ?, ?)";
    store.run(sql, added.id, path, join(path, sep), added.created_at);
    appendAudit(context, caller, { event: "workspace.added", subject: path, input: added });
    return added;
  });
}

export function removeWorkspace(context: OperationContext, folder: string): SharedFolder {
  const { store, caller } = context;
  const spellings = [projectOf(folder), projectOf(realLocation(folder))];
  return store.durably(() => {
    const all = listWorkspaces(store);
    const removed = all.find(({ path }) => spellings.includes(path));
    if (!removed) {
      const parent = all.find(({ path }) => spellings.some((spelling) => isInside(path, spelling)));
      const hint = parent ? `It is reached through ${parent.path}.` : "palyra gateway workspaces list shows them.";
      throw new PalyraError("not_found", `${folder} is not one of the gateway's workspaces. ${hint}`);
    }
    store.run("DELETE FROM gateway_workspaces WHERE id = ?", removed.id);
    appendAudit(context, caller, { event: "workspace.removed", subject: removed.path, input: removed });
    return removed;
  });
}
