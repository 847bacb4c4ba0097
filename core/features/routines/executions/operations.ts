import { sep } from "node:path";
import * as z from "zod";
import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { choice } from "../../../base/choice.ts";
import { PalyraError } from "../../../base/errors.ts";
import { pageInput, pageOf } from "../../../base/page.ts";
import { nameIn } from "../../../base/paths.ts";
import { operation, type OperationContext } from "../../../platform/operation.ts";
import type { StoredEvent } from "../../../schema/events.ts";
import { isOver, STATUSES } from "../../../schema/execution-status.ts";
import { FilePreview } from "../../../schema/file-preview.ts";
import { isBoundToHistory } from "../../../schema/model.ts";
import { CommandRecord, Execution } from "../../../schema/records/execution.ts";
import { Session } from "../../../schema/records/session.ts";
import { checksFirst } from "../../../schema/verification-wording.ts";
import { PatchResult } from "../../../schema/workspace/result.ts";
import { describeHunks } from "../../../schema/workspace/wording.ts";
import { bindSession } from "../../../services/sessions/binding.ts";
import { conversationAt, copyEvents } from "../../../services/sessions/branch.ts";
import { getSession, sessionByKey, touchSession } from "../../../services/sessions/sessions.ts";
import { pruneClones } from "../clone/prune.ts";
import { applyPatch, conflictsOf, discardPatch, previewPatch } from "../patch/apply.ts";
import { findRoutine, getRoutine } from "../routines.ts";
import { dispatchByHand, Dispatched } from "./dispatch.ts";
import { recoverExecutions } from "./execute.ts";
import { asData } from "./prompt.ts";
import { findExecution, getExecution, listExecutions, toExecution } from "./records.ts";
import { commandsOf } from "./result.ts";
import { eventOf, type ExecutionRow, notOverError, updateRow } from "./rows.ts";
import { stopExecution } from "./stop.ts";

/** A remote caller finds only the executions of the gateway's workspaces. */
const named = z.object({ id: z.string().describe("An id, or the start of one") });

export const list = operation({
  name: "executions.list",
  access: "viewer",
  reach: {},
  input: z.object({
    routine: z.string().optional(),
    cwd: z.string().optional().describe("Where the routine's name is looked up"),
    workspace: z.string().optional(),
    status: choice(STATUSES).optional(),
    waiting: z.boolean().optional().describe("Only those whose patch waits for a review"),
    limit: pageInput.limit,
    after: z.coerce.number().int().optional(),
  }),
  output: pageOf(Execution),
  async run(context, { routine, cwd, ...filter }) {
    await recoverExecutions(context);
    const routineId = routine === undefined ? undefined : findRoutine(context, { id: routine, cwd }).id;
    return listExecutions(context, { ...filter, routineId });
  },
});

export const show = operation({
  name: "executions.show",
  access: "viewer",
  reach: {},
  input: named,
  output: Execution,
  async run(context, { id }) {
    await recoverExecutions(context);
    return toExecution(context.store, findExecution(context, id));
  },
});

export const review = operation({
  name: "executions.review",
  access: "viewer",
  reach: {},
  input: named,
  output: Execution.extend({ payload: z.unknown(), commands: z.array(CommandRecord), diff: z.array(FilePreview) }),
  async run(context, { id }) {
    const { store } = context;
    await recoverExecutions(context);
    const row = findExecution(context, id);
    const payload = eventOf(row).payload ?? null;
    const execution = toExecution(store, row);
    const inPatch = ({ path }: FilePreview): string => nameIn(row.workspace, path).replaceAll(sep, "/");
    const diff = checksFirst(previewPatch(context, row), execution.verification, inPatch);
    return { ...execution, payload, commands: commandsOf(store, row), diff };
  },
});

export const apply = operation({
  name: "executions.apply",
  access: "operator",
  reach: {},
  input: named.extend({
    dry_run: z.boolean().default(false),
    markers: z.boolean().default(false).describe("Leave conflicts as markers in the files"),
  }),
  output: PatchResult,
  async run(context, { id, ...options }) {
    refuseInAgentShell(context.env, "apply a routine's patch");
    await recoverExecutions(context);
    const result = await applyPatch(context, findExecution(context, id), options);
    await pruneClones(context);
    return result;
  },
});

export const conflicts = operation({
  name: "executions.conflicts",
  access: "operator",
  reach: {},
  input: named,
  /** One sentence for each file that would keep the patch from being applied now. */
  output: z.object({ conflicts: z.array(z.string()) }),
  run: async (context, { id }) => ({ conflicts: await conflictsOf(context, findExecution(context, id)) }),
});

export const discard = operation({
  name: "executions.discard",
  access: "operator",
  reach: {},
  input: named,
  output: Execution,
  async run(context, { id: typed }) {
    refuseInAgentShell(context.env, "discard a routine's patch");
    await recoverExecutions(context);
    const { id } = findExecution(context, typed);
    discardPatch(context, id);
    await pruneClones(context);
    return getExecution(context.store, id);
  },
});

export const toChat = operation({
  name: "executions.continue",
  access: "operator",
  reach: {},
  input: named,
  output: Session,
  run: (context, { id }) => continueInChat(context, findExecution(context, id)),
});

/** With the same event, and the routine as it is now. It waits its turn under any concurrency policy. */
export const rerun = operation({
  name: "executions.rerun",
  access: "operator",
  reach: {},
  input: named,
  output: Dispatched,
  async run(context, { id }) {
    const row = findExecution(context, id);
    const routine = findRoutine(context, { id: row.routine_id });
    const reason = `A rerun of execution ${row.id.slice(0, 8)}`;
    const event = { ...eventOf(row), dedupe_key: undefined, rerun_of: row.id, reason };
    const dispatched = await dispatchByHand(context, routine, event, { byHand: true, delayMs: 0 });
    // Or the event would run once more by itself.
    updateRow(context.store, row.id, { awaits_model: 0 });
    return dispatched;
  },
});

/** One that is running ends soon after this returns. */
export const cancel = operation({
  name: "executions.cancel",
  access: "operator",
  reach: {},
  input: named,
  output: Execution,
  async run(context, { id }) {
    const { store, caller } = context;
    await recoverExecutions(context);
    return store.transaction(() => {
      const row = findExecution(context, id);
      if (isOver(row)) throw new PalyraError("precondition", `That execution has ended: it is ${row.status}.`);
      const reason = `Cancelled by ${caller.principal}.`;
      stopExecution(context, row, reason);
      return getExecution(store, row.id);
    });
  },
});

/** An ordinary session in the user's own checkout, which holds the execution's conversation. There is one for each. */
function continueInChat(context: OperationContext, row: ExecutionRow): Session {
  const { store } = context;
  if (!isOver(row)) throw notOverError(row);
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
