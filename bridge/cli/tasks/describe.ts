import type { OutputOf } from "../../../core/app/operations.ts";
import type { Page } from "../../../core/base/page.ts";
import { count, formatUsd, oneLine, printable, startOf } from "../../../core/base/text.ts";
import { isOver } from "../../../core/schema/execution-status.ts";
import { describeStep } from "../../../core/schema/records/step-wording.ts";
import type { Attempt, Task } from "../../../core/schema/records/task.ts";
import { stateOf } from "../../../core/schema/records/task-wording.ts";
import { conclusionOf, describeVerification } from "../../../core/schema/verification-wording.ts";
import { renderDiff } from "../diff.ts";
import { type Columns, fields, relativeTime, shortId, table } from "../output.ts";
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
      (task.patch?.status === "applied" ? "" : ((task.held_reason ?? task.reason)?.split("\n")[0] ?? "")),
  });
  const verified = items.filter((task) => stateOf(task) === "verified").length;
  const hints = [
    ...items.flatMap(describeApprovals),
    ...(verified > 0 ? [`${verified} verified. To land: palyra tasks land`] : []),
    ...(next ? [`There is more: add --after ${next}`] : []),
  ];
  const lines = [...rows.split("\n"), ...(hints.length > 0 ? ["", ...hints] : [])].flatMap((line) => line.split("\n"));
  return lines.map((line) => (line.length > width ? `${startOf(line, width - 1)}…` : line)).join("\n");
}

export function lineOf(task: Task): string {
  return `${shortId(task.id)} ${stateOf(task)}: ${oneLine(task.title, TITLE_LENGTH)}`;
}

export function describeApprovals({ id, approvals }: Task): string[] {
  return approvals.map(
    (approval) =>
      `${shortId(id)} waits for an approval: ${oneLine(approval.summary, 200)}\n  palyra approvals decide ${shortId(approval.id)} --decision allow`,
  );
}

export function describeTask(task: Task): string {
  return sections(accountOf(task), describeApprovals(task).join("\n"), nextSteps(task, ["review"]));
}

export function describeReview(review: OutputOf<"tasks.review">): string {
  const diff = renderDiff(review.diff, review.workspace, process.stdout);
  return sections(accountOf(review), describeCommands(review.commands), diff, nextSteps(review, []));
}

/** The proof comes before the model's own words. */
function accountOf(task: Task): string {
  const { id, title, reason, held_reason, patch, attempts, verification, verify } = task;
  const described = fields([
    ["Reason", reason !== conclusionOf(verification) && reason],
    ["Held", patch?.status === "waiting" && held_reason],
    ["Now", task.activity],
    ["Checks", verification.runs.length === 0 && (verify.join("\n") || NO_CHECKS)],
    ["Patch", patch && `${count(patch.files, "file")}, ${patch.status}`],
    ["Steps", task.steps.map(describeStep).join("\n")],
    ["Started", `${relativeTime(task.due_at)}, in ${task.workspace}`],
    ["Cost", costOf(attempts)],
    ["Notes", task.notes.join("\n")],
  ]);
  const others = attempts.length > 1 && table(attempts, ATTEMPT_COLUMNS);
  const heading = `${title}: ${stateOf(task)} (${shortId(id)})`;
  const proof = describeVerification(verification).join("\n");
  return printable(sections(heading, proof, described, others, task.summary));
}

function nextSteps(task: Task, first: string[]): string | false {
  if (!isOver(task) || task.patch?.status !== "waiting") return false;
  const id = shortId(task.id);
  const main = task.held_reason
    ? [`redo ${id}`, `apply ${id} --markers`]
    : task.status === "completed"
      ? [`land ${id}`]
      : [];
  const steps = [...first.map((verb) => `${verb} ${id}`), ...main, `continue ${id} "FEEDBACK"`, `discard ${id}`];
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
