import { join } from "node:path";
import { PalyraError } from "../../base/errors.ts";
import { type Page, toPage } from "../../base/page.ts";
import { realLocation } from "../../base/paths.ts";
import { isFolder } from "../../base/project.ts";
import { excerpt } from "../../base/text.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { resolveId, type Store } from "../../platform/store/store.ts";
import type { EventOf } from "../../schema/events.ts";
import type { Session } from "../../schema/records/session.ts";
import type { Checkpoint, Rewind, RewindRequest, UndoResult } from "../../schema/workspace/result.ts";
import { describeGaps } from "../../schema/workspace/wording.ts";
import { areUndone, filesChangedBy, patchesOfRuns } from "../workspace/history/queries.ts";
import type { PatchRecord } from "../workspace/history/records.ts";
import { undo, type UndoRequest } from "../workspace/history/undo.ts";
import { openWorkspace } from "../workspace/recovery.ts";
import { byRoot, type Workspace } from "../workspace/workspace.ts";
import { assertReach } from "./access.ts";
import { effectiveEvents } from "./history.ts";
import { appendEvent, assertReadable, firstSeq, readEvents } from "./journal.ts";
import { assertIdle, recoverRuns } from "./runs/ownership.ts";

const PROMPT_LENGTH = 80;

/** A run's start: the point that a rewind goes back to. */
interface Start {
  id: string;
  seq: number;
  at: string;
}

export async function listCheckpoints(
  services: Services,
  session: Session,
  { limit, after }: { limit: number; after?: string },
): Promise<Page<Checkpoint>> {
  const { store } = services;
  if (isFolder(session.cwd)) await openWorkspace(services, session.cwd);
  const starts = startsOf(store, session.id);
  const from = after === undefined ? 0 : starts.findIndex(({ id }) => id === after) + 1;
  if (after !== undefined && from === 0) throw new PalyraError("invalid", `"${after}" is not a cursor from this list.`);
  const remembered = rememberedRuns(store, session.id);
  const checkpoints = starts.slice(from, from + limit + 1).map(({ id, at }) => {
    const patches = patchesOfRuns(store, [id]);
    return {
      id,
      created_at: at,
      prompt: promptOf(store, id),
      file_count: filesChangedBy(store, patches).length,
      undone: areUndone(patches),
      in_conversation: remembered.has(id),
    };
  });
  return toPage(checkpoints, limit, ({ id }) => id);
}

/** Goes back to just before a run. The files go first, since only they can refuse. */
export async function rewindSession(
  services: OperationContext,
  session: Session,
  request: RewindRequest,
): Promise<Rewind> {
  const { store } = services;
  const { what, dry_run } = request;
  recoverRuns(services);
  assertIdle(store, session.id);
  assertReadable(store, session.id);
  const starts = startsOf(store, session.id);
  const remembered = rememberedRuns(store, session.id);
  const start = findStart(store, starts, remembered, request.to);
  if (what !== "files" && start.seq < firstSeq(store, session.id)) {
    throw new PalyraError("precondition", "The session was reset after that run, so only its files can be rewound.");
  }

  const runIds = starts.filter(({ seq }) => seq >= start.seq).map(({ id }) => id);
  const prompt = promptOf(store, start.id);
  const files = what === "conversation" ? null : await undoRuns(services, session, runIds, request);
  if (!dry_run) {
    store.durably(() => {
      assertIdle(store, session.id);
      const marker = { type: "session.rewound", what, from_seq: start.seq, prompt } as const;
      appendEvent(services, { sessionId: session.id, runId: null }, marker);
      if (!files?.not_undone.length) return;
      const text = `Not undone: ${describeGaps(files.not_undone).join("; ")}.`;
      appendEvent(services, { sessionId: session.id, runId: null }, { type: "notice", level: "warning", text });
    });
  }
  const forgotten = what === "files" ? 0 : runIds.filter((id) => remembered.has(id)).length;
  return { id: session.id, to: start.id, prompt, what, dry_run, runs_forgotten: forgotten, files };
}

/** Each root is a patch of its own, so all are tried before any is changed. */
async function undoRuns(
  services: OperationContext,
  session: Session,
  runIds: string[],
  request: RewindRequest,
): Promise<UndoResult> {
  const { workspace: main } = await openWorkspace(services, session.cwd);
  for (const root of session.additional_directories.filter(isFolder)) await openWorkspace(services, root);
  const changed = (): PatchRecord[] => patchesOfRuns(services.store, runIds);
  const others = byRoot(main, changed()).flatMap(([own]) => (own !== main && isFolder(own.root) ? own : []));
  // The runs may have changed a root that the session no longer has.
  await assertReach(services, { roots: "folder" }, { roots: others.map(({ root }) => root) });
  const undoIn = (own: Workspace, options: UndoRequest): Promise<UndoResult> =>
    undo(own, () => changed().filter(({ root }) => root === realLocation(own.root)), options);

  const how = { ...request, isPart: request.what === "both" || others.length > 0 };
  for (const other of others) await undoIn(other, { ...how, dry_run: true });
  const result = await undoIn(main, how);
  for (const other of others) {
    const {
      id,
      files_touched,
      refs_touched,
      index_touched,
      notes,
      skipped,
      not_undone,
      diff = [],
    } = await undoIn(other, how);
    // No id means that nothing was written.
    result.id ??= id;
    result.files_touched.push(...files_touched.map((file) => ({ ...file, path: join(other.root, file.path) })));
    result.refs_touched.push(...refs_touched);
    result.index_touched.push(...index_touched);
    result.notes.push(...notes);
    result.skipped.push(...skipped.map((name) => join(other.root, name)));
    result.not_undone.push(...not_undone.map((gap) => ({ ...gap, what: `${gap.what} (in ${other.root})` })));
    result.diff?.push(...diff);
  }
  return result;
}

/** The latest first. */
function startsOf(store: Store, sessionId: string): Start[] {
  const sql =
    "SELECT run_id AS id, seq, at FROM events WHERE session_id = ? AND type = 'run.started' ORDER BY seq DESC";
  return store.all<Start>(sql, sessionId);
}

function rememberedRuns(store: Store, sessionId: string): Set<string | null> {
  return new Set(effectiveEvents(readEvents(store, sessionId, firstSeq(store, sessionId))).map(({ run_id }) => run_id));
}

function findStart(store: Store, starts: Start[], remembered: Set<string | null>, typed: string | undefined): Start {
  const id = typed === undefined ? undefined : resolveId(store, "runs", "checkpoint", typed);
  const start = starts.find((candidate) => (id ? candidate.id === id : remembered.has(candidate.id)));
  if (start) return start;
  throw new PalyraError("not_found", id ? `"${typed}" is of another session.` : "This session has no run to rewind.");
}

function promptOf(store: Store, runId: string): string {
  const sql = "SELECT data FROM events WHERE run_id = ? AND type = 'user.message' ORDER BY seq LIMIT 1";
  const row = store.get<{ data: string }>(sql, runId);
  const parts = row ? (JSON.parse(row.data) as EventOf<"user.message">).prompt : [];
  return excerpt(parts.map((part) => (part.type === "text" ? part.text : "")).join(" "), PROMPT_LENGTH);
}
