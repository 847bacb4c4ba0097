import { toFailure } from "../../base/errors.ts";
import { answerOf, type RunOutcome, type StoredEvent } from "../../schema/events.ts";
import { throwIfParked } from "../../schema/wait.ts";
import { bounded } from "../tools/command-output.ts";
import { delegateTool, type Delegation } from "../tools/delegate.ts";
import type { ToolResult } from "../tools/tool.ts";
import { runLoop } from "./loop.ts";
import type { Run } from "./run.ts";

/** These speak to the user for the whole session. */
const PARENTS_TOOLS = new Set([
  "update_plan",
  "ask_user",
  "exit_plan_mode",
  "propose_routine",
  "propose_tasks",
  "verdict",
]);
/** An explorer's tools. Its commands must be ones that only read. */
const READING_TOOLS = new Set(["read_file", "list_files", "search", "shell", "web_fetch", "recall"]);

/** Adds `delegate` to a run's tools. Its subagents get the run as it was, so they cannot delegate in turn. */
export function withDelegate(run: Run): Run {
  const delegate = delegateTool(async (delegation, writersTurn) => {
    const work = (place: Run): Promise<ToolResult> => runSubagent(place, delegation);
    if (!writersTurn) return work(run);
    return (await import("./subagent-in-clone.ts")).workInClone(run, delegation, writersTurn, work);
  });
  return { ...run, tools: [...run.tools, delegate] };
}

/**
 * A subagent is the same loop on another thread of the same run. So it has its parent's mode, rules, approvals and
 * budget, and a cancel, a recovery or an undo takes in both.
 */
async function runSubagent(parent: Run, delegation: Delegation): Promise<ToolResult> {
  const { call_id, agent } = delegation;
  const log = parent.log.subagent(call_id);
  const earlier = parent.resumed?.get(call_id)?.subagent;
  if (!earlier) await parent.log.append({ type: "subagent.started", ...delegation });
  const ended = (earlier ? await log.journal() : [])
    .filter((event) => event.type === "subagent.finished")
    .findLast((event) => event.call_id === call_id);
  const outcome = ended ?? (await runThread({ ...parent, log, subagent: agent }));
  const report = lastWords(await log.history());
  if (!ended) await parent.log.append({ type: "subagent.finished", call_id, ...outcome });

  const problem = problemOf(outcome, report);
  const remains = problem && agent !== "explore" ? " Whatever it had changed stays changed." : "";
  const output = [problem && problem + remains, report].filter(Boolean).join("\nIts last words:\n");
  return { output: await bounded(output, parent), failed: problem !== undefined };
}

function runThread(run: Run): Promise<RunOutcome> {
  return runLoop({
    ...run,
    tools: run.tools.filter(({ name }) =>
      run.subagent === "explore" ? READING_TOOLS.has(name) : !PARENTS_TOOLS.has(name),
    ),
    // What the user says meanwhile is for the parent.
    host: { ...run.host, admitInputs: async () => {}, closeInputs: async () => {} },
  }).catch(async (error: unknown): Promise<RunOutcome> => {
    run.signal.throwIfAborted();
    throwIfParked(error);
    await run.log.abandonReply("cut");
    return { status: "failed", error: toFailure(error) };
  });
}

function lastWords(thread: StoredEvent[]): string {
  const last = thread.findLast((event) => event.type === "assistant.message");
  return last && last.incomplete !== "discarded" ? answerOf(last).trim() : "";
}

function problemOf({ status, error, limit }: RunOutcome, report: string): string | undefined {
  if (error) return `The subagent ${status === "blocked" ? "did not finish" : "failed"}. ${error.message}`;
  if (limit) return `The subagent stopped short (${limit}).`;
  return report ? undefined : "The subagent ended without a report.";
}
