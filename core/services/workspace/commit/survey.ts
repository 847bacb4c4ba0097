import { uptime } from "node:os";
import { resolve } from "node:path";
import { Disk, FILE_TIME_STEP_MS } from "../disk.ts";
import type { PatchRecord, RecordedChange } from "../history/records.ts";
import { isBlob } from "../patch/verbatim.ts";
import { kindOf, sameContent, sameState, type Version } from "../version.ts";
import { contextWithoutRun, type Workspace } from "../workspace.ts";
import type { WriteLog } from "./write-log.ts";

/**
 * - `old`: as it was before the patch.
 * - `own`: as the patch wants it, by the patch's own write.
 * - `broken`: left neither old nor new by the patch's own write.
 * - `doubtful`: as the patch wants it, but someone else has committed it, or may have written it.
 * - `changed`: someone else has put something else there.
 */
export type Standing = "old" | "own" | "broken" | "doubtful" | "changed";

export interface Finding {
  change: RecordedChange;
  current: Version | null;
  standing: Standing;
}

/** What has become of each path of a patch that did not end well. */
export function survey(patch: PatchRecord, recorded: RecordedChange[], log: WriteLog): Finding[] {
  const disk = new Disk(patch.root);
  return (disk.stats(patch.root) ? recorded : []).map((change) => {
    const current = disk.read(change.path);
    return { change, current, standing: standingOf(patch, change, current, log) };
  });
}

function standingOf(patch: PatchRecord, change: RecordedChange, current: Version | null, log: WriteLog): Standing {
  const { path, before, after } = change;
  if (sameState(current, before)) return "old";
  const isOwn = isOwnWrite(patch, change, current, log);
  if (sameContent(current, after)) return isOwn ? "own" : "doubtful";
  if (sameContent(current, before)) return "old";
  // In a swap of a file and a folder there is a moment with neither.
  const isMidSwap = !current && log.hasReached(path) && (kindOf(before) === "folder" || kindOf(after) === "folder");
  return isOwn && (isMidSwap || isTorn(patch, current)) ? "broken" : "changed";
}

function isOwnWrite(patch: PatchRecord, change: RecordedChange, current: Version | null, log: WriteLog): boolean {
  const { path, before } = change;
  const isFinished = patch.status !== "writing";
  if (current?.stats && kindOf(current) !== "folder") {
    return isFinished ? wasModifiedDuring(patch, current.stats.mtimeMs) : log.wrote(path, current.stats);
  }
  // A new folder goes only if it is empty. A power cut may have taken the log's last entries.
  return !before || isFinished || log.removed(path) || (log.hasReached(path) && precedesRestart(patch));
}

/** Whether a power cut took the content of a file that a finished patch had left unflushed. */
export function lostContent(patch: PatchRecord, recorded: RecordedChange[]): boolean {
  const disk = new Disk(patch.root);
  return recorded.some(({ path, after }) => {
    const stats = after && disk.stats(path);
    const current = stats && wasModifiedDuring(patch, stats.mtimeMs) ? disk.read(path) : null;
    return isTorn(patch, current) && !sameContent(current, after);
  });
}

/** After a power cut, a file whose name reached the disk before its content did is empty, or all zeros. */
function isTorn(patch: PatchRecord, version: Version | null): boolean {
  return kindOf(version) === "file" && precedesRestart(patch) && !version?.content.some((byte) => byte !== 0);
}

export function precedesRestart(patch: PatchRecord): boolean {
  return Date.parse(patch.created_at) < Date.now() - uptime() * 1000;
}

function wasModifiedDuring({ created_at, finished_at }: PatchRecord, mtimeMs: number): boolean {
  const [from, to] = [Date.parse(created_at), Date.parse(finished_at ?? created_at)];
  return mtimeMs > from - FILE_TIME_STEP_MS && Math.floor(mtimeMs) <= to;
}

/** The findings, with doubt cast on those of the patch's own changes that the user has since made theirs. */
export async function allowForUser(workspace: Workspace, patch: PatchRecord, findings: Finding[]): Promise<Finding[]> {
  if (!findings.some(({ standing }) => standing === "own")) return findings;
  const committed = await blobsCommittedSince(workspace, patch);
  // A removal leaves no file to identify. Where every new file is the user's, they have applied the patch themselves.
  const standings = findings.filter(({ current }) => current && kindOf(current) !== "folder").map((f) => f.standing);
  const isReapplied = standings.includes("doubtful") && !standings.includes("own");

  const isUsers = ({ change: { path }, current }: Finding): boolean => {
    const blob = committed.get(path) ?? "";
    if (!current) return isReapplied || /^0+$/.test(blob);
    const content = current.content.toString("latin1");
    // With core.autocrlf, git hashes a CRLF file as if it had LF.
    return blob !== "" && (isBlob(content, blob) || isBlob(content.replaceAll("\r\n", "\n"), blob));
  };
  return findings.map((finding) =>
    finding.standing === "own" && isUsers(finding) ? { ...finding, standing: "doubtful" } : finding,
  );
}

/** For each path that a commit has changed since the patch began, git's latest hash of it: all zeros if it was removed. */
async function blobsCommittedSince(workspace: Workspace, patch: PatchRecord): Promise<Map<string, string>> {
  const { readGit } = await import("../git.ts");
  const context = contextWithoutRun(workspace);
  const git = async (...args: string[]): Promise<string> => (await readGit(context, patch.root, args)) ?? "";
  // Git dates a commit to the second.
  const since = `--since=${patch.created_at.replace(/\.\d+/, "")}`;
  const [first] = (await git("rev-list", "--first-parent", "--reverse", since, "HEAD", "--")).split("\n");
  if (!first) return new Map();
  const diff = ["diff-tree", "-r", "-z", "--relative", "--root", "-m", "--no-commit-id"];
  const changes = (await git(...diff, first, "--")) + (await git(...diff, first, "HEAD", "--"));
  const entries = changes.matchAll(/:\d+ \d+ \w+ (\w+) \w\0([^\0]+)\0/g);
  return new Map([...entries].map(([, blob = "", name = ""]) => [resolve(patch.root, name), blob]));
}
