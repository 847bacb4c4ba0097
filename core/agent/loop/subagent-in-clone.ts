import * as z from "zod";
import { toFailure } from "../../base/errors.ts";
import type { Mutex } from "../../base/mutex.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import { someOf } from "../../base/text.ts";
import { withoutRepository } from "../../platform/environment.ts";
import { isUnanswered } from "../../schema/approval.ts";
import { diffLines } from "../../schema/file-preview.ts";
import { Sandbox } from "../../services/sandbox/sandbox.ts";
import { withWorkspaceLock } from "../../services/workspace/commit/lock.ts";
import { BackgroundCommands } from "../tools/background-commands.ts";
import { offer } from "../tools/change-files.ts";
import { bounded } from "../tools/command-output.ts";
import type { Delegation } from "../tools/delegate.ts";
import { tool, type ToolResult } from "../tools/tool.ts";
import { callTool, newCallId } from "./call-tool.ts";
import type { SubagentClone } from "./host.ts";
import type { Run } from "./run.ts";

type Work = (place: Run) => Promise<ToolResult>;

const NO_CHANGES: Merge = { text: "It changed no file." };

/** Does a subagent's work in a clone of its own, and then proposes its changes as an edit of the parent's. */
export async function workInClone(parent: Run, delegation: Delegation, turn: Mutex, work: Work): Promise<ToolResult> {
  const sandbox = new Sandbox(`${parent.sessionId} ${delegation.call_id}`);
  const clone = await turn.run(() => openClone(parent, delegation, sandbox));
  if (!clone) return turn.run(() => work(parent));

  let whyKept: string | undefined = "Its run ended before its changes were merged.";
  let hasChanges = false;
  try {
    const ended = await Promise.allSettled([workIn(parent, clone, sandbox, work)]);
    const { diff, root, notes } = await clone.save();
    hasChanges = diff.length > 0;
    if (ended[0].status === "rejected") throw ended[0].reason;
    const report = ended[0].value;

    const merge = hasChanges ? await turn.run(() => mergeBack(parent, clone, delegation)) : NO_CHANGES;
    whyKept = merge.problem;
    const lines = [report.output, merge.text, ...notes];
    if (notes.length > 0) lines.push(`Its copy of the workspace is kept in ${clone.cwd}.`);
    if (merge.hasConflict) {
      const shown = diff.filter(({ path }) => !isLikelySecret(path)).flatMap((file) => diffLines(file, root));
      lines.push(
        "To have them, make these edits yourself:",
        await bounded(shown.map(({ text }) => text).join("\n"), parent),
      );
    }
    return { output: lines.filter(Boolean).join("\n\n"), failed: report.failed || whyKept !== undefined };
  } finally {
    await clone.close(whyKept);
    if (hasChanges && whyKept !== undefined) {
      const id = clone.id.slice(0, 8);
      const text = `The changes of the subagent "${delegation.title}" wait as a task. ${whyKept} See palyra tasks review ${id}.`;
      await parent.log.append({ type: "notice", level: "warning", text });
    }
  }
}

/** Undefined where no clone can be made, as on a full disk. */
async function openClone(parent: Run, delegation: Delegation, sandbox: Sandbox): Promise<SubagentClone | undefined> {
  try {
    return await parent.host.openClone?.(delegation, sandbox.temporaryFolder);
  } catch (error) {
    parent.signal.throwIfAborted();
    const text = `The subagent "${delegation.title}" works in the workspace itself, as that could not be copied. ${toFailure(error).message}`;
    await parent.log.append({ type: "notice", level: "warning", text });
    return undefined;
  }
}

/** Its sandbox and background commands are its own, and end with it. */
async function workIn(parent: Run, { cwd, host }: SubagentClone, sandbox: Sandbox, work: Work): Promise<ToolResult> {
  const background = new BackgroundCommands(parent.outputFolder);
  // It has no `origin`, since the run's undo takes back the merged edit, and not the steps in the clone.
  const workspace = { root: cwd, services: parent.workspace.services };
  sandbox.connections.startRun(parent.audience === "chat");
  try {
    return await work({ ...parent, host, workspace, sandbox, background, env: withoutRepository(parent.env) });
  } finally {
    sandbox.connections.endRun();
    await background.close().finally(() => sandbox.close());
  }
}

interface Merge {
  /** For the model. */
  text: string;
  /** Set unless the workspace has the changes now. */
  problem?: string;
  hasConflict?: boolean;
}

/** The journal shows the merge as a call. The model did not make it, and gets its result with the subagent's report. */
async function mergeBack(parent: Run, clone: SubagentClone, { title }: Delegation): Promise<Merge> {
  const { workspace, signal } = parent;
  const { plan, conflicts } = await withWorkspaceLock(workspace, signal, () => clone.merge(workspace));
  if (conflicts.length > 0) {
    const problem = `They conflict with other changes in ${someOf(conflicts.map(({ path }) => path))}.`;
    return { text: `None of its changes are in the workspace. ${problem}`, problem, hasConflict: true };
  }
  if (plan.changes.length === 0) return { text: "The workspace has all of its changes already." };

  const input = z.object({ subagent: z.string() });
  const merge = tool({ name: "merge_changes", description: plan.title, input, plan: () => offer(plan, parent) });
  const call = { id: newCallId(), name: merge.name, arguments: JSON.stringify({ subagent: title }) };
  const { status, output } = await callTool({ ...parent, tools: [merge] }, call);
  if (status === "completed") return { text: `Its changes are now in the workspace:\n${output}` };
  const refusal = isUnanswered({ status, output }) ? "Nobody answered about merging them." : "Merging them was denied.";
  const problem = status === "denied" ? refusal : "Merging them failed.";
  return { text: `None of its changes are in the workspace. ${output}`, problem };
}
