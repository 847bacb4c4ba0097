import { randomUUID } from "node:crypto";
import { timestamp } from "../../clock.ts";
import { toFailure } from "../../errors.ts";
import type { Store } from "../../store/store.ts";
import type { WorkContext } from "../../tools/tool.ts";
import { someOf } from "../../wording.ts";
import { type Boundary, boundaryOf, contains } from "../boundary.ts";
import { expireIfDue } from "../history/expiry.ts";
import { finishPatch, openPatch, pathsEditedSince } from "../history/records.ts";
import { listUnignored, TooLarge } from "./listing.ts";
import { scan } from "./scan.ts";
import { differences, loadSnapshot, omissions, saveSnapshot, type Snapshot } from "./snapshot.ts";

/** After a kill, changes count as the command's up to two of these after its last sign of life. */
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
  close(): Promise<Warning[]>;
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
}

/**
 * Takes the snapshot that comes before a command. A failure is a warning, since the command should still run.
 * `except` is the real path of a folder whose changes another checkpoint records.
 */
export async function openCheckpoint(context: WorkContext, title: string, except?: string): Promise<Checkpoint> {
  const { workspace, signal } = context;
  const { services, origin } = workspace;
  const { store, owners, clock } = services;
  const boundary = boundaryOf(workspace);
  const id = randomUUID();
  try {
    expireIfDue(services);
    // While this row is there, no content expires.
    const insert =
      "INSERT INTO open_checkpoints (id, root, title, session_id, run_id, owner) VALUES (?, ?, ?, ?, ?, ?)";
    store.run(insert, id, boundary.root, title, origin?.sessionId ?? null, origin?.runId ?? null, owners.self());
    const list = (): Promise<Set<string>> => listUnignored(context, boundary.root);
    const previous = loadSnapshot(store, boundary.root);
    const before = await scan(context, { boundary, list, previous, follows: false });
    store.transaction(() => {
      saveSnapshot(services, boundary.root, before, previous);
      store.run("UPDATE open_checkpoints SET started_at = ? WHERE id = ?", timestamp(clock), id);
    });

    const beat = (): void => markRunning(store, id, 2 * HEARTBEAT_MS);
    beat();
    const heartbeat = setInterval(beat, HEARTBEAT_MS);
    return {
      warnings: omissionWarnings(context, before),
      close() {
        clearInterval(heartbeat);
        markRunning(store, id, 1);
        return closeCheckpoint(context, id, before, { except });
      },
    };
  } catch (error) {
    forget(store, id);
    signal.throwIfAborted();
    return { warnings: [failureWarning(error)], close: async () => [] };
  }
}

/** Records what a command did whose process was killed, or did not wait. Later changes are taken for the user's. */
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
  const until = Date.parse(open.running_until ?? open.started_at);
  return closeCheckpoint({ ...context, workspace }, open.id, loadSnapshot(store, open.root), { until });
}

async function closeCheckpoint(
  context: WorkContext,
  id: string,
  before: Snapshot,
  { until = Infinity, except }: { until?: number; except?: string },
): Promise<Warning[]> {
  const { workspace } = context;
  const { services } = workspace;
  const { store } = services;
  const patience = afterPatience(context.signal);
  try {
    const boundary = boundaryOf(workspace);
    const { after, warnings } = await scanAgain({ ...context, signal: patience.signal }, boundary, before);
    store.transaction(() => {
      const open = store.get("SELECT * FROM open_checkpoints WHERE id = ?", id) as OpenCheckpoint;
      const edited = pathsEditedSince(services, open.started_at ?? "");
      const isElsewhere = (path: string): boolean =>
        edited.has(path) || (except !== undefined && contains(except, path));
      const changes = differences(open.root, before, after).filter(
        (change) => !isElsewhere(change.path) && (change.after?.stamp?.[2] ?? 0) <= until,
      );
      if (changes.length > 0) {
        finishPatch(workspace, openPatch(workspace, open.root, { kind: "command", title: open.title }, changes));
      }
      saveSnapshot(services, open.root, after, before);
      store.run("DELETE FROM open_checkpoints WHERE id = ?", id);
    });
    return warnings;
  } catch (error) {
    if (patience.signal.aborted) bestEffort(store, "UPDATE open_checkpoints SET owner = NULL WHERE id = ?", id);
    else forget(store, id);
    return patience.signal.aborted ? [] : [failureWarning(error)];
  } finally {
    patience.end();
  }
}

async function scanAgain(
  context: WorkContext,
  boundary: Boundary,
  previous: Snapshot,
): Promise<{ after: Snapshot; warnings: Warning[] }> {
  try {
    const list = (): Promise<Set<string>> => listUnignored(context, boundary.root);
    const after = await scan(context, { boundary, list, previous, follows: true });
    return { after, warnings: omissionWarnings(context, after) };
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    const after = await scan(context, { boundary, list: async () => new Set(), previous, follows: true });
    return {
      after,
      warnings: [{ gist: "Undo does not cover the files that this command added", detail: error.message }],
    };
  }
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

function failureWarning(error: unknown): Warning {
  const detail = toFailure(error).message.replace(/\.$/, "");
  if (error instanceof TooLarge) return { gist: "Undo covers edits here, but not what commands do", detail };
  return { gist: `A checkpoint failed (${detail})`, detail: "while that lasts, commands cannot be undone" };
}

/** By the system's clock, which is the one that stamps files. */
function markRunning(store: Store, id: string, forMs: number): void {
  const until = new Date(Date.now() + forMs).toISOString();
  bestEffort(store, "UPDATE open_checkpoints SET running_until = ? WHERE id = ?", until, id);
}

function forget(store: Store, id: string): void {
  bestEffort(store, "DELETE FROM open_checkpoints WHERE id = ?", id);
}

function bestEffort(store: Store, sql: string, ...values: string[]): void {
  try {
    store.run(sql, ...values);
  } catch {
    // The row stays as it is, and whoever comes after this process deals with it.
  }
}
