import { randomUUID } from "node:crypto";
import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { pause } from "../../../core/base/clock.ts";
import { count, oneLine, printable } from "../../../core/base/text.ts";
import type { Landing } from "../../../core/schema/records/landing.ts";
import { onTermination } from "../../signals.ts";
import { EXIT_CODES } from "../exit.ts";
import { printResult, shortId } from "../output.ts";
import { Questions } from "../setup/questions.ts";

const POLL_MS = 250;
const TITLE_LENGTH = 60;

interface LandFlags {
  id?: string[];
  commit?: boolean;
  dryRun?: boolean;
  approvalWait?: number;
}

export async function land(gateway: Gateway, command: Command): Promise<void> {
  const { id = [], commit, dryRun: dry_run, approvalWait: approval_wait_ms } = command.opts<LandFlags>();
  // The landing then stops its checks and removes its copies. A gateway does so when the connection ends.
  if (!gateway.link) onTermination(() => {});
  const request_id = randomUUID();
  const request = { cwd: process.cwd(), ids: [...command.args, ...id], commit, dry_run, approval_wait_ms, request_id };
  const ended = new AbortController();
  const [{ details, ...outcome }] = await Promise.all([
    gateway.call("tasks.land", request).finally(() => ended.abort()),
    process.stdin.isTTY && process.stderr.isTTY && askInTerminal(gateway, request_id, ended.signal),
  ]);
  printResult(command, outcome, () => printable(describeLanding({ ...outcome, details })));
  if (outcome.landed.length === 0 && outcome.held.length > 0) process.exitCode = EXIT_CODES.precondition;
}

/** Puts the landing's approvals to the user. One may also be answered elsewhere. */
async function askInTerminal(gateway: Gateway, requestId: string, ended: AbortSignal): Promise<void> {
  for (; !ended.aborted; await pause(POLL_MS, ended)) {
    const { items } = await gateway.call("approvals.list", { pending: true });
    const approval = items.find(
      ({ tool, input }) => tool === "verify" && (input as { request_id?: string }).request_id === requestId,
    );
    if (!approval) continue;
    const questions = new Questions();
    const close = (): void => questions.close();
    ended.addEventListener("abort", close);
    if (approval.cause) questions.say(approval.cause);
    const isAllowed = await questions.confirm(`${approval.summary}?`, false);
    ended.removeEventListener("abort", close);
    close();
    const { status } = await gateway.call("approvals.show", { id: approval.id });
    if (status === "pending")
      await gateway.call("approvals.decide", { id: approval.id, decision: isAllowed ? "allow" : "deny" });
  }
}

function describeLanding(landing: Landing): string {
  const sections = [describeLanded(landing), describeHeld(landing)].filter((lines) => lines.length > 0);
  if (sections.length === 0) return 'No verified task waits to land. "palyra tasks list" shows them all.';
  return sections.map((lines) => lines.join("\n")).join("\n\n");
}

function describeLanded({ landed, patch_id, details }: Landing): string[] {
  if (landed.length === 0) return [];
  const { dry_run, titles, commits, files_touched, runs, receipt } = details;
  const [run] = runs;
  const commands = run?.checks.map(({ command }) => oneLine(command, 100)) ?? [];
  const lineOf = (id: string): string =>
    `  ${shortId(id)}  ${oneLine(titles[id] ?? "", TITLE_LENGTH)}${commits[id] ? `  (commit ${commits[id].slice(0, 7)})` : ""}`;
  return [
    `${dry_run ? "Would land" : "Landed"} ${count(landed.length, "task")}, changing ${count(files_touched.length, "file")}:`,
    ...landed.map(lineOf),
    run ? `Passed${landed.length > 1 ? " together" : ""}: ${commands.join(", ")}` : "There were no checks to run.",
    ...(run && receipt ? [`Receipt: audit record ${receipt}, tree ${run.tree.slice(0, 12)}`] : []),
    ...(patch_id ? [`To undo: palyra patch undo ${shortId(patch_id)}`] : []),
  ];
}

function describeHeld({ held, details: { dry_run, titles, ways_out } }: Landing): string[] {
  if (held.length === 0) return [];
  const linesOf = ({ id, reason }: Landing["held"][number]): string[] => [
    `  ${shortId(id)}  ${oneLine(titles[id] ?? "", TITLE_LENGTH)}`,
    ...reason.split("\n").map((line, index) => `    ${index > 0 ? "| " : ""}${line}`.trimEnd()),
    ...(dry_run ? [] : (ways_out[id] ?? [])).map((way, index) => `    ${index > 0 ? "Or:  " : "Next:"} ${way}`),
  ];
  return [`${dry_run ? "Would hold" : "Held"} ${count(held.length, "task")}:`, ...held.flatMap(linesOf)];
}
