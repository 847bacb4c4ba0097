import type { Command } from "commander";
import type { Gateway } from "../../../../core/app/gateway.ts";
import type { OutputOf } from "../../../../core/app/operations.ts";
import { projectOf } from "../../../../core/base/project.ts";
import { oneLine, printable } from "../../../../core/base/text.ts";
import { describeRules } from "../../../../core/schema/choices.ts";
import { idOf, type PageOptions } from "../../options.ts";
import { type Columns, printPage, printResult, relativeTime, shortId } from "../../output.ts";
import { ttlOf } from "./input.ts";

type Rule = OutputOf<"approvals.rules.revoke">;

const PART_LENGTH = 100;
const OUTCOMES = { allow: "Runs without asking", ask: "Asks", deny: "Denied" };

const COLUMNS: Columns<Rule> = {
  ID: (rule) => shortId(rule.id),
  EFFECT: (rule) => rule.effect,
  KIND: (rule) => rule.kind,
  PATTERN: (rule) => rule.pattern,
  SCOPE: (rule) => (rule.session_id ? `session ${shortId(rule.session_id)}` : rule.scope),
  ENDS: (rule) => (rule.expires_at ? relativeTime(rule.expires_at) : "never"),
};

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const { cwd, all, ...paging } = command.opts<PageOptions & { cwd: string; all?: boolean }>();
  const page = await gateway.call("approvals.rules.list", { cwd: all ? undefined : cwd, ...paging });
  // A relative path starts from the rule's folder, so that is shown unless it is the current one.
  const showsFolder = all || page.items.some((rule) => rule.project !== projectOf(cwd));
  const columns = showsFolder ? { ...COLUMNS, PROJECT: (rule: Rule) => rule.project } : COLUMNS;
  printPage(command, page, columns, all ? "No rules are saved." : "No rules are saved for this project.");
}

export async function add(gateway: Gateway, command: Command): Promise<void> {
  const [effect = "", pattern = ""] = command.args;
  const { cwd, kind } = command.opts<{ cwd: string; kind?: string }>();
  const rule = await gateway.call("approvals.rules.add", { cwd, effect, kind, pattern, ttl_ms: ttlOf(command) });
  printResult(command, rule, () => `Saved ${describeSaved(rule)}`);
}

export async function revoke(gateway: Gateway, command: Command): Promise<void> {
  const rule = await gateway.call("approvals.rules.revoke", { id: idOf(command) });
  printResult(command, rule, () => `Revoked ${describeSaved(rule)}`);
}

export async function explain(gateway: Gateway, command: Command): Promise<void> {
  const input = { ...command.opts<{ cwd: string; mode?: string }>(), command: command.args[0] ?? "" };
  printResult(command, await gateway.call("approvals.explain", input), describeExplanation);
}

function describeSaved(rule: Rule): string {
  return printable(`rule ${shortId(rule.id)}: ${rule.effect} ${describeRules([rule])} in ${rule.project}`);
}

function describeExplanation({ decision, mode, reason, parts, offers }: OutputOf<"approvals.explain">): string {
  const lines = [
    `${OUTCOMES[decision]}, in the mode ${mode}. ${reason}`,
    ...(parts.length > 1 ? parts : []).map(
      ({ subject, cause }) => `  ${oneLine(subject, PART_LENGTH)}: ${cause ?? "It only reads."}`,
    ),
  ];
  if (offers.allow.length > 0) lines.push(`"Always allow" would save ${describeRules(offers.allow)}.`);
  else if (decision === "ask") lines.push("No rule is on offer, so it can only be allowed once.");
  return printable(lines.join("\n"));
}
