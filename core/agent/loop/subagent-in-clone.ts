import * as z from "zod";
import { toFailure } from "../../base/errors.ts";
import type { Mutex } from "../../base/mutex.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import { someOf } from "../../base/text.ts";
import { withoutRepository } from "../../platform/environment.ts";
import { isUnanswered } from "../../schema/approval.ts";
import { diffLines } from "../../schema/file-preview.ts";
import { Parked } from "../../schema/wait.ts";
import type { Sandbox } from "../../services/sandbox/sandbox.ts";
import { withWorkspaceLock } from "../../services/workspace/commit/lock.ts";
import type { Plan } from "../../services/workspace/plan/plan.ts";
import { BackgroundCommands } from "../tools/background-commands.ts";
import { offer } from "../tools/change-files.ts";
import { bounded } from "../tools/command-output.ts";
import type { Delegation } from "../tools/delegate.ts";
import { tool, type ToolResult } from "../tools/tool.ts";
import { callTool, type Outcome } from "./call-tool.ts";
import { outcomeOf } from "./execute-run.ts";
import type { SubagentClone } from "./host.ts";
import { MERGE_CALL } from "./own-calls.ts";
import type { Run } from "./run.ts";

type Work = (place: Run) => Promise<ToolResult>;

const NO_CHANGES: Merge = { text: "It changed no file." };

/** Does a subagent's work in a clone of its own, and then proposes its changes as an edit of the parent's. */
export async function workInClone(parent: Run, delegation: Delegation, turn: Mutex, work: Work): Promise<ToolResult> {
  const sandbox = parent.sandbox.forSubagent(delegation.call_id);
  const clone = await turn.run(() => openClone(parent, delegation, sandbox));
  const merged = (await mergesOf(parent, delegation)).find(({ status }) => status === "completed");
  if (merged) {
    // Its process ended after the merge, perhaps while it removed the clone.
    await clone?.close();
    const report = await work(parent);
    return { ...report, output: `${report.output}\n\n${mergeAfter(merged).text}` };
  }
  if (!clone) return turn.run(() => work(parent));

  let whyKept: string | undefined = "Its run ended before its changes were merged.";
  let hasChanges = false;
  let goesOn = false;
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
  } catch (error) {
    goesOn = willBeResumed(parent, error);
    throw error;
  } finally {
    await (goesOn ? clone.hold() : clone.close(whyKept));
    if (!goesOn && hasChanges && whyKept !== undefined) {
      const id = clone.id.slice(0, 8);
      const text = `The changes of the subagent "${delegation.title}" wait as a task. ${whyKept} See palyra tasks review ${id}.`;
      await parent.log.append({ type: "notice", level: "warning", text });
    }
  }
}

function willBeResumed({ canPark = false, signal }: Run, error: unknown): boolean {
  return canPark && (signal.aborted ? outcomeOf(error, signal).status === "interrupted" : error instanceof Parked);
}

/** Undefined where no clone can be made, as on a full disk, and for a subagent that has begun without one. */
async function openClone(parent: Run, delegation: Delegation, sandbox: Sandbox): Promise<SubagentClone | undefined> {
  const hasBegun = parent.resumed?.get(delegation.call_id)?.subagent !== undefined;
  try {
    return await parent.host.openClone?.({ ...delegation, hasBegun }, sandbox.temporaryFolder);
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
async function mergeBack(parent: Run, clone: SubagentClone, delegation: Delegation): Promise<Merge> {
  const { workspace, signal } = parent;
  const tries = await mergesOf(parent, delegation);
  const decided = tries.find(({ status }) => status === "completed" || status === "denied");
  if (decided) return mergeAfter(decided);

  const call_id = mergeCallId(delegation, tries.length);
  const earlier = parent.resumed?.get(call_id);
  const { plan, conflicts } = await withWorkspaceLock(workspace, signal, () => clone.merge(workspace));
  const needless = withoutEdit(plan, conflicts);
  if (needless && !earlier) return needless;

  const merge = tool({
    name: "merge_changes",
    description: plan.title,
    input: z.object({ subagent: z.string() }),
    // An earlier call must still take its answer. With no change it is not the same call, so nothing is written.
    plan: () => offer(needless ? { ...plan, changes: [] } : plan, parent),
  });
  const call = { id: call_id, name: merge.name, arguments: JSON.stringify({ subagent: delegation.title }) };
  const outcome = await callTool({ ...parent, tools: [merge] }, call);
  // What was allowed no longer fits the workspace, as after another subagent's merge. So it is proposed anew.
  const isStale = earlier !== undefined && outcome.status !== "completed" && outcome.status !== "denied";
  return isStale ? mergeBack(parent, clone, delegation) : mergeAfter(outcome);
}

function withoutEdit(plan: Plan, conflicts: { path: string }[]): Merge | undefined {
  if (conflicts.length > 0) {
    const problem = `They conflict with other changes in ${someOf(conflicts.map(({ path }) => path))}.`;
    return { text: `None of its changes are in the workspace. ${problem}`, problem, hasConflict: true };
  }
  return plan.changes.length === 0 ? { text: "The workspace has all of its changes already." } : undefined;
}

function mergeAfter({ status, output }: Outcome): Merge {
  if (status === "completed") return { text: `Its changes are now in the workspace:\n${output}` };
  const refusal = isUnanswered({ status, output }) ? "Nobody answered about merging them." : "Merging them was denied.";
  const problem = status === "denied" ? refusal : "Merging them failed.";
  return { text: `None of its changes are in the workspace. ${output}`, problem };
}

/** The results of the tries at a subagent's merge. Only a resumed run has any before it merges. */
async function mergesOf({ resumed, log }: Run, delegation: Delegation): Promise<Outcome[]> {
  const results: Outcome[] = [];
  for (const event of resumed ? await log.journal() : []) {
    if (event.type === "tool.finished" && event.call_id === mergeCallId(delegation, results.length))
      results.push(event);
  }
  return results;
}

/** A resumed run comes to the same id, and so finds the answer. */
function mergeCallId({ call_id }: Delegation, earlierTries: number): string {
  return `${MERGE_CALL}${earlierTries + 1}_${call_id}`;
}
