import type { OutputOf } from "../../../core/app/operations.ts";
import type { Page } from "../../../core/base/page.ts";
import { count, formatUsd, oneLine, printable, startOf } from "../../../core/base/text.ts";
import { isOver, isWorkComplete, isWorkOver } from "../../../core/schema/execution-status.ts";
import { describeStep } from "../../../core/schema/records/step-wording.ts";
import type { Attempt, Task } from "../../../core/schema/records/task.ts";
import { stateOf } from "../../../core/schema/records/task-wording.ts";
import { conclusionOf, describeVerification } from "../../../core/schema/verification-wording.ts";
import { describeRequest, describeWait, identityOf } from "../describe-wait.ts";
import { renderDiff } from "../diff.ts";
import { type Columns, fields, relativeTime, shortId, spanSince, table } from "../output.ts";
import { describeCommands } from "../routines/describe.ts";

const TITLE_LENGTH = 44;
const NO_CHECKS = "None, so it cannot be verified. Give --verify, or set [verify] commands.";

const ATTEMPT_COLUMNS: Columns<Attempt> = {
  ATTEMPT: ({ id, preferred }) => `${shortId(id)}${preferred ? " *" : ""}`,
  STATE: stateOf,
  MODEL: ({ model }) => model ?? "default",
  FILES: ({ patch }) => String(patch?.files ?? ""),
  COST: (attempt) => costOf([attempt]),
};

export function describeStart(task: Task & { advice?: string | null }): string {
  const { id, title, verify, attempts } = task;
  const live = attempts.filter((attempt) => !isOver(attempt)).length;
  const described = fields([
    ["Checks", verify.join("\n") || NO_CHECKS],
    ["Attempts", live > 1 && String(live)],
    ["Follow", "palyra tasks list --watch"],
  ]);
  return printable(sections(`Started ${shortId(id)}: ${title}\n${described}`, task.advice ?? null));
}

export function describeList(
  { items, next }: Page<Task>,
  width = process.stdout.isTTY ? process.stdout.columns : Infinity,
): string {
  if (items.length === 0) return 'No tasks. Start one with: palyra tasks start "What to do" --verify "npm test"';
  const rows = table(items, {
    ID: ({ id }) => shortId(id),
    STATE: stateOf,
    FILES: ({ patch }) => String(patch?.files ?? ""),
    COST: ({ attempts }) => costOf(attempts),
    TASK: ({ title }) => oneLine(title, TITLE_LENGTH),
    "": (task) =>
      task.activity ??
      (task.wait && `for ${spanSince(task.wait.since)}`) ??
      (task.patch?.status === "applied" ? "" : ((task.held_reason ?? task.reason)?.split("\n")[0] ?? "")),
  });
  const verified = items.filter((task) => stateOf(task) === "verified").length;
  const hints = [
    ...items.flatMap((task) => [...waitsOf(task).values()].map((text) => withId(task, text))),
    ...(verified > 0 ? [`${verified} verified. To land: palyra tasks land`] : []),
    ...(next ? [`There is more: add --after ${next}`] : []),
  ];
  const lines = [...rows.split("\n"), ...(hints.length > 0 ? ["", ...hints] : [])].flatMap((line) => line.split("\n"));
  return lines.map((line) => (line.length > width ? `${startOf(line, width - 1)}…` : line)).join("\n");
}

export function lineOf(task: Task): string {
  return `${shortId(task.id)} ${stateOf(task)}: ${oneLine(task.title, TITLE_LENGTH)}`;
}

/** Each thing that the task waits for, by a key that stays the same while it does. */
export function waitsOf({ wait, approvals }: Task): Map<string, string> {
  const others = approvals.filter(({ id }) => id !== wait?.approval_id);
  const waits = new Map(others.map((approval) => [approval.id, describeRequest(approval, approval.is_question)]));
  return wait ? waits.set(wait.approval_id ?? identityOf(wait), describeWait(wait)) : waits;
}

/** For a place where other tasks are spoken of too. */
export function withId({ id }: Task, text: string): string {
  return text.startsWith("It ") ? shortId(id) + text.slice(2) : `${shortId(id)}: ${text}`;
}

export function describeTask(task: Task): string {
  return sections(accountOf(task), nextSteps(task, ["review"]));
}

export function describeReview(review: OutputOf<"tasks.review">): string {
  const diff = renderDiff(review.diff, review.workspace, process.stdout);
  return sections(accountOf(review), describeCommands(review.commands), diff, nextSteps(review, []));
}

/** The proof comes before the model's own words. */
function accountOf(task: Task): string {
  const { id, title, reason, held_reason, patch, attempts, verification, verify } = task;
  const described = fields([
    ["Reason", !task.wait && reason !== conclusionOf(verification) && reason],
    ["Held", patch?.status === "waiting" && held_reason],
    ["Now", task.activity],
    ["Checks", verification.runs.length === 0 && (verify.join("\n") || NO_CHECKS)],
    ["Patch", patch && `${count(patch.files, "file")}, ${isWorkOver(task) ? patch.status : "so far"}`],
    ["Steps", task.steps.map(describeStep).join("\n")],
    ["Started", `${relativeTime(task.due_at)}, in ${task.workspace}`],
    ["Cost", costOf(attempts)],
    ["Notes", task.notes.join("\n")],
  ]);
  const others = attempts.length > 1 && table(attempts, ATTEMPT_COLUMNS);
  const heading = `${title}: ${stateOf(task)} (${shortId(id)})`;
  const proof = describeVerification(verification).join("\n");
  return printable(sections(heading, [...waitsOf(task).values()].join("\n"), proof, described, others, task.summary));
}

function nextSteps(task: Task, first: string[]): string | false {
  if (!isWorkOver(task) || task.patch?.status !== "waiting") return false;
  const id = shortId(task.id);
  const main = task.held_reason ? [`redo ${id}`, `apply ${id} --markers`] : isWorkComplete(task) ? [`land ${id}`] : [];
  const last = isOver(task) ? [`continue ${id} "FEEDBACK"`, `discard ${id}`] : [`cancel ${id}`];
  const steps = [...first.map((verb) => `${verb} ${id}`), ...main, ...last];
  return `Next, one of:\n${steps.map((step) => `  palyra tasks ${step}`).join("\n")}`;
}

/** Empty where nothing has been spent, or a price is unknown. */
function costOf(attempts: Attempt[]): string {
  const costs = attempts.flatMap(({ usage }) => (usage ? (usage.cost_usd ?? NaN) : []));
  const total = costs.reduce((sum, cost) => sum + cost, 0);
  return total > 0 ? formatUsd(total) : "";
}

function sections(...all: (string | false | null)[]): string {
  return all.filter(Boolean).join("\n\n");
}
