import { resolve } from "node:path";
import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { OutputOf } from "../../../core/app/operations.ts";
import { pause } from "../../../core/base/clock.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { count, oneLine } from "../../../core/base/text.ts";
import { isOver } from "../../../core/schema/execution-status.ts";
import type { Execution } from "../../../core/schema/records/execution.ts";
import { onTermination } from "../../signals.ts";
import { describeRequest, describeWait, identityOf, isAtRest } from "../describe-wait.ts";
import { EXIT_CODES } from "../exit.ts";
import { givenId, idOf, type PageOptions } from "../options.ts";
import { printPage, printResult, shortId } from "../output.ts";
import { describeResult } from "../patches.ts";
import { named } from "./authoring.ts";
import { parseJson, readJson } from "./change.ts";
import { describeExecution, describeReview, EXECUTION_COLUMNS } from "./describe.ts";

const POLL_MS = 100;
/** A wait may last for days. */
const WAITING_POLL_MS = 500;
const NO_SCHEDULER = "No scheduler is running. It waits for palyra routines tick, or palyra gateway install.";
const EXITS: Partial<Record<Execution["status"], number>> = {
  failed: EXIT_CODES.internal,
  interrupted: EXIT_CODES.internal,
  blocked: EXIT_CODES.denied,
  skipped: EXIT_CODES.precondition,
};

interface PayloadOptions {
  triggerPayload?: string;
  payload?: string;
  triggerReason?: string;
  triggerDedupeKey?: string;
}

export function runNow(gateway: Gateway, command: Command): Promise<void> {
  return follow(gateway, command, () => gateway.call("routines.run_now", named(command)));
}

export async function dispatch(gateway: Gateway, command: Command): Promise<void> {
  const { triggerReason: reason, triggerDedupeKey: dedupe_key } = command.opts<PayloadOptions>();
  const input = { ...named(command), payload: await payloadOf(command), reason, dedupe_key };
  // The sender of an event has not failed when the routine's policy skips it.
  return follow(gateway, command, () => gateway.call("routines.dispatch", input), { ...EXITS, skipped: 0 });
}

export function rerun(gateway: Gateway, command: Command): Promise<void> {
  return follow(gateway, command, () => gateway.call("executions.rerun", { id: idOf(command) }));
}

export async function emit(gateway: Gateway, command: Command): Promise<void> {
  const input = { name: command.args[0] ?? "", cwd: process.cwd(), payload: await payloadOf(command) };
  const page = await gateway.call("routines.emit", input);
  printResult(command, page, ({ items }) => `Queued ${count(items.length, "execution")}.`);
  if (page.items.length > 0) await warnUnlessScheduled(gateway);
}

export async function tick(gateway: Gateway, command: Command): Promise<void> {
  // Returning closes the gateway, which ends its executions in good order.
  const terminated = new Promise<undefined>((resolve) => onTermination(() => resolve(undefined)));
  const page = await Promise.race([gateway.call("routines.tick", {}), terminated]);
  if (page) printPage(command, page, EXECUTION_COLUMNS, "Nothing is due.");
  else process.exitCode = EXIT_CODES.internal;
}

export async function logs(gateway: Gateway, command: Command): Promise<void> {
  const { limit, after, status, waiting, workspace } = command.opts<
    PageOptions & { status?: string; waiting?: boolean; workspace?: string }
  >();
  const filter = { routine: givenId(command), cwd: process.cwd(), workspace: workspace && resolve(workspace) };
  const page = await gateway.call("executions.list", { ...filter, limit, after, status, waiting });
  printPage(command, page, EXECUTION_COLUMNS, "No executions.");
}

export async function execution(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("executions.show", { id: idOf(command) }), describeExecution);
}

export async function review(gateway: Gateway, command: Command): Promise<void> {
  const id = givenId(command) ?? (await latestToReview(gateway));
  printResult(command, await gateway.call("executions.review", { id }), describeReview);
}

export async function apply(gateway: Gateway, command: Command): Promise<void> {
  const { id, workspace } = await gateway.call("executions.show", { id: idOf(command) });
  const { dryRun, markers } = command.opts<{ dryRun?: boolean; markers?: boolean }>();
  const result = await gateway.call("executions.apply", { id, dry_run: dryRun, markers });
  printResult(command, result, () => describeResult(result, workspace));
}

export async function discard(gateway: Gateway, command: Command): Promise<void> {
  const discarded = await gateway.call("executions.discard", { id: idOf(command) });
  printResult(command, discarded, ({ id }) => `Discarded the patch of ${shortId(id)}.`);
}

export async function cancel(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await stop(gateway, idOf(command)), describeExecution);
}

export async function toChat(gateway: Gateway, command: Command): Promise<void> {
  const session = await gateway.call("executions.continue", { id: idOf(command) });
  printResult(command, session, ({ key, cwd }) => oneLine(`In ${cwd}, run: palyra tui --session-key ${key}`, Infinity));
}

/** Waits for an execution that is started by hand. Where no gateway runs it, this process does. */
async function follow(
  gateway: Gateway,
  command: Command,
  start: () => Promise<OutputOf<"routines.run_now">>,
  exits = EXITS,
): Promise<void> {
  const { wait, untilWaiting } = command.opts<{ wait: boolean; untilWaiting?: boolean }>();
  const isRunHere = !(await gateway.call("routines.status", {})).scheduler_running;
  if (!wait && isRunHere) {
    throw new PalyraError("precondition", "No gateway is running to leave it to. Run it without --no-wait.");
  }
  const interrupted = new AbortController();
  onTermination(() => interrupted.abort());
  let isCtrlC = false;
  process.once("SIGINT", () => (isCtrlC = true));
  const started = await start();
  let ended = wait ? await untilOver(gateway, started, interrupted.signal, untilWaiting ? isAtRest : isOver) : started;
  // After any other signal, as when the machine shuts down, the next scheduler resumes it.
  if (isCtrlC && isRunHere && !started.duplicate && !isOver(ended)) ended = await stop(gateway, ended.id);
  const again = started.duplicate ? "An event with that key came before, so nothing new was started.\n" : "";
  printResult(command, { ...ended, duplicate: started.duplicate }, () => again + describeExecution(ended));
  if (ended.status === "delayed" || ended.status === "waiting") await warnUnlessScheduled(gateway);
  if (interrupted.signal.aborted) process.exitCode = EXIT_CODES.internal;
  else process.exitCode = wait && ended.status === "waiting" ? EXIT_CODES.precondition : exits[ended.status];
}

async function stop(gateway: Gateway, id: string): Promise<Execution> {
  return untilOver(gateway, await gateway.call("executions.cancel", { id }), new AbortController().signal);
}

async function untilOver(
  gateway: Gateway,
  started: Execution,
  signal: AbortSignal,
  isEnough: (execution: Execution) => boolean = isOver,
): Promise<Execution> {
  const told = new Set<string>();
  const tell = (text: string, key = text): void => {
    if (!told.has(key)) process.stderr.write(`${text}\n`);
    told.add(key);
  };
  if (process.stderr.isTTY) tell(`Waiting for execution ${shortId(started.id)}…`);
  const isTried = ({ attempts, error, status }: Execution["deliveries"][number]): boolean =>
    status !== "pending" || (attempts > 0 && error !== null);
  for (let now = started; ; now = await gateway.call("executions.show", { id: now.id })) {
    const isForLater = now.status === "delayed" || now.held;
    if ((isEnough(now) && now.deliveries.every(isTried)) || isForLater || signal.aborted) return now;
    if (now.wait && isAtRest(now)) tell(describeWait(now.wait), now.wait.approval_id ?? identityOf(now.wait));
    else {
      const { items } = await gateway.call("approvals.list", { pending: true });
      for (const asked of items.filter(({ run_id }) => run_id === now.run_id))
        tell(describeRequest(asked, asked.plan.type === "question"), asked.id);
    }
    await pause(now.wait && isAtRest(now) ? WAITING_POLL_MS : POLL_MS, signal);
  }
}

async function payloadOf(command: Command): Promise<unknown> {
  const { triggerPayload, payload = triggerPayload } = command.opts<PayloadOptions>();
  return payload === "-" ? readJson(payload) : payload && parseJson(payload, "The payload");
}

async function latestToReview(gateway: Gateway): Promise<string> {
  const [latest] = (await gateway.call("executions.list", { waiting: true, limit: 1 })).items;
  if (latest) return latest.id;
  throw new PalyraError("not_found", 'No patch waits for a review. "palyra routines logs" shows the executions.');
}

async function warnUnlessScheduled(gateway: Gateway): Promise<void> {
  if (!(await gateway.call("routines.status", {})).scheduler_running) process.stderr.write(`palyra: ${NO_SCHEDULER}\n`);
}
