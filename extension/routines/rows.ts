import { ThemeColor, ThemeIcon, type TreeItem, TreeItemCollapsibleState } from "vscode";
import { count, startOf } from "../../core/base/text.ts";
import { isFailure, isOver } from "../../core/schema/execution-status.ts";
import type { Execution } from "../../core/schema/records/execution.ts";
import { visible } from "../approvals/wording.ts";
import { withoutIcons } from "../editor/messages.ts";
import { rootName } from "../editor/roots.ts";
import type { BoardEntry, BoardState } from "./board.ts";
import { isUndelivered, moment, outcomeOf, troublesOf } from "./wording.ts";

/** What a command acts on: a row of the view, or a link of the review page. */
export interface RowTarget {
  /** The id of a routine or of an execution. */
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
  completed: new ThemeIcon("pass", new ThemeColor("testing.iconPassed")),
  failed: new ThemeIcon("error", new ThemeColor("list.errorForeground")),
  blocked: WARNING,
  interrupted: WARNING,
  skipped: new ThemeIcon("debug-step-over"),
};

/** What needs the user comes first. */
export function rowsOf({ entries, toReview, isScheduled }: BoardState, isSchedulerStale: boolean): Row[] {
  const rows = [...toReview.map(patchRow), ...entries.map(routineRow)];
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

function routineRow(entry: BoardEntry): Row {
  const { routine, history } = entry;
  const { id, name, enabled, description, next_runs, instructions } = routine;
  const troubles = troublesOf(entry);
  const isRunning = history.some(({ status }) => status === "running");
  const next = next_runs[0] ? `next ${moment(next_runs[0])}` : description;
  const words = [
    rootName(routine.workspace),
    isRunning && "running",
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
    tooltip: paragraphs(reason, summary),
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
