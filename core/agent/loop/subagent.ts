import { toFailure } from "../../base/errors.ts";
import { answerOf, type RunOutcome, type StoredEvent } from "../../schema/events.ts";
import { bounded } from "../tools/command-output.ts";
import { delegateTool, type Delegation } from "../tools/delegate.ts";
import type { ToolResult } from "../tools/tool.ts";
import { runLoop } from "./loop.ts";
import type { Run } from "./run.ts";

/** These speak to the user for the whole session. */
const PARENTS_TOOLS = new Set(["update_plan", "ask_user", "exit_plan_mode", "propose_routine", "verdict"]);

/** Adds `delegate` to a run's tools. Its subagents get the run as it was, so they cannot delegate in turn. */
export function withDelegate(run: Run): Run {
  return { ...run, tools: [...run.tools, delegateTool((delegation) => runSubagent(run, delegation))] };
}

/**
 * A subagent is the same loop on another thread of the same run. So it has its parent's mode, rules, approvals and
 * budget, and a cancel, a recovery or an undo takes in both.
 */
async function runSubagent(parent: Run, delegation: Delegation): Promise<ToolResult> {
  const { log, signal } = parent;
  await log.append({ type: "subagent.started", ...delegation });
  const outcome = await runLoop({
    ...parent,
    isSubagent: true,
    tools: parent.tools.filter(({ name }) => !PARENTS_TOOLS.has(name)),
    // What the user says meanwhile is for the parent.
    host: { ...parent.host, admitInputs: async () => {}, closeInputs: async () => {} },
  }).catch(async (error: unknown): Promise<RunOutcome> => {
    signal.throwIfAborted();
    await log.cutReply();
    return { status: "failed", error: toFailure(error) };
  });
  const report = lastWords(await log.history());
  await log.append({ type: "subagent.finished", call_id: delegation.call_id, ...outcome });

  const problem = problemOf(outcome, report);
  const output = [problem, report].filter(Boolean).join("\nIts last words:\n");
  return { output: await bounded(output, parent), failed: problem !== undefined };
}

function lastWords(thread: StoredEvent[]): string {
  const last = thread.findLast((event) => event.type === "assistant.message");
  return last && last.incomplete !== "discarded" ? answerOf(last).trim() : "";
}

function problemOf({ status, error, limit }: RunOutcome, report: string): string | undefined {
  const remains = "Whatever it had changed stays changed.";
  if (error) return `The subagent ${status === "blocked" ? "did not finish" : "failed"}. ${error.message} ${remains}`;
  if (limit) return `The subagent stopped short (${limit}). ${remains}`;
  return report ? undefined : `The subagent ended without a report. ${remains}`;
}
