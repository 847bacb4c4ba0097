import * as z from "zod";
import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { PalyraError } from "../../../base/errors.ts";
import { pageInput, pageOf } from "../../../base/page.ts";
import { operation, type OperationContext } from "../../../platform/operation.ts";
import { Approval } from "../../../schema/approval.ts";
import { isOver } from "../../../schema/execution-status.ts";
import { FilePreview } from "../../../schema/file-preview.ts";
import { CommandRecord } from "../../../schema/records/execution.ts";
import { Task } from "../../../schema/records/task.ts";
import { Text } from "../../../schema/variants.ts";
import { adviceOnChecks } from "../../../services/settings/project-checks.ts";
import { pruneClones } from "../clone/prune.ts";
import { recoverExecutions } from "../executions/execute.ts";
import { review as reviewExecution } from "../executions/operations.ts";
import { borrowerOf, updateRow } from "../executions/rows.ts";
import { stopExecution } from "../executions/stop.ts";
import { discardPatch } from "../patch/apply.ts";
import { Definition } from "../routine.ts";
import { answerTask, continueTask, redoTask } from "./rounds.ts";
import { adoptStrandedTasks } from "./runner.ts";
import { startTask, TaskRequest } from "./start.ts";
import { findEndedTask, findNamed, listTasks, toTask } from "./tasks.ts";
import { enterWorktree, leaveWorktree, refreshWorktree } from "./worktree.ts";

export { land } from "../landing/operations.ts";

/** A remote caller finds only the tasks of the gateway's workspaces. */
const named = z.object({ id: z.string().describe("A task's id, or an attempt's, or the start of one") });
const Amendment = Definition.pick({ max_usd: true, max_tokens: true, verify: true }).partial();

/** Brings what a dead process left up to date, and the task `id` if it is a worktree. */
async function refresh(context: OperationContext, id?: string): Promise<void> {
  await recoverExecutions(context);
  adoptStrandedTasks(context);
  for (const row of id === undefined ? [] : findNamed(context, id).attempts) await refreshWorktree(context, row);
}

function taskNamed(context: OperationContext, id: string): Task {
  return toTask(context, findNamed(context, id));
}

export const start = operation({
  name: "tasks.start",
  access: "operator",
  reach: { cwd: "folder" },
  input: TaskRequest,
  output: Task.extend({
    advice: z.string().nullable().describe("How to give the project checks, if the task has none"),
  }),
  async run(context, request) {
    const task = taskNamed(context, await startTask(context, request));
    return { ...task, advice: (task.verify.length === 0 && adviceOnChecks(context, request.cwd)) || null };
  },
});

export const list = operation({
  name: "tasks.list",
  access: "viewer",
  reach: {},
  input: z.object({
    cwd: z.string().optional().describe("Only those of this folder's project"),
    live: z.boolean().optional().describe("Only those that have not ended"),
    limit: pageInput.limit,
    after: z.coerce.number().int().optional(),
  }),
  output: pageOf(Task),
  async run(context, filter) {
    await refresh(context);
    // Another process may delete a subagent's task at any moment.
    return context.store.snapshot(() => listTasks(context, filter));
  },
});

export const show = operation({
  name: "tasks.show",
  access: "viewer",
  reach: {},
  input: named,
  output: Task,
  async run(context, { id }) {
    await refresh(context, id);
    return taskNamed(context, id);
  },
});

export const review = operation({
  name: "tasks.review",
  access: "viewer",
  reach: {},
  input: named,
  output: Task.extend({ commands: z.array(CommandRecord), diff: z.array(FilePreview) }),
  async run(context, { id }) {
    await refresh(context, id);
    const task = taskNamed(context, id);
    const { commands, diff } = await reviewExecution.run(context, { id: task.execution_id });
    return { ...task, commands, diff };
  },
});

/** The patches stay in the store, and can still be applied. */
export const discard = operation({
  name: "tasks.discard",
  access: "operator",
  reach: {},
  input: named,
  output: Task,
  async run(context, { id }) {
    refuseInAgentShell(context.env, "discard a task");
    await recoverExecutions(context);
    const chosen = findEndedTask(context, id);
    const waiting = findNamed(context, id).attempts.filter(({ patch_status }) => patch_status === "waiting");
    // One that changed nothing still has a clone to give up.
    if (chosen.patch_status === null) updateRow(context.store, chosen.id, { patch_status: "discarded" });
    else if (waiting.length === 0) discardPatch(context, chosen.id);
    for (const row of waiting) discardPatch(context, row.id);
    await pruneClones(context);
    return taskNamed(context, id);
  },
});

/** An attempt that is running ends soon after this returns. What it has changed so far is kept for a review. */
export const cancel = operation({
  name: "tasks.cancel",
  access: "operator",
  reach: {},
  input: named,
  output: Task,
  async run(context, { id }) {
    const { store, caller } = context;
    await recoverExecutions(context);
    store.transaction(() => {
      const live = findNamed(context, id).attempts.filter((row) => !isOver(row));
      if (live.length === 0) throw new PalyraError("precondition", "That task has ended.");
      const borrower = live.map(borrowerOf).find(Boolean);
      if (borrower) throw new PalyraError("precondition", `That task is a ${borrower}'s. Stop it in its chat.`);
      const reason = `Cancelled by ${caller.principal}.`;
      for (const row of live) stopExecution(context, row, reason);
    });
    return taskNamed(context, id);
  },
});

/** Another round in the same clone and conversation. For a task that waits for an answer, `feedback` is that. */
export const proceed = operation({
  name: "tasks.continue",
  access: "operator",
  reach: {},
  input: named.extend({ feedback: Text, ...Amendment.shape }),
  output: Task.extend({ answered: Approval.optional().describe("The question that the feedback has answered") }),
  async run(context, { id, feedback, ...change }) {
    await recoverExecutions(context);
    const answered = answerTask(context, findNamed(context, id), feedback, change);
    if (answered) return { ...taskNamed(context, id), answered };
    const row = findEndedTask(context, id);
    await continueTask(context, row, feedback, change);
    return taskNamed(context, row.task_id ?? id);
  },
});

/** A new attempt on the folder as it is now, which starts with the earlier one's patch merged in. */
export const redo = operation({
  name: "tasks.redo",
  access: "operator",
  reach: {},
  input: named.extend({ feedback: Text.optional(), ...Amendment.shape }),
  output: Task,
  async run(context, { id, feedback = "", ...change }) {
    await recoverExecutions(context);
    const row = findEndedTask(context, id);
    await redoTask(context, row, feedback, change);
    return taskNamed(context, row.task_id ?? id);
  },
});

/** Has a session work in a clone of `cwd`, until `tasks.leave` or the end of this process. `id` is the clone's task. */
export const enter = operation({
  name: "tasks.enter",
  input: z.object({ session_id: z.string(), cwd: z.string() }),
  output: z.object({ id: z.string(), cwd: z.string() }),
  run: (context, { session_id, cwd }) => enterWorktree(context, session_id, cwd),
});

/** `task` is null if nothing had changed in the worktree, which is then gone. */
export const leave = operation({
  name: "tasks.leave",
  input: z.object({ id: z.string(), session_id: z.string() }),
  output: z.object({ task: Task.nullable() }),
  async run(context, { id: typed, session_id }) {
    const { id } = findNamed(context, typed);
    return { task: (await leaveWorktree(context, id, session_id)) ? taskNamed(context, id) : null };
  },
});

/** The background process's whole life. */
export const work = operation({
  name: "tasks.work",
  input: z.object({ runner: z.string() }),
  output: z.object({}),
  async run(context, { runner }) {
    await (await context.scheduler()).runTasks(runner);
    return {};
  },
});
