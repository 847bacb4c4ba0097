import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { type Page, toPage } from "../../../base/page.ts";
import type { Store } from "../../../platform/store/store.ts";
import { toTouchedGit } from "../../../schema/workspace/git-change.ts";
import type { TouchedFile } from "../../../schema/workspace/result.ts";
import { toTouchedFiles } from "../plan/previews.ts";
import { type Change, sameState, type State } from "../version.ts";
import { changesOf, getPatch, gitChangesOf, IS_EMPTY, type PatchRecord, undoneBy } from "./records.ts";

export const PatchSummary = z.object({
  id: z.string(),
  kind: z.enum(["edit", "command", "undo"]),
  title: z.string(),
  status: z.enum(["applied", "undone", "partly_undone", "rolled_back"]),
  file_count: z.number(),
  /** The refs that it moved, such as `refs/heads/main`. */
  refs: z.array(z.string()),
  session_id: z.string().nullable(),
  run_id: z.string().nullable(),
  created_at: z.string(),
});
export type PatchSummary = z.infer<typeof PatchSummary>;

const HAPPENED = "status IN ('applied', 'undone')";

export function listPatches(store: Store, root: string, limit: number, after?: string): Page<PatchSummary> {
  const from = after === undefined ? Number.MAX_SAFE_INTEGER : getPatch(store, after)?.seq;
  if (from === undefined) throw new PalyraError("invalid", `"${after}" is not a cursor from a patch list.`);
  const sql = `SELECT * FROM patches WHERE root = ? AND seq < ? AND status <> 'writing' AND NOT ${IS_EMPTY}
    ORDER BY seq DESC LIMIT ?`;
  const summaries = store.all<PatchRecord>(sql, root, from, limit + 1).map((patch) =>
    PatchSummary.parse({
      ...patch,
      status: statusOf(patch),
      file_count: filesChangedBy(store, [patch]).length,
      refs: refsMovedBy(store, patch),
    }),
  );
  return toPage(summaries, limit, ({ id }) => id);
}

function refsMovedBy(store: Store, patch: PatchRecord): string[] {
  return [...new Set(toTouchedGit(gitChangesOf(store, patch)).refs_touched.map(({ ref }) => ref))];
}

export function statusOf({ status, partly_undone }: PatchRecord): PatchRecord["status"] | "partly_undone" {
  return status === "undone" && partly_undone ? "partly_undone" : status;
}

export function areUndone(patches: PatchRecord[]): boolean {
  return patches.length > 0 && patches.every((patch) => statusOf(patch) === "undone");
}

/** Whether an undo may still find something of it to take back. */
export function isInEffect(patch: PatchRecord): boolean {
  return statusOf(patch) === "applied" || statusOf(patch) === "partly_undone";
}

/** By the id of each of `patches`, its paths and its names in git that an undo has taken back, unless that undo is among them too. */
export function undoneParts(store: Store, patches: PatchRecord[]): Map<string, Set<string>> {
  const sql = `WITH parts AS (
      SELECT patch_seq, path FROM patch_files WHERE NOT is_partial UNION ALL SELECT patch_seq, name FROM patch_git_changes)
    SELECT undone.value AS id, parts.path FROM patches JOIN json_each(undoes) AS undone JOIN parts ON patch_seq = seq
    WHERE patches.root = ?1 AND kind = 'undo' AND status = 'applied'
    AND undone.value IN (SELECT value FROM json_each(?2)) AND patches.id NOT IN (SELECT value FROM json_each(?2))`;
  const ids = JSON.stringify(patches.map(({ id }) => id));
  const files = new Map<string, Set<string>>();
  for (const { id, path } of store.all<{ id: string; path: string }>(sql, patches[0]?.root ?? "", ids)) {
    files.set(id, (files.get(id) ?? new Set<string>()).add(path));
  }
  return files;
}

/** What an undo takes next. It passes over undos, so that repeating it goes further back. */
export function lastUndoable(
  store: Store,
  root: string,
  sessionId?: string,
  beforeSeq = Number.MAX_SAFE_INTEGER,
): PatchRecord | undefined {
  const sql = `SELECT * FROM patches WHERE root = ? AND session_id IS coalesce(?, session_id) AND seq < ?
    AND status = 'applied' AND kind <> 'undo' ORDER BY seq DESC LIMIT 1`;
  return store.get<PatchRecord>(sql, root, sessionId ?? null, beforeSeq);
}

/** The same for a user in `folder`. A landing from a subfolder has the top of the checkout as its root. */
export function lastUndoableFrom(store: Store, folder: string): PatchRecord | undefined {
  const sql = `SELECT * FROM patches WHERE (root = ?1 OR asked_in = ?1) AND status = 'applied' AND kind <> 'undo'
    ORDER BY seq DESC LIMIT 1`;
  return store.get<PatchRecord>(sql, folder);
}

/** The session's last undo that is still in force. */
export function lastRedoable(store: Store, root: string, sessionId: string): PatchRecord | undefined {
  const sql = `SELECT * FROM patches WHERE root = ? AND session_id = ? AND status = 'applied' AND kind = 'undo'
    ORDER BY seq DESC`;
  const isRedo = (patch: PatchRecord): boolean => undoneBy(patch).every((id) => getPatch(store, id)?.kind === "undo");
  return store.all<PatchRecord>(sql, root, sessionId).find((patch) => !isRedo(patch));
}

/** The latest first. */
export function patchesOfRuns(store: Store, runIds: string[]): PatchRecord[] {
  const sql = `SELECT * FROM patches WHERE run_id IN (SELECT value FROM json_each(?)) AND ${HAPPENED} ORDER BY seq DESC`;
  return store.all<PatchRecord>(sql, JSON.stringify(runIds));
}

/** The patch that a call has made, unless that was rolled back. Only one that was applied whole has a `result`. */
export function patchOfCall(
  store: Store,
  runId: string | null,
  callId: string,
  root?: string,
): { result: string | null } | undefined {
  const sql = `SELECT iif(status = 'writing', NULL, call_result) AS result FROM patches
    WHERE run_id IS ? AND call_id = ? AND root = coalesce(?, root) AND status <> 'rolled_back'`;
  return store.get(sql, runId, callId, root ?? null);
}

/** The latest first. */
export function patchesOfSession(store: Store, root: string, sessionId: string): PatchRecord[] {
  const sql = `SELECT * FROM patches WHERE root = ? AND session_id = ? AND ${HAPPENED} ORDER BY seq DESC`;
  return store.all<PatchRecord>(sql, root, sessionId);
}

/** The undos and redos, from wherever they came, of what these runs did. The earliest first. */
export function undosOfRuns(store: Store, root: string, runIds: Set<string | null>): PatchRecord[] {
  const concerns = (patch: PatchRecord | undefined): boolean =>
    patch?.kind === "undo"
      ? undoneBy(patch).some((id) => concerns(getPatch(store, id)))
      : Boolean(patch?.run_id && runIds.has(patch.run_id));
  // Every prompt asks this, and the `+` keeps it prepared: see sessions/journal.ts.
  const sql = `SELECT * FROM patches WHERE root = +? AND kind = 'undo' AND ${HAPPENED} ORDER BY seq`;
  return store.all<PatchRecord>(sql, root).filter(concerns);
}

/** The net effect of `patches`, given the latest first. */
export function filesChangedBy(store: Store, patches: PatchRecord[]): TouchedFile[] {
  const net = new Map<string, Change<State>>();
  for (const change of patches.flatMap((patch) => changesOf(store, patch))) {
    const later = net.get(change.path) ?? change;
    net.set(change.path, { ...later, before: change.before, movedFrom: change.movedFrom ?? later.movedFrom });
  }
  const changes = [...net.values()].filter(({ before, after }) => !sameState(before, after));
  changes.sort((a, b) => (a.path < b.path ? -1 : 1));
  return toTouchedFiles(patches[0]?.root ?? "", changes);
}
