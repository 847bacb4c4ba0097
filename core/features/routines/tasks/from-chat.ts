import * as z from "zod";
import type { NewTask } from "../../../agent/tools/propose-tasks.ts";
import { UNIT_MS } from "../../../base/clock.ts";
import { toFailure, validate } from "../../../base/errors.ts";
import { count, formatUsd, oneLine } from "../../../base/text.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import type { Mode } from "../../../schema/modes.ts";
import type { RunContext } from "../../../schema/run-policy.ts";
import { stateOf } from "../../../schema/records/task-wording.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import { commandFor } from "../../../schema/wait-wording.ts";
import type { Wait } from "../../../schema/wait.ts";
import { getSession } from "../../../services/sessions/sessions.ts";
import { adviceOnChecks } from "../../../services/settings/project-checks.ts";
import { openMessages } from "../../channels/log.ts";
import { recoverExecutions } from "../executions/execute.ts";
import { DEFAULTS } from "../routine.ts";
import { adoptStrandedTasks } from "./runner.ts";
import { startTask, TaskRequest } from "./start.ts";
import { findNamed, listTasks, toTask } from "./tasks.ts";

// What `/task` and `propose_tasks` do. A task works on the session's folder, with the session's model.

const MOST_PROPOSED = 20;
const MOST_LISTED = 20;
const TITLE_LENGTH = 60;
const REASON_LENGTH = 200;

const Proposed = z
  .array(TaskRequest.pick({ prompt: true, verify: true }))
  .min(1)
  .max(MOST_PROPOSED);

const WILL_ASK: Partial<Record<Mode, string>> = { ask: "edits and commands", "accept-edits": "commands" };

/** What the model wrote is indented, so that it cannot pass for Palyra's own lines. */
export function describeProposal(tasks: NewTask[]): string {
  const indented = (text: string): string => text.replace(/^/gm, "    ");
  const described = validate(Proposed, tasks, "The tasks").map(({ prompt, verify = [] }, index) =>
    [
      `Task ${index + 1}:`,
      indented(prompt),
      verify.length > 0 ? "Its checks:" : "It has no checks, so it cannot be verified.",
      ...verify.map((command) => indented(`$ ${command}`)),
    ].join("\n"),
  );
  const terms = `Each would run unattended on a copy of the project, in the mode ${DEFAULTS.mode}, for at most ${formatUsd(DEFAULTS.max_usd)}. Your files change only when you land it.`;
  return [terms, ...described].join("\n\n");
}

export async function startFromChat(
  context: OperationContext,
  run: RunContext,
  tasks: NewTask[],
  mode = DEFAULTS.mode,
): Promise<string> {
  const { store } = context;
  const model = run.sender?.model ?? getSession(store, run.sessionId).model;
  const chat = chatOf(context, run);
  const destinations = chat ? [{ type: "channel", channel: chat.channel, mode: "always" }] : [];
  const common = { cwd: run.cwd, mode, models: model ? [model] : [], destinations };
  const lines: string[] = [];
  for (const [index, task] of tasks.entries()) {
    try {
      run.signal.throwIfAborted();
      const id = await startTask(context, validate(TaskRequest, { ...task, ...common }, "The task"), chat);
      const { title, verify } = toTask(context, findNamed(context, id));
      lines.push(`Started task ${id.slice(0, 8)}: ${oneLine(title, TITLE_LENGTH)}`);
      lines.push(verify.length > 0 ? `Checks: ${verify.join("; ")}` : "It has no checks, so it cannot be verified.");
    } catch (error) {
      if (index === 0) throw error;
      // Those that have started go on, so their ids must not be lost.
      lines.push(`The other ${count(tasks.length - index, "task")} did not start. ${toFailure(error).message}`);
      break;
    }
  }
  const advice = tasks.some(({ verify }) => verify.length === 0) && adviceOnChecks(context, run.cwd);
  return [...lines, advice, ...nextSteps(mode, chat !== undefined)].filter(Boolean).join("\n");
}

function nextSteps(mode: Mode, isInChannel: boolean): (string | undefined)[] {
  const asks = WILL_ASK[mode] && `It has this session's mode, ${mode}, so it asks before ${WILL_ASK[mode]}`;
  if (isInChannel) return [asks && `${asks}.`, "The result will come here. Send /task to see how it stands."];
  return [
    asks && `${asks}: palyra tasks list shows what it waits for. From the mode auto, a task works unasked.`,
    "The work goes on if you close this. Send /task to see how it stands. To take what passes: palyra tasks land",
  ];
}

/** Where in a chat channel the run's prompt was written, if it was. */
function chatOf({ store }: OperationContext, { runId }: RunContext): TriggerEvent["chat"] {
  const open = openMessages(store).find(({ run }) => run?.runId === runId);
  if (!open) return undefined;
  const { place, inGroup, sender } = open.heard;
  return { channel: open.channel, place, from: { inGroup, sender } };
}

export async function listForChat(context: OperationContext, { cwd }: RunContext): Promise<string> {
  await recoverExecutions(context);
  adoptStrandedTasks(context);
  const { items, next } = listTasks(context, { cwd, limit: MOST_LISTED });
  if (items.length === 0) return "This project has no tasks. Send /task and what to do, to start one.";
  return [
    ...items.flatMap((task) => [
      `${task.id.slice(0, 8)}  ${stateOf(task)}: ${oneLine(task.title, TITLE_LENGTH)}`,
      task.wait && describeWait(task.wait, context.clock.now()),
    ]),
    next && "For the earlier ones: palyra tasks list",
    items.some((task) => stateOf(task) === "verified") && "To take those that are verified: palyra tasks land",
  ]
    .filter(Boolean)
    .join("\n");
}

/** A chat's reader may be in any time zone. */
function describeWait(wait: Wait, now: number): string {
  const minutes = Math.max(1, Math.round((now - Date.parse(wait.since)) / UNIT_MS.minute));
  const span = minutes < 120 ? count(minutes, "minute") : count(Math.round(minutes / 60), "hour");
  const command = commandFor(wait);
  return `  For ${span}. ${oneLine(wait.reason, REASON_LENGTH)}${command ? `\n  ${command}` : ""}`;
}
