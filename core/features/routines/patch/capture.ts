import { existsSync } from "node:fs";
import { join, sep } from "node:path";
import { cloneAt } from "../../../base/clone-record.ts";
import { PalyraError } from "../../../base/errors.ts";
import { nameIn } from "../../../base/paths.ts";
import { someOf } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import { unchecked } from "../../../services/verify/originals.ts";
import { boundaryOf } from "../../../services/workspace/boundary.ts";
import { listUnignored } from "../../../services/workspace/checkpoints/listing.ts";
import { scan, type ScanRequest } from "../../../services/workspace/checkpoints/scan.ts";
import {
  differences,
  loadSnapshot,
  omissions,
  omittedChanges,
  saveSnapshot,
  type Snapshot,
  snapshotTime,
} from "../../../services/workspace/checkpoints/snapshot.ts";
import { readFromArchive } from "../../../services/workspace/clones/archive.ts";
import type { Clone } from "../../../services/workspace/clones/clone.ts";
import { beforeFirstUse, forgetFirstUse } from "../../../services/workspace/clones/first-use.ts";
import type { GitContext } from "../../../services/workspace/clones/git.ts";
import { expireIfDue, loadVersion } from "../../../services/workspace/history/contents.ts";
import { filesChangedBy, patchesOfRuns } from "../../../services/workspace/history/queries.ts";
import { openWorkspace } from "../../../services/workspace/recovery.ts";
import {
  type Change,
  kindOf,
  sameState,
  type State,
  type Version,
  versionOf,
} from "../../../services/workspace/version.ts";
import type { WorkContext } from "../../../services/workspace/workspace.ts";
import { addNote, getRow, updateRow } from "../executions/rows.ts";

/**
 * Taken after the setup, whose changes are no part of the patch. It is stored, so that a patch outlives a crash.
 * `installed` names the dependencies of a worker's clone, from `cwd`.
 */
export async function takeBaseline(
  context: GitContext,
  { cwd }: Pick<Clone, "cwd">,
  installed: string[] = [],
): Promise<void> {
  const { services, signal } = context;
  expireIfDue(services);
  const record = cloneAt(cwd);
  const recorded = record?.installed.map((path) => nameIn(cwd, join(record.root, path)).replaceAll(sep, "/"));
  // Reading every file would delay the run by seconds, and a base has their contents anyway.
  const isUnread = record?.archive !== undefined;
  const baseline = await look(services, cwd, { signal, installed: recorded ?? installed, isUnread });
  services.store.transaction(() => {
    saveSnapshot(services, baselineOf(cwd), baseline, new Map());
    // Spares the first command's checkpoint a second reading of every file.
    if (!isUnread) saveSnapshot(services, cwd, baseline, new Map());
  });
}

/** Leaves the baseline until the run first acts, so that the model is asked sooner. An empty one says that it is due. */
export function deferBaseline(context: GitContext, clone: Clone): void {
  saveSnapshot(context.services, baselineOf(clone.cwd), new Map(), new Map());
  beforeFirstUse(clone.cwd, () => takeBaseline(context, clone));
}

export interface FoundPatch {
  files: Change[];
  /** What the run changed that is not among them. */
  left: string[];
}

/** Where the clone has gone, as may happen during a wait, the patch that is stored stands. */
export async function capturePatch(services: Services, id: string, cwd: string): Promise<void> {
  if (!existsSync(cwd)) return;
  const patch = await findPatch(services, cwd, getRow(services.store, id).run_id);
  if (patch) storePatch(services.store, id, patch);
}

/** All that differs from the baseline, if there is one. */
export async function findPatch(
  services: Services,
  cwd: string,
  runId: string | null,
): Promise<FoundPatch | undefined> {
  const { store } = services;
  await forgetFirstUse(cwd);
  if (snapshotTime(store, baselineOf(cwd)) === undefined) return undefined;
  const before = loadSnapshot(store, baselineOf(cwd));
  if (before.size === 0) {
    // Nothing has acted in the clone. A later round may, perhaps in another process.
    await takeBaseline({ services, signal: new AbortController().signal }, { cwd });
    return { files: [], left: [] };
  }
  // A process that was killed may have left an edit half written.
  await openWorkspace(services, cwd);
  const after = await look(services, cwd, { baseline: before });
  const isFile = (state: State | null): state is State => kindOf(state) === "file" || kindOf(state) === "link";
  const changes = withOriginals(cwd, differences(cwd, before, after)).filter(
    (change) => isFile(change.before) || isFile(change.after),
  );
  const { max_files } = services.settings().patches;
  if (changes.length > max_files) {
    const limit = `over the limit of ${max_files} (the setting patches.max_files)`;
    throw new PalyraError("precondition", `It changed ${changes.length} files, which is ${limit}. They are in ${cwd}.`);
  }
  const load = (state: State | null): Version | null => (isFile(state) ? loadVersion(store, state) : null);
  const files = changes.map((change) => ({
    path: nameIn(cwd, change.path).replaceAll(sep, "/"),
    before: load(change.before),
    after: load(change.after),
  }));
  return { files, left: leftOut(store, runId, before, after) };
}

/** Gives the files that the baseline did not read their content from the base, and drops those that are as they were. */
function withOriginals(cwd: string, changes: Change<State>[]): Change<State>[] {
  const record = cloneAt(cwd);
  const unread = changes.filter(({ before }) => before?.sha256 === "" && kindOf(before) !== "folder");
  if (unread.length === 0) return changes;
  const nameOf = ({ path }: Change<State>): string => nameIn(record?.root ?? cwd, path).replaceAll(sep, "/");
  const originals = record?.archive ? readFromArchive(record.archive, unread.map(nameOf)) : undefined;
  for (const change of unread) {
    const original = originals?.get(nameOf(change));
    if (!original)
      throw new PalyraError("not_found", `The original of ${nameOf(change)} is gone. The changes are in ${cwd}.`);
    change.before = { ...original, mode: change.before?.mode ?? original.mode };
  }
  return changes.filter(({ before, after }) => !sameState(before, after));
}

/** A verification is of one patch, so it is kept only if that has not changed. */
export function storePatch(store: Store, id: string, { files, left }: FoundPatch): void {
  store.durably(() => {
    const isKnown = getRow(store, id).verification !== null && isSamePatch(files, loadFiles(store, id));
    if (!isKnown) updateRow(store, id, { verification: JSON.stringify(unchecked(files)) });
    saveFiles(store, id, files);
    updateRow(store, id, { patch_status: files.length > 0 ? "waiting" : null, patch_id: null, held_reason: null });
    noteLeftOut(store, id, left);
  });
}

export function noteLeftOut(store: Store, id: string, left: string[]): void {
  if (left.length > 0)
    addNote(store, id, `Ignored, too large or unreadable, and so not in the patch: ${someOf(left)}.`);
}

/** Whether two patches to one base leave the same files. */
export function isSamePatch(a: Change[], b: Change[]): boolean {
  const left = new Map(a.map(({ path, after }) => [path, after]));
  return (
    a.length === b.length && b.every(({ path, after }) => left.has(path) && sameState(left.get(path) ?? null, after))
  );
}

/** What the run changed that no snapshot holds. */
function leftOut(store: Store, runId: string | null, before: Snapshot, after: Snapshot): string[] {
  const omitted = omissions(after);
  const changed = omittedChanges(before, after).flatMap(({ path, omitted: why }) =>
    why === "git" || why === "installed" ? [] : path,
  );
  const edits = patchesOfRuns(store, runId ? [runId] : []).filter(({ kind }) => kind === "edit");
  const isOmitted = (file: string): boolean => omitted.some(({ path }) => `${file}/`.startsWith(`${path}/`));
  const edited = filesChangedBy(store, edits)
    .map(({ path }) => path)
    .filter(isOmitted);
  // A file says more than the folder that holds it.
  return [...changed.filter((path) => !edited.some((file) => `${file}/`.startsWith(`${path}/`))), ...edited];
}

export function forgetBaseline(store: Store, cwd: string): void {
  store.run("DELETE FROM snapshots WHERE root IN (?, ?)", cwd, baselineOf(cwd));
}

interface LookOptions extends Pick<ScanRequest, "installed" | "isUnread"> {
  baseline?: Snapshot;
  signal?: AbortSignal;
}

function look(
  services: Services,
  cwd: string,
  { baseline, signal = new AbortController().signal, ...more }: LookOptions,
): Promise<Snapshot> {
  const workspace = { root: cwd, services };
  const outputFolder = join(services.paths.stateRoot, "output");
  const context: WorkContext = { workspace, settings: services.settings(), env: services.env, outputFolder, signal };
  return scan(context, {
    ...more,
    boundary: boundaryOf(workspace),
    list: () => listUnignored(context, cwd),
    previous: baseline ?? new Map(),
    follows: baseline !== undefined,
  });
}

/** Under a name of its own, since each command's checkpoint replaces the snapshot of the folder. */
function baselineOf(cwd: string): string {
  return `baseline of ${cwd}`;
}

interface Row {
  path: string;
  before_mode: number | null;
  after_mode: number | null;
  before: Uint8Array | null;
  after: Uint8Array | null;
}

/** Paths here are relative to the workspace, with `/`. */
function saveFiles(store: Store, executionId: string, files: Change[]): void {
  store.run("DELETE FROM execution_files WHERE execution_id = ?", executionId);
  const sql = `INSERT INTO execution_files (execution_id, path, before_mode, after_mode, before, after)
    VALUES (?, ?, ?, ?, ?, ?)`;
  for (const { path, before, after } of files) {
    const sides = [before?.mode, after?.mode, before?.content, after?.content].map((value) => value ?? null);
    store.run(sql, executionId, path, ...sides);
  }
}

export function loadFiles(store: Store, executionId: string): Change[] {
  const version = (mode: number | null, content: Uint8Array | null): Version | null =>
    mode === null ? null : versionOf(mode, Buffer.from(content ?? []));
  return store
    .all<Row>("SELECT * FROM execution_files WHERE execution_id = ? ORDER BY path", executionId)
    .map((row) => ({
      path: row.path,
      before: version(row.before_mode, row.before),
      after: version(row.after_mode, row.after),
    }));
}
