import { ThemeColor, ThemeIcon, type TreeItem, TreeItemCollapsibleState } from "vscode";
import { count, startOf } from "../../core/base/text.ts";
import { isFailure, isOver } from "../../core/schema/execution-status.ts";
import type { Execution } from "../../core/schema/records/execution.ts";
import type { Task } from "../../core/schema/records/task.ts";
import { stateOf } from "../../core/schema/records/task-wording.ts";
import { describeCheckChanges } from "../../core/schema/verification-wording.ts";
import { stateOfWait } from "../../core/schema/wait-wording.ts";
import { visible } from "../approvals/wording.ts";
import { withoutIcons } from "../editor/messages.ts";
import { rootName } from "../editor/roots.ts";
import type { BoardEntry, BoardState } from "./board.ts";
import {
  actionsOn,
  awaitsReview,
  isUndelivered,
  isVerified,
  moment,
  outcomeOf,
  timesOf,
  troublesOf,
} from "./wording.ts";

/** What a command acts on: a row of the view, or a link of the review page. */
export interface RowTarget {
  /** The id of a routine, an execution or a task. */
  subject: string;
}

export interface Row extends TreeItem, RowTarget {
  label: string;
  description: string;
  children?: Row[];
}

const WARNING = new ThemeIcon("warning", new ThemeColor("list.warningForeground"));
const PATCH = new ThemeIcon("git-pull-request", new ThemeColor("charts.blue"));
const ICONS: Record<Execution["status"], ThemeIcon> = {
  pending: new ThemeIcon("clock"),
  delayed: new ThemeIcon("clock"),
  running: new ThemeIcon("loading~spin"),
  waiting: new ThemeIcon("debug-pause"),
  completed: new ThemeIcon("pass", new ThemeColor("testing.iconPassed")),
  failed: new ThemeIcon("error", new ThemeColor("list.errorForeground")),
  blocked: WARNING,
  interrupted: WARNING,
  skipped: new ThemeIcon("debug-step-over"),
};

/** What needs the user comes first. */
export function rowsOf({ entries, toReview, tasks, isScheduled }: BoardState, isSchedulerStale: boolean): Row[] {
  const rows = [...toReview.map(patchRow), ...(tasks.length > 0 ? [tasksRow(tasks)] : []), ...entries.map(routineRow)];
  if (entries.length === 0 || (isScheduled && !isSchedulerStale)) return rows;
  const scheduler = isScheduled
    ? schedulerRow("Update the scheduler", "outdated", "It runs another version of Palyra.")
    : schedulerRow("Install the scheduler", "not running", "None is running, so no routine starts by itself.");
  return [scheduler, ...rows];
}

function schedulerRow(label: string, description: string, why: string): Row {
  return {
    id: "scheduler",
    subject: "",
    label,
    description,
    tooltip: `${why} This has the system run it now and at each login, also while the editor is closed.`,
    iconPath: WARNING,
    command: { command: "palyra.routines.installScheduler", title: label },
  };
}

function patchRow(execution: Execution): Row {
  const { workspace, status, patch, due_at } = execution;
  const words = [rootName(workspace), isFailure(execution) && status, count(patch?.files ?? 0, "file"), moment(due_at)];
  return {
    ...executionRow(execution),
    id: `patch ${execution.id}`,
    label: plain(`Review: ${execution.routine_name}`),
    description: plain(words.filter(Boolean).join(" · ")),
    iconPath: PATCH,
  };
}

function tasksRow(tasks: Task[]): Row {
  const verified = tasks.filter(isVerified).length;
  return {
    id: "tasks",
    subject: "",
    label: "Tasks",
    description: verified > 0 ? `${verified} verified` : "",
    iconPath: new ThemeIcon("checklist"),
    contextValue: verified > 0 ? "tasks:land" : undefined,
    collapsibleState: TreeItemCollapsibleState.Expanded,
    children: tasks.map(taskRow),
  };
}

function taskRow(task: Task): Row {
  const { id, title, workspace, activity, verification, held_reason, reason, prompt } = task;
  return {
    id: `task ${id}`,
    subject: id,
    // The state comes first, since a narrow view cuts off the end of a long title.
    label: stateOf(task),
    description: plain([title, rootName(workspace)].filter(Boolean).join(" · ")),
    tooltip: paragraphs(...describeCheckChanges(verification), activity, held_reason ?? reason, timesOf(task), prompt),
    iconPath: iconOf(task),
    contextValue: actionsOn(task)
      .map((action) => `task:${action}`)
      .join(" "),
    command: { command: "palyra.tasks.review", title: "Review", arguments: [{ subject: id }] },
  };
}

/** Only a verified task gets the icon of a test that passed. */
function iconOf(task: Task): ThemeIcon {
  const { status, patch, approvals } = task;
  if (approvals.length > 0) return WARNING;
  if (isOver(task) && patch?.status === "applied") return new ThemeIcon("git-merge");
  if (isOver(task) && patch?.status === "discarded") return new ThemeIcon("circle-slash");
  if (status !== "completed" || isVerified(task)) return ICONS[status];
  return awaitsReview(task) ? WARNING : new ThemeIcon("dash");
}

function routineRow(entry: BoardEntry): Row {
  const { routine, history } = entry;
  const { id, name, enabled, description, next_runs, instructions } = routine;
  const troubles = troublesOf(entry);
  const isRunning = history.some(({ status }) => status === "running");
  const wait = history.find((execution) => execution.wait)?.wait;
  const next = next_runs[0] ? `next ${moment(next_runs[0])}` : description;
  const words = [
    rootName(routine.workspace),
    isRunning && "running",
    wait && stateOfWait(wait),
    ...troubles.map(({ word }) => word),
    enabled ? next : !routine.paused_reason && "disabled",
  ];
  const resting = troubles.length > 0 ? WARNING : new ThemeIcon(enabled ? "calendar" : "circle-slash");
  return {
    id,
    subject: id,
    label: plain(name),
    description: plain(words.filter(Boolean).join(" · ")),
    tooltip: paragraphs(
      ...troubles.map(({ detail }) => detail),
      description,
      next_runs.map(moment).join("\n"),
      instructions,
    ),
    iconPath: isRunning ? ICONS.running : resting,
    contextValue: enabled ? "routine enabled" : "routine disabled",
    collapsibleState: history.length > 0 ? TreeItemCollapsibleState.Collapsed : TreeItemCollapsibleState.None,
    children: history.map(executionRow),
  };
}

function executionRow(execution: Execution): Row {
  const { id, status, due_at, reason, summary, patch, session_id } = execution;
  const abilities = isOver(execution) ? [patch?.status === "waiting" && "waiting", session_id && "chat"] : ["open"];
  return {
    id,
    subject: id,
    label: moment(due_at),
    description: outcomeOf(execution),
    tooltip: paragraphs(reason, timesOf(execution), summary),
    iconPath: status === "completed" && isUndelivered(execution) ? WARNING : ICONS[status],
    contextValue: ["execution", ...abilities].filter(Boolean).join(" "),
    command: { command: "palyra.routines.review", title: "Review", arguments: [{ subject: id }] },
  };
}

function plain(text: string): string {
  return withoutIcons(visible(text));
}

function paragraphs(...texts: (string | null)[]): string {
  const cut = (text: string): string => (text.length > 600 ? `${startOf(text, 600)}…` : text);
  return texts.flatMap((text) => (text ? cut(text).split(/\r?\n/).map(plain).join("\n") : [])).join("\n\n");
}
