import { resolve } from "node:path";
import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { isInside, realLocation } from "../../base/paths.ts";
import { originalOf } from "../../base/project-folders.ts";
import { assertFolder, isFolder, projectOf } from "../../base/project.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { Mode, MODES } from "../../schema/modes.ts";
import { ClientPrompt, type Session } from "../../schema/records/session.ts";
import { projectSettings } from "../settings/project.ts";
import { clonesFolder } from "../workspace/clones/folders.ts";
import { appendEvent, assertReadable, firstSeq, lastSeq } from "./journal.ts";
import { assertIdle, recoverRuns } from "./runs/ownership.ts";
import {
  assertNoRoutines,
  createSession,
  getSession,
  labelSession,
  moveSession,
  sessionByKey,
  sessionByLabel,
  setAdditionalDirectories,
  setClientPrompt,
  switchMode,
} from "./sessions.ts";

const MAX_ROOTS = 64;

export const Name = z.string().trim().min(1).max(200);

/** Which session a client means. Keys and labels are names within one project. */
export const Binding = z.object({
  cwd: z.string(),
  /** All of the additional directories. Without it, the session keeps those it has. */
  additional_directories: z.array(z.string()).max(MAX_ROOTS).optional(),
  system_prompt: ClientPrompt.optional(),
  id: z.string().optional(),
  key: Name.optional(),
  label: Name.optional(),
  /** The session keeps it. Without it, a new session starts in the default mode. */
  mode: Mode.optional(),
  require_existing: z.boolean().default(false),
  reset: z.boolean().default(false),
  /** A session that works in a worktree of `cwd` stays there. The client must then call `tasks.enter`. */
  keep_worktree: z.boolean().optional(),
});
type Binding = z.infer<typeof Binding>;

/** Finds or creates the session, and leaves it ready for a prompt. */
export function bindSession(services: OperationContext, binding: Binding): Session {
  const { store } = services;
  const project = projectOf(binding.cwd);
  const cwd = resolve(binding.cwd);
  assertFolder(cwd);
  const others = binding.additional_directories && additionalDirectories(cwd, binding.additional_directories);
  recoverRuns(services);
  return store.transaction(() => {
    const session = findBound(services, binding) ?? startSession(services, cwd, binding.key);
    assertReadable(store, session.id);
    assertNoRoutines(session);
    const isElsewhere = projectOf(session.cwd) !== project;
    const isInWorktree = isElsewhere && isWorktreeOf(services, session, project);
    if (!isInWorktree || !binding.keep_worktree) {
      if (isElsewhere && isFolder(session.cwd)) {
        const wayOut = isInWorktree
          ? "Go on with it in a terminal, or apply its task first."
          : "Open it from that folder.";
        throw new PalyraError("invalid", `This session belongs to ${session.cwd}. ${wayOut}`);
      }
      // The same folder under another spelling, or a project that was moved.
      if (session.cwd !== cwd) moveSession(store, session.id, cwd);
    }
    if (others) setAdditionalDirectories(store, session.id, others);
    if (binding.system_prompt) setClientPrompt(store, session.id, binding.system_prompt);
    if (binding.mode) switchMode(services, session.id, binding.mode);
    if (binding.label) labelSession(store, session.id, binding.label);
    if (binding.reset) resetSession(services, session.id);
    return getSession(store, session.id);
  });
}

/** It also holds once the clone has been removed. */
function isWorktreeOf(services: Services, { id, cwd }: Session, project: string): boolean {
  const isListed = services.store.get("SELECT 1 FROM sessions WHERE id = ? AND project = ?", id, project) !== undefined;
  return isListed && isInside(realLocation(clonesFolder(services)), cwd);
}

/** A folder inside another root adds nothing to it, and its changes would be recorded twice. */
function additionalDirectories(cwd: string, folders: string[]): string[] {
  for (const folder of folders) assertFolder(projectOf(folder));
  const reals = folders.map((folder) => realLocation(folder));
  const isCovered = (real: string, index: number): boolean =>
    isInside(realLocation(cwd), real) ||
    reals.some((other, place) => (other === real ? place < index : isInside(other, real)));
  return folders.filter((folder, index) => !isCovered(realLocation(folder), index)).map((folder) => resolve(folder));
}

function startSession(services: Services, cwd: string, key: string | undefined): Session {
  return createSession(services, { cwd, key, mode: projectSettings(services, cwd).settings.approvals.default_mode });
}

export function findBound(
  { store }: Services,
  { cwd, id, key, label, require_existing }: Binding,
): Session | undefined {
  if (id !== undefined) return getSession(store, id);
  const [name, byName] = key ? [key, sessionByKey] : [label, sessionByLabel];
  // An accent is one character as it is typed, and two in a name that macOS has listed.
  const spellings = name ? [...new Set([name, name.normalize("NFC"), name.normalize("NFD")])] : [];
  const session = spellings.reduce<Session | undefined>((found, each) => found ?? byName(store, cwd, each), undefined);
  if (session || !require_existing) return session;
  if (!key && !label) throw new PalyraError("invalid", "Requiring an existing session needs its key or its label.");
  throw new PalyraError("not_found", `No session in ${cwd} has the ${key ? `key "${key}"` : `label "${label}"`}.`);
}

/** Call it inside a transaction. */
export function resetSession(services: Services, sessionId: string): void {
  const { store } = services;
  assertIdle(store, sessionId);
  if (lastSeq(store, sessionId) === firstSeq(store, sessionId)) return;
  appendEvent(services, { sessionId, runId: null }, { type: "session.reset" });
}

/** A run in a channel counts as a script's here: others may write there, and its route sets its mode. */
const IS_NOT_USERS = "(scripted OR session_id IN (SELECT session_id FROM channel_log WHERE session_id IS NOT NULL))";

/**
 * The session to continue in the project at `cwd`: the user's latest chat, or else the latest of any kind.
 * `mode` is set where a script has left it in a looser mode than the user's own.
 */
export function latestSession(services: Services, cwd: string): { id: string; mode?: Mode } {
  const { store } = services;
  const run = store.get<{ session_id: string; mode: Mode; is_not_users: number }>(
    `SELECT session_id, runs.mode, ${IS_NOT_USERS} AS is_not_users FROM runs JOIN sessions ON sessions.id = session_id
     WHERE project = ? AND routine_id IS NULL ORDER BY is_not_users, runs.rowid DESC LIMIT 1`,
    originalOf(cwd),
  );
  if (!run) throw new PalyraError("not_found", `There is no session to continue in ${cwd}. Run palyra to start one.`);
  const { id, mode } = getSession(store, run.session_id);
  const sql = `SELECT ${IS_NOT_USERS} AS is_not_users FROM runs WHERE session_id = ? ORDER BY rowid DESC LIMIT 1`;
  if (!store.get<{ is_not_users: number }>(sql, id)?.is_not_users) return { id };

  const own = run.is_not_users ? projectSettings(services, cwd).settings.approvals.default_mode : run.mode;
  return MODES.indexOf(own) < MODES.indexOf(mode) ? { id, mode: own } : { id };
}
