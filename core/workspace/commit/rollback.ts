import { uptime } from "node:os";
import type { Store } from "../../store/store.ts";
import { someOf } from "../../wording.ts";
import { overlap } from "../boundary.ts";
import { Disk, FILE_TIME_STEP_MS } from "../disk.ts";
import { changesOf, markUndone, type PatchRecord, undoneBy } from "../history/records.ts";
import { kindOf, sameContent, type Version } from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { restore, type Reversal, stateBefore } from "./revert.ts";
import { removeTemporaries, writeChanges } from "./write.ts";

/**
 * Puts back, on the disk alone, each file that still is as the patch left it. It can be repeated, so it may itself be
 * cut short. Returns the names of the files that someone else has changed, which it leaves.
 */
export async function rollBack(store: Store, patch: PatchRecord): Promise<string[]> {
  const recorded = changesOf(store, patch);
  await removeTemporaries(
    patch,
    recorded.map(({ path }) => path),
  );
  const disk = new Disk(patch.root);
  const reversals: Reversal[] = [];
  const changed: string[] = [];
  for (const change of disk.stats(patch.root) ? recorded : []) {
    const { path, before, after } = change;
    const current = disk.read(path);
    // In a swap of a file and a folder there is a moment with neither.
    const isMidSwap = !current && (kindOf(before) === "folder" || kindOf(after) === "folder");
    if (sameContent(current, after) || isMidSwap || (after && isTorn(current, patch))) {
      reversals.push({ path, current, wanted: stateBefore(change, current) });
    } else if (!sameContent(current, before)) changed.push(path);
  }
  const { changes, left } = restore(store, disk, { recorded, reversals, changed });
  await writeChanges(patch, changes);
  return left.map((path) => disk.name(path));
}

export function describeLeft(names: string[]): string {
  return names.length > 0 ? ` Left as found, since it was changed meanwhile: ${someOf(names)}.` : "";
}

/** The patches around `root` that are being written, or that may not have reached the disk before it last stopped. */
export function unsettledPatches({ services }: Workspace, root: string): PatchRecord[] {
  return services.store
    .all<PatchRecord>("SELECT * FROM patches WHERE status = 'writing' OR unflushed ORDER BY seq DESC")
    .filter((patch) => overlap(patch.root, root) && (patch.status === "writing" || precedesRestart(patch)));
}

/** Call it inside a turn: a patch that is `writing` then has nobody writing it. */
export async function settlePatches(workspace: Workspace, root: string): Promise<void> {
  const { store } = workspace.services;
  for (const patch of unsettledPatches(workspace, root)) {
    const wasFinished = patch.status !== "writing";
    if (wasFinished && !lostContent(store, patch)) {
      store.run("UPDATE patches SET unflushed = 0 WHERE seq = ?", patch.seq);
      continue;
    }
    const left = await rollBack(store, patch);
    const cause = wasFinished ? "lost files when the machine stopped" : "was cut short";
    const notice = `A patch (${patch.title}) ${cause}, and has been rolled back.${describeLeft(left)}`;
    store.transaction(() => {
      const sql = "UPDATE patches SET status = 'rolled_back', owner = NULL, unflushed = 0, notice = ? WHERE seq = ?";
      store.run(sql, notice, patch.seq);
      if (wasFinished) markUndone(store, undoneBy(patch), false);
    });
  }
}

function lostContent(store: Store, patch: PatchRecord): boolean {
  const disk = new Disk(patch.root);
  return changesOf(store, patch).some(({ path, after }) => {
    const current = after && isFromPatch(disk.stats(path)?.ctimeMs, patch) ? disk.read(path) : null;
    return isTorn(current, patch) && !sameContent(current, after);
  });
}

/** After a power cut, a file whose name reached the disk before its content did is empty, or all zeros. */
function isTorn(version: Version | null, patch: PatchRecord): boolean {
  if (!version || kindOf(version) !== "file" || !isFromPatch(version.stats?.ctimeMs, patch)) return false;
  return precedesRestart(patch) && version.content.every((byte) => byte === 0);
}

function precedesRestart(patch: PatchRecord): boolean {
  return Date.parse(patch.created_at) < Date.now() - uptime() * 1000;
}

function isFromPatch(changedAt: number | undefined, { created_at, finished_at }: PatchRecord): boolean {
  const [from, to] = [Date.parse(created_at), Date.parse(finished_at ?? created_at)];
  return changedAt !== undefined && changedAt > from - FILE_TIME_STEP_MS && changedAt < to + FILE_TIME_STEP_MS;
}
