import type { Command } from "commander";
import type { Gateway } from "../../../../core/app/gateway.ts";
import { PalyraError } from "../../../../core/base/errors.ts";
import { nameOf } from "../../../../core/base/http/address.ts";
import { displayPath } from "../../../../core/base/paths.ts";
import { oneLine, printable } from "../../../../core/base/text.ts";
import { chosenAnswer, messageToUser } from "../../../../core/schema/action.ts";
import type { Approval } from "../../../../core/schema/approval.ts";
import { describeRules } from "../../../../core/schema/choices.ts";
import { describeStatus } from "../../../../core/schema/wait-wording.ts";
import { renderDiff } from "../../diff.ts";
import { idOf, type PageOptions } from "../../options.ts";
import { type Columns, facts, printPage, printResult, relativeTime, shortId } from "../../output.ts";
import { filtersOf, ttlOf } from "./input.ts";

const SUMMARY_LENGTH = 120;

const COLUMNS: Columns<Approval> = {
  ID: (approval) => shortId(approval.id),
  REQUESTED: (approval) => relativeTime(approval.requested_at),
  STATUS: (approval) => describeStatus(approval.status),
  BY: decider,
  FOLDER: (approval) => approval.cwd,
  WHAT: (approval) => approval.summary,
};

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const filters = filtersOf(command);
  const { limit, after } = command.opts<PageOptions>();
  const page = await gateway.call("approvals.list", { ...filters, limit, after });
  printPage(command, page, COLUMNS, filters.pending ? "Nothing is waiting for an answer." : "No approvals.");
}

export async function show(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("approvals.show", { id: idOf(command) }), describe);
}

export async function watch(gateway: Gateway, command: Command): Promise<void> {
  if (process.stderr.isTTY) process.stderr.write("Watching for approvals. Ctrl-C stops.\n");
  for (let after: string | undefined; ;) {
    const { items, next } = await gateway.call("approvals.watch", { after });
    for (const approval of items) printResult(command, approval, headline);
    after = next;
  }
}

export async function decide(gateway: Gateway, command: Command): Promise<void> {
  const options = command.opts<{ decision: string; scope?: string; reason?: string; keep?: string[] }>();
  const keep = options.keep?.flatMap((ids) => ids.split(","));
  const answer = { ...options, id: idOf(command), ttl_ms: ttlOf(command), keep };
  printResult(command, await gateway.call("approvals.decide", answer), (approval) => {
    const { decision, scope, offers } = approval;
    const effect = decision === "allow" ? "allow" : "deny";
    const saved = scope === "once" ? "" : `\nSaved (${scope}): ${effect} ${printable(describeRules(offers[effect]))}`;
    return headline(approval) + saved;
  });
}

export async function answer(gateway: Gateway, command: Command): Promise<void> {
  const { id: flagged } = command.opts<{ id?: string }>();
  const [id = idOf(command), ...words] = flagged === undefined ? command.args : [flagged, ...command.args];
  if (words.length === 0) throw new PalyraError("invalid", "Give your answer, or an option's number, after the id.");
  printResult(command, await gateway.call("approvals.answer", { id, text: words.join(" ") }), describeAnswered);
}

export function describeAnswered({ plan, reason }: Approval): string {
  if (plan.type !== "question") return "";
  return `Answered "${oneLine(plan.question, SUMMARY_LENGTH)}" with: ${printable(chosenAnswer(plan, reason ?? ""))}`;
}

function decider({ status, principal, surface }: Approval): string {
  return principal === null || status === "expired" ? "" : `${principal} (${surface})`;
}

function headline(approval: Approval): string {
  const { id, status, summary, cwd } = approval;
  const ending = decider(approval) ? `by ${decider(approval)}` : cwd && `in ${cwd}`;
  return `${shortId(id)}  ${describeStatus(status).padEnd(7)}  ${oneLine(summary, SUMMARY_LENGTH)}  ${printable(ending)}`.trimEnd();
}

function describe(approval: Approval): string {
  const { id, status, plan, cwd, offers, requested_at, expires_at, decided_at, cause, reason, keep } = approval;
  const isPending = status === "pending";
  const fields = {
    Approval: id,
    Status: decider(approval) ? `${status} by ${decider(approval)}, scope ${approval.scope}` : describeStatus(status),
    Type: `${approval.subject_type} (${approval.tool})`,
    Folder: cwd,
    Session: approval.session_id,
    Requested: `${relativeTime(requested_at)} (${requested_at})`,
    Expires: isPending && expires_at && relativeTime(expires_at),
    Decided: decided_at,
    Cause: cause !== reason && cause,
    Reason: reason,
    Kept: keep?.join(", "),
    "To answer": isPending && plan.type === "question" && `palyra approvals answer ${shortId(id)} "YOUR ANSWER"`,
    "Allow rule":
      isPending && plan.type !== "question" && (describeRules(offers.allow) || "none: it can only be allowed once"),
    "Deny rule": isPending && describeRules(offers.deny),
  };
  const heading = printable(facts(fields));
  if (plan.type === "command") return `${heading}\n\n$ ${printable(plan.command)}`;
  if (plan.type === "connect") return `${heading}\n\nConnect to ${nameOf(plan)} for:\n$ ${printable(plan.command)}`;
  if (plan.type !== "edit") return `${heading}\n\n${printable(messageToUser(plan) ?? approval.summary)}`;

  const ids = plan.files.map((file) => {
    const hunks = file.hunks.map((hunk) => `${hunk.id} at line ${hunk.old_start}`);
    return `  ${file.id}  ${displayPath(cwd, file.path)}${hunks.length > 1 ? `: ${hunks.join(", ")}` : ""}`;
  });
  const parts = isPending ? `\n\nIds for --keep:\n${printable(ids.join("\n"))}` : "";
  return `${heading}\n\n${renderDiff(plan.files, cwd, process.stdout)}${parts}`;
}
