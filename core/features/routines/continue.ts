import { PalyraError } from "../../base/errors.ts";
import { nameIn } from "../../base/paths.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { StoredEvent } from "../../schema/events.ts";
import { isOver } from "../../schema/execution-status.ts";
import { isBoundToHistory } from "../../schema/model.ts";
import type { Session } from "../../schema/records/session.ts";
import { describeHunks } from "../../schema/workspace/result.ts";
import { bindSession } from "../../services/sessions/binding.ts";
import { conversationAt, copyEvents } from "../../services/sessions/branch.ts";
import { getSession, sessionByKey, touchSession } from "../../services/sessions/sessions.ts";
import { asData } from "./executions/prompt.ts";
import type { ExecutionRow } from "./executions/rows.ts";
import { previewPatch } from "./patch/apply.ts";
import { getRoutine } from "./routines.ts";

/** An ordinary session in the user's own checkout, which holds the execution's conversation. There is one for each. */
export function continueInChat(context: OperationContext, row: ExecutionRow): Session {
  const { store } = context;
  if (!isOver(row)) throw new PalyraError("precondition", `That execution is ${row.status}. Wait for it to end.`);
  const { workspace: cwd, session_id } = row;
  if (session_id === null) throw new PalyraError("precondition", "That execution has no conversation to go on from.");
  const source = getSession(store, session_id);
  const key = `routine-${row.id.slice(0, 8)}`;
  const system_prompt = { mode: "append", text: briefingOf(context, row) } as const;
  const events = inCheckout(conversationAt(context, source).flatMap(forChat), source.cwd, cwd);
  return store.transaction(() => {
    const isNew = !sessionByKey(store, cwd, key);
    const { id } = bindSession(context, { cwd, key, system_prompt, require_existing: false, reset: false });
    touchSession(context, id, `Routine: ${getRoutine(store, row.routine_id).name}`);
    if (isNew) copyEvents(context, id, events);
    return getSession(store, id);
  });
}

/** The chat has other tools and another folder, so all that was fixed for the routine is left behind. */
function forChat(event: StoredEvent): StoredEvent | [] {
  if (event.type === "session.prefix" || (event.type === "context" && event.topic)) return [];
  const isBound = event.type === "assistant.message" && event.native && isBoundToHistory(event.native);
  return isBound ? { ...event, native: undefined } : event;
}

/** The clone is soon pruned, so neither a link nor the model should be led there. */
function inCheckout(events: StoredEvent[], clone: string, checkout: string): StoredEvent[] {
  const [from = "", to = ""] = [clone, checkout].map((path) => JSON.stringify(path).slice(1, -1));
  return JSON.parse(JSON.stringify(events).replaceAll(from, () => to)) as StoredEvent[];
}

function briefingOf(context: OperationContext, row: ExecutionRow): string {
  const start =
    "The conversation began as a routine's run, in a clone. It now goes on with the user, in their own checkout.";
  if (!row.patch_status) return start;
  if (row.patch_status === "applied") return `${start} The user has applied that run's changes here.`;
  const patch = previewPatch(context, row).map(({ path, operation, hunks }) => ({
    path: nameIn(row.workspace, path),
    operation,
    diff: describeHunks(hunks),
  }));
  return `${start} That run's changes had not been applied here, so read a file before you rely on it. They were:\n${asData(patch)}`;
}
