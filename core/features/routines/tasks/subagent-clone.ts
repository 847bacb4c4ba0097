import { existsSync } from "node:fs";
import type { SubagentClone } from "../../../agent/loop/host.ts";
import type { Delegation } from "../../../agent/tools/delegate.ts";
import type { Services } from "../../../platform/services.ts";
import type { RunContext } from "../../../schema/run-policy.ts";
import type { CloneContext } from "../../../services/workspace/clones/base.ts";
import { holdClone } from "../executions/park.ts";
import { type ExecutionRow, getRow, updateRow } from "../executions/rows.ts";
import { mergeChanges, previewPatch } from "../patch/apply.ts";
import { loadFiles } from "../patch/capture.ts";
import { borrowClone, type BorrowedClone, deleteTask, returnClone, saveChanges } from "./borrowed.ts";

/** A clone of the run's workspace for a subagent. Changes that do not reach the parent's workspace wait as a task. */
export async function openSubagentClone(
  context: CloneContext,
  { sessionId, cwd, isResumed }: RunContext,
  { call_id, title, task, hasBegun }: Delegation & { hasBegun: boolean },
): Promise<Omit<SubagentClone, "host"> | undefined> {
  const { services } = context;
  const { store } = services;
  const held = isResumed ? await takeHeldClone(services, sessionId, call_id) : undefined;
  if (hasBegun && !held) return undefined;
  const lentTo = { lent_to_session: sessionId, lent_to_call: call_id };
  const clone =
    held ?? (await borrowClone(context, cwd, "subagent", { title: `Subagent: ${title}`, prompt: task }, lentTo));
  const { id } = clone;
  return {
    ...clone,
    async save() {
      await saveChanges(services, clone);
      const row = getRow(store, id);
      return { diff: previewPatch(services, row), root: row.workspace, notes: JSON.parse(row.notes) as string[] };
    },
    merge: (workspace) => mergeChanges(workspace, loadFiles(store, id), `Merge the changes of "${title}"`),
    hold: async () => holdClone(services, id),
    async close(whyKept) {
      if (whyKept === undefined) updateRow(store, id, { patch_status: null });
      const status = context.signal.aborted ? "interrupted" : "completed";
      await returnClone(services, id, { status, reason: whyKept ?? null });
    },
  };
}

async function takeHeldClone(
  services: Services,
  sessionId: string,
  callId: string,
): Promise<BorrowedClone | undefined> {
  const { store, owners } = services;
  const sql = "SELECT * FROM executions WHERE lent_to_session = ? AND lent_to_call = ? ORDER BY seq DESC";
  const row = store.get<ExecutionRow>(sql, sessionId, callId);
  if (!row) return undefined;
  const { id, cwd, patch_status } = row;
  if (cwd === null || !existsSync(cwd)) {
    // A process was killed while it made or removed the clone.
    if (patch_status === null) await deleteTask(services, id);
    return undefined;
  }
  updateRow(store, id, { status: "running", owner: owners.self(), reason: null, wait: null, finished_at: null });
  return { id, cwd };
}
