import { renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { nameIn, overlap } from "../../../base/paths.ts";
import { someOf } from "../../../base/text.ts";
import { retryIfBusy } from "../../../base/whole-files.ts";
import { whileWriting } from "../../../base/writes-in-progress.ts";
import type { Store } from "../../../platform/store/store.ts";
import { type GitChange, gitNames } from "../../../schema/workspace/git-change.ts";
import { Disk } from "../disk.ts";
import {
  changesOf,
  finishPatch,
  gitChangesOf,
  markPartlyUndone,
  markUndone,
  type PatchRecord,
  saveGitChanges,
  undoneBy,
} from "../history/records.ts";
import { kindOf, sameContent, sameState } from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { announceApplied } from "./announce.ts";
import { restore, stateBefore } from "./revert.ts";
import { allowForUser, type Finding, lostContent, precedesRestart, type Standing, survey } from "./survey.ts";
import { removeTemporaries, temporariesOf, writeChanges } from "./write.ts";
import { GitWriter } from "./write-git.ts";
import { WriteLog } from "./write-log.ts";

const LEFT_AS_FOUND = "Left as found, since it was changed meanwhile";

/**
 * Puts back, on the disk alone, each file that is the patch's own. It can be repeated, so it may itself be cut short.
 * Returns sentences, each after a space, that name what it has left.
 */
export async function rollBack(store: Store, patch: PatchRecord, log: WriteLog, findings: Finding[]): Promise<string> {
  const recorded = findings.map(({ change }) => change);
  const reversals = findings
    .filter(({ standing }) => standing === "own" || standing === "broken")
    .map(({ change, current }) => ({ path: change.path, current, wanted: stateBefore(change, current) }));
  const doubtful = new Set(filesThatAre("doubtful", findings));
  const restoration = { recorded, reversals, changed: [...filesThatAre("changed", findings), ...doubtful] };

  const { left } = restore(store, new Disk(patch.root), restoration);
  const rescued = rescueMoves(patch, log, findings, new Set(left));
  await removeTemporaries(patch, recorded);
  // Worked out again, since a folder that held only temporary files can now go.
  await writeChanges(patch, restore(store, new Disk(patch.root), restoration).changes);

  const changed = left.filter((path) => !doubtful.has(path));
  return [
    listing(patch, LEFT_AS_FOUND, changed),
    listing(patch, "Left with the patch's change, which someone else has committed or may have made", [...doubtful]),
    listing(patch, "Kept, as the only copy of a file that was being moved", rescued),
  ].join("");
}

function listing({ root }: PatchRecord, heading: string, paths: string[]): string {
  return paths.length > 0 ? ` ${heading}: ${someOf(paths.map((path) => nameIn(root, path)))}.` : "";
}

/** A folder is only a place for files, so it is neither named nor taken for a sign of how far the patch got. */
function filesThatAre(wanted: Standing, findings: Finding[]): string[] {
  const isFile = ({ change: { before, after } }: Finding): boolean =>
    [before, after].some((side) => side && kindOf(side) !== "folder");
  return findings.filter((finding) => finding.standing === wanted && isFile(finding)).map(({ change }) => change.path);
}

/**
 * A file that was moved away from a path in `left` cannot go back. If it had not reached its new path, its only copy is a
 * temporary file. This gives each of those a lasting name, and returns the names.
 */
function rescueMoves(patch: PatchRecord, log: WriteLog, findings: Finding[], left: Set<string>): string[] {
  const recorded = findings.map(({ change }) => change);
  const isVacated = ({ change: { path, after }, current }: Finding): boolean =>
    left.has(path) && (!current || (after ? log.hasReached(path) : log.removed(path)));
  const vacated = new Map(findings.filter(isVacated).map(({ change }) => [change.path, change.before?.sha256]));
  // The undo of a command's move is a removal and a creation of the same content.
  const contents = new Set(vacated.values());
  const moves = findings.filter(({ change: { movedFrom, after }, current }) => {
    const isMove = movedFrom ? vacated.has(movedFrom) : after?.sha256 && contents.has(after.sha256);
    return isMove && !sameContent(current, after);
  });
  if (moves.length === 0) return [];

  const disk = new Disk(patch.root);
  const unclaimed = new Map(temporariesOf(patch, recorded).map((path) => [path, disk.read(path)]));
  return moves.flatMap(({ change: { path, after }, current }) => {
    const [temporary] = [...unclaimed].find(([, version]) => sameContent(version, after)) ?? [];
    if (!temporary) return [];
    unclaimed.delete(temporary);
    const isFree = !current && disk.stats(dirname(path))?.isDirectory();
    const lasting = isFree ? path : join(dirname(temporary), basename(path) + basename(temporary, ".tmp"));
    retryIfBusy(() => renameSync(temporary, lasting));
    return [lasting];
  });
}

/** The patches around `root` that are being written, or that may not have reached the disk before it last stopped. */
export function unsettledPatches({ services }: Workspace, root: string): PatchRecord[] {
  return unsettled(services.store).filter((patch) => overlap(patch.root, root));
}

function unsettled(store: Store): PatchRecord[] {
  return store
    .all<PatchRecord>("SELECT * FROM patches WHERE status = 'writing' OR unflushed ORDER BY seq DESC")
    .filter((patch) => patch.status === "writing" || precedesRestart(patch));
}

/** The patches of any workspace that may not be whole on the disk, which includes those being written now. */
export function incompletePatches(store: Store): PatchRecord[] {
  return unsettled(store).filter((patch) => isIncomplete(store, patch));
}

function isIncomplete(store: Store, patch: PatchRecord): boolean {
  return patch.status === "writing" || lostContent(patch, changesOf(store, patch));
}

/** Call it inside a turn: a patch that is `writing` then has nobody writing it. */
export async function settlePatches(workspace: Workspace, root: string): Promise<void> {
  const { store } = workspace.services;
  for (const patch of unsettledPatches(workspace, root)) {
    if (isIncomplete(store, patch)) await whileWriting(() => settle(workspace, patch));
    else store.run("UPDATE patches SET unflushed = 0 WHERE seq = ?", patch.seq);
  }
}

async function settle(workspace: Workspace, patch: PatchRecord): Promise<void> {
  const { store } = workspace.services;
  const log = new WriteLog(store, patch);
  const recorded = changesOf(store, patch);
  const found = survey(patch, recorded, log);
  const wasFinished = patch.status !== "writing";
  const close = (outcome: string, record: () => void): void => {
    const cause = wasFinished ? "lost files when the machine stopped" : "was cut short";
    const sql = "UPDATE patches SET owner = NULL, unflushed = 0, notice = ? WHERE seq = ?";
    store.transaction(() => {
      record();
      log.clear();
      store.run(sql, `A patch (${patch.title}) ${cause}, ${outcome}`, patch.seq);
      if (wasFinished) markUndone(store, undoneBy(patch), false);
    });
  };

  const git = gitChangesOf(store, patch);
  if (!wasFinished && (isAllInPlace(patch, found, log) || (recorded.length === 0 && git.length > 0))) {
    const unwritten = new Set(git.length > 0 ? await settleGit(workspace, patch, git) : []);
    const commands = undoneBy(patch).map((id) => `palyra patch undo ${id.slice(0, 8)}`);
    const names = someOf(gitNames([...unwritten])) || "HEAD";
    const rest =
      patch.kind === "undo"
        ? ` Not yet restored in git: ${names}. To finish: ${commands.join("; ")}`
        : ` Not written in git: ${names}.`;
    await removeTemporaries(patch, recorded);
    const changed = listing(patch, LEFT_AS_FOUND, filesThatAre("changed", found));
    const outcome = `but all of its files have been put in place, so it counts as applied.${changed}${unwritten.size > 0 ? rest : ""}`;
    return close(outcome, () => {
      finishPatch(workspace, patch);
      announceApplied(store, patch);
      if (unwritten.size === 0) return;
      saveGitChanges(
        store,
        patch,
        git.filter((change) => !unwritten.has(change)),
      );
      markPartlyUndone(store, undoneBy(patch), true);
    });
  }

  const findings = await allowForUser(workspace, patch, found);
  const left = await rollBack(store, patch, log, findings);
  if (filesThatAre("doubtful", findings).length === 0) {
    const sql = "UPDATE patches SET status = 'rolled_back' WHERE seq = ?";
    return close(`and has been rolled back.${left}`, () => store.run(sql, patch.seq));
  }
  const wayOut = `To take that back: palyra patch undo ${patch.id.slice(0, 8)}`;
  close(`and part of it remains.${left} ${wayOut}`, () => {
    recordRemainder(workspace, patch);
    // Git is written after the last file.
    if (!wasFinished) saveGitChanges(store, patch, []);
    // A patch that had finished was announced then.
    if (!wasFinished) announceApplied(store, patch);
  });
}

/** Returns the changes that git still lacks. An edit's are written now, since unlike an undo it cannot be repeated. */
async function settleGit(workspace: Workspace, patch: PatchRecord, changes: GitChange[]): Promise<GitChange[]> {
  const writer = new GitWriter(workspace, patch);
  const unwritten = await writer.differingFrom("after", changes);
  if (patch.kind === "undo" || unwritten.length === 0) return unwritten;
  // It refuses if the user has moved on in git since.
  return writer.write(unwritten).then(
    () => [],
    () => writer.differingFrom("after", changes),
  );
}

/** Whether the patch was carried to its end, by Palyra or by the user. A file may have been edited after that. */
function isAllInPlace(patch: PatchRecord, findings: Finding[], log: WriteLog): boolean {
  const has = (standing: Standing): boolean => filesThatAre(standing, findings).length > 0;
  if (has("old") || has("broken") || !(has("own") || has("doubtful"))) return false;
  if (!has("changed")) return true;
  // A changed file was either edited after it was put in place, or never reached.
  const recorded = findings.map(({ change }) => change);
  const wasReached = filesThatAre("changed", findings).every((path) => log.hasReached(path));
  const isMoving = findings.some(({ change, standing }) => change.movedFrom && standing === "changed");
  return temporariesOf(patch, recorded).length === 0 ? wasReached || has("doubtful") : has("doubtful") && !isMoving;
}

/** Narrows the patch to the changes that are still on the disk, so that the history is true and they can be undone. */
function recordRemainder({ services: { store } }: Workspace, patch: PatchRecord): void {
  const disk = new Disk(patch.root);
  for (const { path, before } of changesOf(store, patch)) {
    if (!sameState(disk.read(path), before)) continue;
    store.run("DELETE FROM patch_files WHERE patch_seq = ? AND path = ?", patch.seq, path);
  }
  const sql = `UPDATE patches SET status = 'applied', title = title || ' (in part)', undoes = '[]', call_result = NULL
    WHERE seq = ?`;
  store.run(sql, patch.seq);
}
