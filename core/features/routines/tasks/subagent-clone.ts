import type { SubagentClone } from "../../../agent/loop/host.ts";
import type { CloneContext } from "../../../services/workspace/clones/base.ts";
import { getRow, updateRow } from "../executions/rows.ts";
import { mergeChanges, previewPatch } from "../patch/apply.ts";
import { loadFiles } from "../patch/capture.ts";
import { borrowClone, returnClone, saveChanges } from "./borrowed.ts";

/** A clone of `source` for a subagent. Changes that do not reach the parent's workspace wait as a task. */
export async function openSubagentClone(
  context: CloneContext,
  source: string,
  { title, task }: { title: string; task: string },
): Promise<Omit<SubagentClone, "host">> {
  const { services } = context;
  const { store } = services;
  const clone = await borrowClone(context, source, "subagent", { title: `Subagent: ${title}`, prompt: task });
  const { id } = clone;
  return {
    ...clone,
    async save() {
      await saveChanges(services, clone);
      const row = getRow(store, id);
      return { diff: previewPatch(services, row), root: row.workspace, notes: JSON.parse(row.notes) as string[] };
    },
    merge: (workspace) => mergeChanges(workspace, loadFiles(store, id), `Merge the changes of "${title}"`),
    async close(whyKept) {
      if (whyKept === undefined) updateRow(store, id, { patch_status: null });
      const status = context.signal.aborted ? "interrupted" : "completed";
      await returnClone(services, id, { status, reason: whyKept ?? null });
    },
  };
}
