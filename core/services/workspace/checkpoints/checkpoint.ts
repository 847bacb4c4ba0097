import { randomUUID } from "node:crypto";
import { sep } from "node:path";
import { timestamp } from "../../../base/clock.ts";
import { toFailure } from "../../../base/errors.ts";
import { nameIn, realLocation } from "../../../base/paths.ts";
import { repositoryOf } from "../../../base/project.ts";
import { excerpt, someOf } from "../../../base/text.ts";
import type { Store } from "../../../platform/store/store.ts";
import { type Boundary, boundaryOf } from "../boundary.ts";
import { expireIfDue } from "../history/contents.ts";
import { finishPatch, lastPatchSeq, openPatch } from "../history/records.ts";
import type { WorkContext, Workspace } from "../workspace.ts";
import {
  type Command,
  commandPatch,
  type Comparison,
  type Ending,
  type OpenCheckpoint,
  stampSources,
  type Start,
  startOf,
} from "./command-patch.ts";
import { recordWrite, watchTargets } from "./concurrent-writes.ts";
import { gitPosition } from "./git-activity.ts";
import { type GitState, readGitState, saveGitState } from "./git-state.ts";
import { listNamed, listUnignored, TooLarge } from "./listing.ts";
import { scan } from "./scan.ts";
import { entryAt, loadSnapshot, omissions, saveSnapshot, type Snapshot, snapshotTime } from "./snapshot.ts";

/** After a kill, a change can be known as the command's up to two of these after its last sign of life. */
const HEARTBEAT_MS = 500;
/** How long a cancel waits for the second snapshot. The next run or `patch` command takes one that needs longer. */
const PATIENCE_AFTER_CANCEL_MS = 300;

/** Something that the user is told once in a session: `gist` is the same each time. */
export interface Warning {
  gist: string;
  detail: string;
}

export interface Checkpoint {
  warnings: Warning[];
  /** Records what has changed since, as a patch that can be undone. It never throws. */
  close(ending: Ending): Promise<Warning[]>;
}

/** Takes the snapshot that comes before a command. A failure is a warning, since the command should still run. */
export async function openCheckpoint(context: WorkContext, command: Command): Promise<Checkpoint> {
  const { workspace, signal, settings } = context;
  const { services } = workspace;
  const { store, clock } = services;
  const boundary = boundaryOf(workspace);
  const { root } = boundary;
  if (!settings.checkpoints.commands) {
    recordUncovered(workspace, command.title, "the setting checkpoints.commands is off");
    return { warnings: [], close: async () => [] };
  }
  const id = randomUUID();
  try {
    expireIfDue(services);
    const start: Start = { ...command, since: Date.now(), lastPatch: lastPatchSeq(store) };
    insertCheckpoint(workspace, id, root, start);
    const previous = loadSnapshot(store, root);
    const [before, position, git] = await Promise.all([
      scan(context, { boundary, list: lister(context, root, command), previous, follows: false }),
      gitPosition(context, root),
      gitStateAtRisk(context, root, command),
    ]);
    const sources = stampSources(readsAtRisk(root, before, command));
    store.transaction(() => {
      saveSnapshot(services, root, before, previous);
      const gitState = git && saveGitState(store, git);
      const sql = "UPDATE open_checkpoints SET started_at = ?, evidence = ? WHERE id = ?";
      store.run(sql, timestamp(clock), JSON.stringify({ ...start, gitPosition: position, gitState, sources }), id);
    });

    const beat = (): void => markRunning(store, id, 2 * HEARTBEAT_MS);
    beat();
    const heartbeat = setInterval(beat, HEARTBEAT_MS);
    const report = (path: string): void =>
      bestEffort(() => recordWrite(store, id, path, { saved: null, replaced: null }));
    const stopWatching = watchTargets(command.effects.targets, report);
    return {
      warnings: omissionWarnings(context, before),
      close(ending) {
        clearInterval(heartbeat);
        stopWatching();
        markRunning(store, id, 1);
        return closeCheckpoint(context, { id, title: command.title }, { before, until: Infinity, ...ending });
      },
    };
  } catch (error) {
    forget(store, id);
    signal.throwIfAborted();
    return { warnings: [giveUp(workspace, command.title, error)], close: async () => [] };
  }
}

/** Records what a command did whose process was killed, or did not wait. */
export async function recoverCheckpoint(context: WorkContext, open: OpenCheckpoint): Promise<Warning[]> {
  const { store, owners } = context.workspace.services;
  const claim = "UPDATE open_checkpoints SET owner = ? WHERE id = ? AND owner IS ?";
  if (store.run(claim, owners.self(), open.id, open.owner) === 0) return [];
  if (!open.started_at) {
    forget(store, open.id);
    return [];
  }
  const origin = open.session_id && open.run_id ? { sessionId: open.session_id, runId: open.run_id } : undefined;
  const workspace = { root: open.root, services: context.workspace.services, origin };
  // The workspace has one stored snapshot, and another session's command may have replaced it.
  if ((snapshotTime(store, open.root) ?? "") > open.started_at) {
    recordUncovered(workspace, open.title, "it was cut short while another command ran, so its record is incomplete");
  }
  const until = Date.parse(open.running_until ?? open.started_at);
  return closeCheckpoint({ ...context, workspace }, open, {
    before: loadSnapshot(store, open.root),
    until,
    hasSucceeded: false,
  });
}

/** While this row is there, no content expires. */
function insertCheckpoint({ services, origin }: Workspace, id: string, root: string, start: Start): void {
  const sql = `INSERT INTO open_checkpoints (id, root, title, session_id, run_id, owner, evidence)
    VALUES (?, ?, ?, ?, ?, ?, ?)`;
  const run = [origin?.sessionId ?? null, origin?.runId ?? null];
  services.store.run(sql, id, root, start.title, ...run, services.owners.self(), JSON.stringify(start));
}

async function closeCheckpoint(
  given: WorkContext,
  { id, title }: Pick<OpenCheckpoint, "id" | "title">,
  known: Omit<Comparison, "after">,
): Promise<Warning[]> {
  const { before } = known;
  const { workspace } = given;
  const { services } = workspace;
  const { store } = services;
  const patience = afterPatience(given.signal);
  const context = { ...given, signal: patience.signal };
  try {
    const open = store.get("SELECT * FROM open_checkpoints WHERE id = ?", id) as OpenCheckpoint;
    const { after, tooLarge } = await scanAgain(context, boundaryOf(workspace), startOf(open), before);
    const { heading, changes } = await commandPatch(context, open, { ...known, after });
    store.transaction(() => {
      if (tooLarge) recordUncovered(workspace, title, `the files that it added were not recorded, as ${tooLarge}`);
      if (changes.length > 0 || heading.git?.length || heading.gaps?.length || heading.uncheckedSince) {
        finishPatch(workspace, openPatch(workspace, open.root, heading, changes));
      }
      saveSnapshot(services, open.root, after, before);
      store.run("DELETE FROM open_checkpoints WHERE id = ?", id);
    });
    if (!tooLarge) return omissionWarnings(context, after);
    return [{ gist: "Undo does not cover the files that this command added", detail: tooLarge }];
  } catch (error) {
    if (patience.signal.aborted) {
      bestEffort(() => store.run("UPDATE open_checkpoints SET owner = NULL WHERE id = ?", id));
      return [];
    }
    forget(store, id);
    return [giveUp(workspace, title, error)];
  } finally {
    patience.end();
  }
}

async function scanAgain(
  context: WorkContext,
  boundary: Boundary,
  command: Command,
  previous: Snapshot,
): Promise<{ after: Snapshot; tooLarge?: string }> {
  try {
    const list = lister(context, boundary.root, command);
    return { after: await scan(context, { boundary, list, previous, follows: true }) };
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    const after = await scan(context, { boundary, list: async () => new Set(), previous, follows: true });
    return { after, tooLarge: error.message };
  }
}

/** Where several roots are in one repository, the first of them records it. */
async function gitStateAtRisk(
  context: WorkContext,
  root: string,
  { effects, roots }: Command,
): Promise<GitState | undefined> {
  const repository = repositoryOf(root);
  const mayRunGit = effects.isOpaque || effects.git.length > 0;
  const isFirst = roots.find((each) => repositoryOf(each) === repository) === root;
  return repository && mayRunGit && isFirst ? readGitState(context, repository) : undefined;
}

/** What a command reads that it may also remove, or that the snapshot does not hold. */
function readsAtRisk(root: string, snapshot: Snapshot, { effects: { reads, targets } }: Command): string[] {
  const removed = new Set(targets.flatMap(({ path, how }) => (how === "remove" ? path : [])));
  const isKept = (path: string): boolean =>
    path === root || "mode" in (entryAt(snapshot, nameIn(root, path).replaceAll(sep, "/")) ?? {});
  return reads.filter((path) => removed.has(path) || !isKept(path));
}

function lister(context: WorkContext, root: string, { effects }: Command): () => Promise<Set<string>> {
  const paths = effects.targets.map(({ path }) => path);
  return () => listUnignored(context, root, listNamed(root, paths));
}

/** Without this record, an undo would pass over the command as if it had changed nothing. */
function recordUncovered(workspace: Workspace, title: string, why: string): void {
  const heading = { kind: "command" as const, title, gaps: [{ what: `"${excerpt(title, 60)}"`, why }] };
  const record = (): void => finishPatch(workspace, openPatch(workspace, realLocation(workspace.root), heading, []));
  bestEffort(() => workspace.services.store.transaction(record));
}

/** A signal that follows `signal` after a while. */
function afterPatience(signal: AbortSignal): { signal: AbortSignal; end(): void } {
  const late = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const start = (): void => void (timer = setTimeout(() => late.abort(), PATIENCE_AFTER_CANCEL_MS));
  if (signal.aborted) start();
  else signal.addEventListener("abort", start);
  return {
    signal: late.signal,
    end() {
      clearTimeout(timer);
      signal.removeEventListener("abort", start);
    },
  };
}

function omissionWarnings({ settings }: WorkContext, snapshot: Snapshot): Warning[] {
  const omitted = omissions(snapshot);
  const subjects = {
    ignored: "ignored files",
    large: `files over ${settings.checkpoints.max_file_mib} MiB`,
    unreadable: "unreadable or special files",
  };
  return Object.entries(subjects).flatMap(([reason, subject]) => {
    const paths = omitted.filter((entry) => entry.omitted === reason).map((entry) => entry.path);
    const gist = `Undo does not cover what commands do to ${subject}`;
    return paths.length > 0 ? [{ gist, detail: someOf(paths.sort((a, b) => a.length - b.length)) }] : [];
  });
}

function giveUp(workspace: Workspace, title: string, error: unknown): Warning {
  const detail = toFailure(error).message.replace(/\.$/, "");
  recordUncovered(workspace, title, `no checkpoint was taken: ${detail}`);
  if (error instanceof TooLarge) return { gist: "Undo covers edits here, but not what commands do", detail };
  return { gist: `A checkpoint failed (${detail})`, detail: "while that lasts, commands cannot be undone" };
}

/** By the system's clock, which is the one that stamps files. */
function markRunning(store: Store, id: string, forMs: number): void {
  const until = new Date(Date.now() + forMs).toISOString();
  bestEffort(() => store.run("UPDATE open_checkpoints SET running_until = ? WHERE id = ?", until, id));
}

function forget(store: Store, id: string): void {
  bestEffort(() => store.run("DELETE FROM open_checkpoints WHERE id = ?", id));
}

function bestEffort(write: () => unknown): void {
  try {
    write();
  } catch {
    // The store cannot be written. The run fails at its next event, and the next process finds the open checkpoint.
  }
}
