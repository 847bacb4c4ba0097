import { PalyraError } from "../../base/errors.ts";
import type { Proposal } from "../../schema/events.ts";
import type { FilePreview } from "../../schema/file-preview.ts";
import type { ToolCall } from "../../schema/model.ts";
import type { CallItem } from "../../schema/transcript.ts";
import { catchParked, type Parked } from "../../schema/wait.ts";
import { NEVER_STARTED, OUTCOME_UNKNOWN } from "../../services/sessions/history.ts";
import type { FileEdit } from "../../services/workspace/patch/edit.ts";
import { applyPatch } from "../tools/apply-patch.ts";
import { changeFiles } from "../tools/change-files.ts";
import type { Tool } from "../tools/tool.ts";
import { resumeHostQuestion } from "./ask-about-hosts.ts";
import { callTool, reportMergedEdit } from "./call-tool.ts";
import type { Run } from "./run.ts";

/** Starts the id of each call that merges a subagent's changes. */
export const MERGE_CALL = "merge_";

/** For a resumed run: ends the calls that Palyra made itself. If a question about one is still open, it parks the run again. */
export async function finishOwnCalls(run: Run, modelsCalls: ToolCall[]): Promise<void> {
  let parked: Parked | undefined;
  for (const [id, call] of run.resumed ?? []) {
    const { thread, action } = call.proposal;
    // A budget takes its answer at the next request, and a merge when its subagent is resumed.
    const isTakenLater = action?.type === "budget" || id.startsWith(MERGE_CALL);
    if (thread !== run.log.thread || isTakenLater || modelsCalls.some((other) => other.id === id)) continue;
    const waiting = await catchParked(finishOwnCall(run, call));
    parked ??= waiting;
  }
  if (parked) throw parked;
}

async function finishOwnCall(run: Run, { proposal, status }: CallItem): Promise<void> {
  const { action, call_id } = proposal;
  if (action?.type === "connect") return resumeHostQuestion(run, { ...proposal, action });
  if (action?.type === "edit") return resumeMergedEdit(run, proposal, action.files);
  if (status === "waiting") return;
  const output = status === "running" ? OUTCOME_UNKNOWN : NEVER_STARTED;
  await run.log.append({ type: "tool.finished", call_id, status: "interrupted", output });
}

/** Its plan is made again from what the user was shown. As with any resumed call, it runs only if that is the same. */
async function resumeMergedEdit(run: Run, { call_id, name, input }: Proposal, files: FilePreview[]): Promise<void> {
  const plan: Tool["plan"] = async (_, context) => changeFiles(files.map(editOf), { ...context, calledByUser: true });
  const call = { id: call_id, name, arguments: JSON.stringify(input) };
  const { output } = await callTool({ ...run, tools: [{ ...applyPatch, name, plan }] }, call);
  await reportMergedEdit(run, output);
}

function editOf({ operation, path, moved_from, texts }: FilePreview): FileEdit {
  if (operation === "delete") return { operation, path };
  if (!texts) throw new PalyraError("precondition", `Nothing was changed. Read ${path}, and make the edit again.`);
  const content = { type: "rewrite", text: texts.after } as const;
  return { operation: operation === "create" ? "create" : "update", path, from: moved_from ?? undefined, content };
}
