import { basename } from "node:path";
import type { OutputOf } from "../../../core/app/operations.ts";
import { describeSpan } from "../../../core/base/clock.ts";
import { count, formatUsd, oneLine, printable } from "../../../core/base/text.ts";
import type { RoutineStatus } from "../../../core/features/routines/index.ts";
import { isWorkOver } from "../../../core/schema/execution-status.ts";
import type { CommandRecord, Execution } from "../../../core/schema/records/execution.ts";
import { describeStep } from "../../../core/schema/records/step-wording.ts";
import { formatAmount } from "../../../core/schema/records/usage.ts";
import { describeVerification } from "../../../core/schema/verification-wording.ts";
import { describeStatus as wordsFor, destinationOf } from "../../../core/schema/wait-wording.ts";
import { describeWait } from "../describe-wait.ts";
import { renderDiff } from "../diff.ts";
import { type Columns, type Field, fields, relativeTime, shortId, spanSince, table } from "../output.ts";

const FAILED_OUTPUT_LINES = 5;

export const ROUTINE_COLUMNS: Columns<RoutineStatus> = {
  ID: ({ id }) => shortId(id),
  NAME: ({ name }) => name,
  STATE: stateOf,
  WHEN: ({ description }) => oneLine(description, 60),
  NEXT: ({ next_runs: [next] }) => (next ? relativeTime(next) : ""),
  LAST: ({ last_execution }) => last_execution?.status ?? "",
  REVIEW: ({ patches_to_review }) => (patches_to_review > 0 ? String(patches_to_review) : ""),
  FOLDER: ({ workspace }) => basename(workspace),
};

export const EXECUTION_COLUMNS: Columns<Execution> = {
  ID: ({ id }) => shortId(id),
  ROUTINE: ({ routine_name }) => oneLine(routine_name, 30),
  DUE: ({ due_at }) => relativeTime(due_at),
  STATUS: ({ status, deliveries }) => (deliveries.some(({ error }) => error) ? `${status}, undelivered` : status),
  PATCH: (execution) => (isWorkOver(execution) ? (execution.patch?.status ?? "") : ""),
  CHECKS: ({ verification: { status } }) => (status === "none" ? "" : status),
  RESULT: ({ status, summary, reason, wait }) => {
    if (wait) return `For ${spanSince(wait.since)}. ${reason}`;
    return status === "completed" && summary ? summary : reason;
  },
};

export function describeSaved(saved: OutputOf<"routines.upsert">): string {
  const { id, name, created, enabled, warnings } = saved;
  const heading = `${created ? "Created" : "Saved"} the routine "${name}" (${shortId(id)})${enabled ? "" : ", disabled"}.`;
  return printable([heading, fields([["In", saved.workspace], ...timingOf(saved)]), ...warnings].join("\n"));
}

export function describeRoutine(routine: RoutineStatus): string {
  const { quiet_hours: quiet, last_execution: last, actions, destinations } = routine;
  const span = (ms: number): string | false => ms > 0 && describeSpan(ms);
  const filters = routine.triggers.flatMap((one) =>
    "filters" in one && one.filters ? `${one.type} ${JSON.stringify(one.filters)}` : [],
  );
  const described = fields([
    ["Id", routine.id],
    ["State", routine.paused_reason ?? stateOf(routine)],
    ...timingOf(routine),
    ["Filters", filters.join("\n")],
    ["Problems", routine.problems.join("\n")],
    ["Last ignored", routine.ignored.join("\n")],
    ["Delay", span(routine.delay_ms)],
    ["Workspace", `${routine.workspace}, from ${routine.base}`],
    ["Setup", routine.setup],
    ["Verifies", routine.verify.join("\n")],
    ["Copies", routine.copy.join(", ")],
    ["Allows", routine.allow.join("\n")],
    ["Tools", routine.tools.join(", ")],
    ["Model", routine.model],
    ["Mode", routine.mode],
    [
      "Caps",
      `${formatUsd(routine.max_usd)}, ${formatAmount("tokens", routine.max_tokens)}, ${span(routine.timeout_ms)}`,
    ],
    [
      "Policy",
      `concurrency ${concurrencyOf(routine)}, misfire ${routine.misfire}, ${count(routine.retry_max_attempts, "attempt")}`,
    ],
    ["Quiet", quiet && `${quiet.start} to ${quiet.end} (${quiet.timezone})`],
    ["Jitter", span(routine.jitter_ms)],
    ["Cooldown", span(routine.cooldown_ms)],
    ["Actions", actions.map(({ type, mode }) => `${type} (${mode})`).join(", ")],
    ["Sends to", destinations.map(({ type, mode }) => `${type} (${mode})`).join(", ")],
    ["Last", last && `${shortId(last.id)}, ${last.status}, ${relativeTime(last.due_at)}. ${last.reason}`],
    ["To review", routine.patches_to_review > 0 && String(routine.patches_to_review)],
  ]);
  return printable(`${routine.name}\n${described}\n\n${routine.instructions}`);
}

export function describeStatus(status: OutputOf<"routines.status">): string {
  const { routines, paused, running, waiting, patches_to_review, undelivered, next_run } = status;
  return fields([
    ["Scheduler", status.scheduler_running ? "running" : "not running. Start one with palyra gateway install."],
    ["Routines", paused > 0 ? `${routines}, of which ${paused} paused after failures` : String(routines)],
    ["Next run", next_run && relativeTime(next_run)],
    [
      "Executions",
      `${running} running, ${waiting} waiting${status.parked > 0 ? ". To see what for: palyra status" : ""}`,
    ],
    ["To review", patches_to_review > 0 && `${patches_to_review}. See palyra routines logs --waiting.`],
    ["Undelivered", undelivered > 0 && `${undelivered}. See palyra routines logs.`],
  ]);
}

export function describeExecution(execution: Execution): string {
  const { id, status, patch } = execution;
  if (status === "skipped") return `${accountOf(execution)}\n\nTo run it: palyra routines rerun ${shortId(id)}`;
  const next =
    isWorkOver(execution) && patch?.status === "waiting"
      ? `\n\nTo see its patch: palyra routines review ${shortId(id)}`
      : "";
  return accountOf(execution) + next;
}

export function describeCommands(commands: CommandRecord[]): string {
  const described = commands.map(({ command, status, exit_code, output }) => {
    if (status === "completed") return `$ ${command}`;
    const end = output
      .split("\n")
      .slice(-FAILED_OUTPUT_LINES)
      .map((line) => `  ${line}`);
    return [`$ ${command}  [${exit_code ? `exit ${exit_code}` : wordsFor(status)}]`, ...end].join("\n");
  });
  return printable(described.join("\n"));
}

export function describeReview(review: OutputOf<"executions.review">): string {
  const id = shortId(review.id);
  const choices = ["apply", "discard", "continue"].map((verb) => `  palyra routines ${verb} ${id}`).join("\n");
  return [
    accountOf(review),
    describeCommands(review.commands),
    renderDiff(review.diff, review.workspace, process.stdout),
    isWorkOver(review) && review.patch?.status === "waiting" && `Next, one of:\n${choices}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function describeTimes(times: string[], timeZone: string): string {
  const shown = (format: Intl.DateTimeFormatOptions): ((time: string) => string) => {
    const formatter = new Intl.DateTimeFormat("en-GB", { timeZone, ...format });
    return (time) => formatter.format(new Date(time));
  };
  const columns = {
    DAY: shown({ weekday: "short" }),
    DATE: shown({ dateStyle: "medium" }),
    TIME: shown({ timeStyle: "long" }),
  };
  return table(times, columns);
}

function accountOf(execution: Execution): string {
  const { id, routine_name, status, reason, trigger_reason, patch, usage, actions, deliveries, summary } = execution;
  const { wait } = execution;
  const cost = usage?.cost_usd === null ? "price unknown" : formatUsd(usage?.cost_usd ?? 0);
  const checks = describeVerification(execution.verification);
  const described = fields([
    [
      "Reason",
      wait
        ? describeWait(wait).replaceAll("\n  ", "\n")
        : reason !== trigger_reason && !checks.includes(reason) && reason,
    ],
    ["Trigger", `${trigger_reason} (${relativeTime(execution.due_at)})`],
    ["Starts", status === "delayed" && relativeTime(execution.start_at)],
    ["Verdict", execution.noteworthy === false && "not noteworthy"],
    ["Patch", patch && `${count(patch.files, "file")}, ${isWorkOver(execution) ? patch.status : "so far"}`],
    ["Usage", usage && `${formatAmount("tokens", usage.input_tokens + usage.output_tokens)}, ${cost}`],
    [
      "Actions",
      actions
        .map((one) => `${one.type}: ${wordsFor(one.status)}. ${one.detail ?? ""} ${one.url ?? ""}`.trim())
        .join("\n"),
    ],
    ["Steps", execution.steps.map(describeStep).join("\n")],
    ["Sent to", deliveries.map((one) => `${destinationOf(one)}: ${one.status}. ${one.error ?? ""}`.trim()).join("\n")],
    ["Notes", execution.notes.join("\n")],
    ["Clone", execution.clone],
  ]);
  const heading = `${routine_name}: ${status} (${shortId(id)})`;
  const top = checks.length > 0 ? [heading, checks.join("\n"), described] : [`${heading}\n${described}`];
  return printable([...top, summary].filter(Boolean).join("\n\n"));
}

function timingOf({ id, enabled, description, next_runs, urls, triggers, waiting }: RoutineStatus): Field[] {
  const zone = triggers.find((trigger) => trigger.type === "cron")?.timezone ?? "UTC";
  return [
    ["When", description],
    ["Next", describeTimes(next_runs, zone).split("\n").slice(1).join("\n")],
    ["Waiting", waiting > 0 && `${count(waiting, "execution")}${enabled ? "" : ". None starts until it is enabled"}`],
    ["Send to", urls.join("\n")],
    ["Secret", urls.length > 0 && `palyra routines signing-secret ${shortId(id)}`],
  ];
}

function concurrencyOf({ concurrency, event_concurrency }: RoutineStatus): string {
  return concurrency === event_concurrency ? concurrency : `${concurrency} (${event_concurrency} for events)`;
}

function stateOf({ enabled, paused_reason, problems }: RoutineStatus): string {
  if (enabled) return problems.length > 0 ? "cannot poll" : "enabled";
  return paused_reason ? "paused" : "disabled";
}
