import { contains, nameIn, overlap } from "../../../base/paths.ts";
import type { Services } from "../../../platform/services.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import type { SavedGit } from "../../../schema/workspace/git-change.ts";
import type { Gap } from "../../../schema/workspace/result.ts";
import { isOlderThan, lookAt, readVersion, unlessUnreadable } from "../disk.ts";
import { changesAfter, type Heading, type RecordedChange, type Source } from "../history/records.ts";
import { type Change, EMPTY_SHA256, kindOf, type State } from "../version.ts";
import type { WorkContext } from "../workspace.ts";
import { attribute } from "./attribution.ts";
import { concurrentWrites } from "./concurrent-writes.ts";
import { afterSuccess, type Effects, type EffectTarget, opaqueEffects } from "./effects.ts";
import { ignoredFolders, omittedGaps, unseenGaps } from "./gaps.ts";
import { gitActivity, withStashedFiles } from "./git-activity.ts";
import { attributeGit } from "./git-attribution.ts";
import type { SavedGitState } from "./git-state.ts";
import { differences, type Kept, type Snapshot } from "./snapshot.ts";

const LARGEST_SOURCE_BYTES = 16 * MIB;

/** A command, or another program, that is about to run. */
export interface Command {
  title: string;
  effects: Effects;
  /** What is known beforehand that undo will not cover. */
  gaps: Gap[];
  /** The real paths of the workspace's roots, the main one first. Each has a checkpoint of its own. */
  roots: string[];
  /** It runs in a clone that no person works in. */
  isAlone: boolean;
}

/** What is noted before a command runs. It is stored, so that another process can record a command that was cut short. */
export interface Start extends Command {
  /** By the system's clock, which is the one that stamps files. */
  since: number;
  lastPatch: number;
  gitPosition?: string;
  gitState?: SavedGitState;
  /** What it reads, and of which it may leave the only copy in another file. */
  sources?: Source[];
}

export interface OpenCheckpoint {
  id: string;
  root: string;
  title: string;
  session_id: string | null;
  run_id: string | null;
  owner: string | null;
  /** Null until the first snapshot is stored. */
  started_at: string | null;
  running_until: string | null;
  /** The JSON of its `Start`. */
  evidence: string | null;
}

/** What is known of a command once it has returned. */
export interface Ending {
  hasSucceeded: boolean;
  /** Only if it ran in the sandbox, and not in the background. */
  savedGit?: SavedGit[];
}

export interface Comparison extends Ending {
  before: Snapshot;
  after: Snapshot;
  /** When the command last gave a sign of life. */
  until: number;
}

/** The patch that takes back what a command did, and nothing that somebody else did meanwhile. */
export async function commandPatch(
  context: WorkContext,
  open: OpenCheckpoint,
  comparison: Comparison,
): Promise<{ heading: Heading; changes: RecordedChange[] }> {
  const { before, after, until, hasSucceeded } = comparison;
  const { services } = context.workspace;
  const { root } = open;
  const start = startOf(open);
  const { title, roots, since, sources = [] } = start;
  const effects = hasSucceeded ? afterSuccess(start.effects) : start.effects;
  const [mainRoot = root] = roots;
  const isMain = root === mainRoot;
  // An additional directory may hold the main one.
  const found = differences(root, before, after).filter(({ path }) => isMain || !contains(mainRoot, path));
  const activity = await gitActivity(context, root, start.gitPosition, effects, comparison.savedGit);
  const inGit = await attributeGit(context, open, start, comparison, activity);
  const git = await withStashedFiles(context, root, activity, inGit.changes, effects);

  let known: Set<string> | undefined;
  const evidence = {
    effects,
    git,
    recorded: changesAfter(services.store, start.lastPatch, open.run_id),
    otherTargets: otherTargets(services, open),
    writes: concurrentWrites(services.store, open.id),
    isKnown: ({ sha256 }: State) => (known ??= new Set([...hashesIn(before), ...hashesOf(sources)])).has(sha256),
    isLate: ({ after: state }: Change<State & Pick<Kept, "stamp">>) => (state?.stamp?.[2] ?? 0) > until,
  };
  const own = start.isAlone
    ? found.map((change) => ({ ...change, attributed: true }))
    : attribute(root, found, evidence);

  const { changes, gaps: movedIn } = spareMovedIn(root, own, since);
  // The main root answers for what is outside all of them.
  const rootOf = ({ path }: EffectTarget): string => roots.find((each) => contains(each, path)) ?? mainRoot;
  const targets = effects.targets.filter((target) => rootOf(target) === root);
  const gaps = [
    ...omittedGaps(root, [before, after], effects),
    ...unseenGaps(root, [before, after], targets, since),
    ...movedIn,
    ...inGit.gaps,
    ...(isMain ? start.gaps : []),
  ];
  const uncheckedSince = effects.isOpaque && ignoredFolders(after).length > 0 ? since : undefined;
  return { heading: { kind: "command", title, git: inGit.changes, gaps, sources, uncheckedSince }, changes };
}

/** A checkpoint from store format 4 has only its title and its time. */
export function startOf({ evidence, title, root, started_at }: OpenCheckpoint): Start {
  if (evidence) return JSON.parse(evidence) as Start;
  const command = { title, effects: opaqueEffects(), gaps: [], roots: [root], isAlone: false };
  return { ...command, since: Date.parse(started_at ?? ""), lastPatch: Number.MAX_SAFE_INTEGER };
}

function otherTargets({ store }: Services, open: OpenCheckpoint): EffectTarget[] {
  return store
    .all<OpenCheckpoint>("SELECT * FROM open_checkpoints WHERE run_id IS NOT ?", open.run_id)
    .filter(({ root }) => overlap(root, open.root))
    .flatMap((other) => afterSuccess(startOf(other).effects).targets);
}

function hashesIn(snapshot: Snapshot): string[] {
  const entries = [...snapshot.values()].flatMap((folder) => [...folder.values()]);
  return entries.flatMap((entry) => ("sha256" in entry ? entry.sha256 : []));
}

/** Those of the files that are still as the command found them. */
function hashesOf(sources: Source[]): string[] {
  return sources.filter(isUnchanged).flatMap(({ path }) => {
    const stats = lookAt(path);
    if (!stats?.isFile() || stats.size > LARGEST_SOURCE_BYTES) return [];
    return unlessUnreadable(() => readVersion(path, stats))?.sha256 ?? [];
  });
}

// A file that a command made may hold something that no snapshot does. An undo must not delete that.

const ONLY_COPY = "it may be the only copy of something that undo cannot put back";

export function stampSources(paths: string[]): Source[] {
  return paths.flatMap((path) => {
    const stats = lookAt(path);
    return stats?.isFile() || stats?.isDirectory() ? { path, stamp: `${stats.size}:${stats.mtimeMs}` } : [];
  });
}

export function isUnchanged({ path, stamp }: Source): boolean {
  return stampSources([path])[0]?.stamp === stamp;
}

/** Spares the files that are older than the command, and so were moved here from a place that no snapshot holds. */
export function spareMovedIn(root: string, changes: RecordedChange[], since: number): Spared {
  const inodes = new Set(changes.map(({ before }) => (before as (State & Pick<Kept, "stamp">) | null)?.stamp?.[3]));
  return spare(root, changes, ({ path }) => {
    const stats = lookAt(path);
    return Boolean(stats?.birthtimeMs && isOlderThan(stats.birthtimeMs, since) && !inodes.has(stats.ino));
  });
}

/** Spares all that a command wrote, if something that it read has since changed or gone, and the undo will not restore it. */
export function spareDerived(
  root: string,
  changes: RecordedChange[],
  sources: Source[],
  isRestored: (path: string) => boolean,
): Spared {
  const isLost = sources.some((source) => !isRestored(source.path) && !isUnchanged(source));
  return isLost ? spare(root, changes, () => true) : { changes, gaps: [] };
}

interface Spared {
  changes: RecordedChange[];
  gaps: Gap[];
}

/** The files whose content will be nowhere once all of `changes` are taken back. */
export function withNewContent(changes: RecordedChange[]): RecordedChange[] {
  const restored = new Set([EMPTY_SHA256, ...changes.map(({ before }) => before?.sha256)]);
  return changes.filter(({ after }) => kindOf(after) === "file" && !restored.has(after?.sha256));
}

/** A new file stays. Where one replaced another, only the user can choose between the two. */
function spare(root: string, changes: RecordedChange[], mayBeOnlyCopy: (change: RecordedChange) => boolean): Spared {
  const spared = new Set(withNewContent(changes).filter(mayBeOnlyCopy));
  const result: Spared = { changes: [], gaps: [] };
  for (const change of changes) {
    if (!spared.has(change)) result.changes.push(change);
    else if (change.before) result.changes.push({ ...change, attributed: false });
    else result.gaps.push({ what: nameIn(root, change.path), why: ONLY_COPY });
  }
  return result;
}
