import { basename } from "node:path";
import type { Command } from "commander";
import type { Gateway } from "../../core/app/gateway.ts";
import { DAY_MS, UNIT_MS } from "../../core/base/clock.ts";
import { count, formatUsd, oneLine, startOf } from "../../core/base/text.ts";
import type { Overview, OverviewItem, Section } from "../../core/schema/records/overview.ts";
import { clockTime, printResult, relativeTime, shortId, spanSince } from "./output.ts";

const WIDTH = 80;
const INDENT = " ".repeat(4);
const REASON_LINES = 2;
const FOLDER_LENGTH = 16;
const NO_SCHEDULER = "No scheduler is running. Run palyra routines tick, or palyra gateway install.";

export async function status(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("status.show", command.opts()), describeOverview);
}

export function describeOverview(overview: Overview): string {
  const { needs_you, waiting, failed, ready, to_review } = overview;
  const sections = [
    describeSection("Waiting for you", needs_you, describeRequest),
    describeSection("Waiting, and goes on by itself", waiting, describeTimedWait),
    describeSection("Failed", failed, (item) => [headingOf(item, relativeTime(item.since)), ...detailsOf(item)]),
    describeSection("Verified, and ready to land", ready, (item) => [headingOf(item), `${INDENT}${item.command}`]),
    describeSection("To review", to_review, (item) => [headingOf(item, item.state), `${INDENT}${item.command}`]),
  ].filter(Boolean);
  if (sections.length === 0) return `Nothing needs you, and nothing has failed.\n${describeTotals(overview)}`;
  return [...sections, describeTotals(overview)].join("\n\n");
}

function describeSection(name: string, { total, items }: Section, describe: (item: OverviewItem) => string[]): string {
  if (total === 0) return "";
  const more = total > items.length ? [`  And ${total - items.length} more. To see them, give --limit.`] : [];
  return [`${name} (${total})`, ...items.flatMap(describe), ...more].join("\n");
}

/** Nobody should allow what they have seen only the start of. */
function describeRequest(item: OverviewItem): string[] {
  const details = detailsOf(item);
  const id = item.wait?.approval_id;
  const show = id && details.some((line) => line.endsWith("…")) ? `${INDENT}palyra approvals show ${shortId(id)}` : [];
  return [headingOf(item, `for ${spanSince(item.since)}`), ...details.toSpliced(-1, 0, ...[show].flat())];
}

function describeTimedWait(item: OverviewItem): string[] {
  const until = item.wait?.until;
  const next = until ? [`${INDENT}It is tried again ${clockTime(until)}.`] : [];
  return [headingOf(item, `for ${spanSince(item.since)}`), ...detailsOf(item), ...next];
}

function headingOf({ id, title, workspace, cost_usd }: OverviewItem, note?: string): string {
  const facts = [oneLine(basename(workspace), FOLDER_LENGTH), note, cost_usd && formatUsd(cost_usd)].filter(Boolean);
  const [start, end] = [`  ${shortId(id)}  `, facts.length > 0 ? ` (${facts.join(", ")})` : ""];
  return start + cut(oneLine(title, WIDTH), WIDTH - start.length - end.length) + end;
}

function detailsOf({ reason, state, command }: OverviewItem): string[] {
  return [...wrap(reason ?? state), ...(command ? [INDENT + oneLine(command, Infinity)] : [])];
}

function wrap(text: string): string[] {
  const width = WIDTH - INDENT.length;
  const lines: string[] = [];
  for (let rest = oneLine(text, WIDTH * (REASON_LINES + 1)); rest !== "";) {
    if (lines.length === REASON_LINES - 1 || rest.length <= width) return [...lines, INDENT + cut(rest, width)];
    const space = rest.lastIndexOf(" ", width);
    const line = startOf(rest, space > width / 2 ? space : width);
    lines.push(INDENT + line);
    rest = rest.slice(line.length).trimStart();
  }
  return lines;
}

function cut(text: string, width: number): string {
  return text.length > width ? `${startOf(text, width - 1)}…` : text;
}

function describeTotals(overview: Overview): string {
  const { since, running, queued, completed, cost, routines, waiting, scheduler_running } = overview;
  const now = [running > 0 && `${running} running`, queued > 0 && `${queued} queued`].filter(Boolean).join(", ");
  const { tasks_and_routines_usd: unattended, total_usd: total, unpriced_requests: unpriced } = cost;
  const isUnknown = total === 0 && unpriced > 0;
  const needsScheduler = routines > 0 || waiting.items.some(({ type }) => type === "execution");
  return [
    now && `Now: ${now}.`,
    `${periodFrom(since)}: ${completed} completed.${isUnknown ? "" : ` Tasks and routines cost ${formatUsd(unattended)}.`}`,
    formatUsd(total) !== formatUsd(unattended) && `With your chats, it is ${formatUsd(total)}.`,
    unpriced > 0 && `The cost of ${count(unpriced, isUnknown ? "request" : "more request")} is unknown.`,
    needsScheduler && !scheduler_running && NO_SCHEDULER,
  ]
    .filter(Boolean)
    .join("\n");
}

function periodFrom(since: string): string {
  const isDayAgo = Math.abs(Date.now() - Date.parse(since) - DAY_MS) < UNIT_MS.minute;
  return isDayAgo ? "In the last day" : `Since ${clockTime(since).replace(/^(on|at) /, "")}`;
}
