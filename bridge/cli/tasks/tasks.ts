import { resolve } from "node:path";
import { clearScreenDown, moveCursor } from "node:readline";
import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { pause } from "../../../core/base/clock.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import type { Page } from "../../../core/base/page.ts";
import { isOver, isWorkOver } from "../../../core/schema/execution-status.ts";
import type { Task } from "../../../core/schema/records/task.ts";
import { onTermination } from "../../signals.ts";
import { describeAnswered } from "../commands/approvals/inbox.ts";
import { isAtRest } from "../describe-wait.ts";
import { EXIT_CODES } from "../exit.ts";
import { givenId, idOf, type GlobalOptions, type PageOptions } from "../options.ts";
import { printResult, shortId } from "../output.ts";
import { describeResult } from "../patches.ts";
import { readPrompt } from "../read-input.ts";
import { describeList, describeReview, describeStart, describeTask, lineOf, waitsOf, withId } from "./describe.ts";

const POLL_MS = 250;
/** A wait may last for days. */
const WAITING_POLL_MS = 1000;
const EXITS: Partial<Record<Task["status"], number>> = {
  failed: EXIT_CODES.internal,
  interrupted: EXIT_CODES.internal,
  skipped: EXIT_CODES.internal,
  blocked: EXIT_CODES.denied,
};

interface RoundFlags {
  id?: string;
  prompt?: string;
  feedback?: string;
  verify?: string[];
  maxUsd?: number;
  maxTokens?: number;
}

interface StartFlags extends RoundFlags {
  promptStdin?: boolean;
  setup?: string;
  copy?: string[];
  allow?: string[];
  model?: string[];
  attempts?: number;
  mode?: string;
  timeout?: number;
  approvalWait?: number;
  cwd?: string;
}

export async function start(gateway: Gateway, command: Command): Promise<void> {
  const flags = command.opts<StartFlags>();
  const { verify, setup, copy, allow, attempts, mode, promptStdin } = flags;
  const task = await gateway.call("tasks.start", {
    prompt: await promptOf(oneText(command.args, flags.prompt), promptStdin),
    cwd: resolve(flags.cwd ?? "."),
    models: flags.model?.flatMap((names) => names.split(",")),
    verify,
    setup,
    copy,
    allow,
    attempts,
    mode,
    max_usd: flags.maxUsd,
    max_tokens: flags.maxTokens,
    timeout_ms: flags.timeout,
    approval_wait_ms: flags.approvalWait,
  });
  printResult(command, task, describeStart);
}

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const { limit, after, all, watch, json } = command.optsWithGlobals<
    PageOptions & GlobalOptions & { all?: boolean; watch?: boolean }
  >();
  const read = (): Promise<Page<Task>> =>
    gateway.call("tasks.list", { cwd: all ? undefined : process.cwd(), limit, after });
  const screen = watch && !json && process.stdout.isTTY ? new LiveList() : undefined;
  const show = screen ? (page: Page<Task>): void => screen.draw(page) : progressPrinter();
  const page = watch ? await untilOver(read, show) : await read();
  screen?.clear();
  printResult(command, page, describeList);
}

export async function show(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("tasks.show", { id: idOf(command) }), describeTask);
}

/** One id gives that task, and anything else a list. The exit code is that of the first task that did not complete. */
export async function wait(gateway: Gateway, command: Command): Promise<void> {
  const {
    id = [],
    timeout,
    untilWaiting,
  } = command.opts<{ id?: string[]; timeout?: number; untilWaiting?: boolean }>();
  const given = [...command.args, ...id];
  const page = await untilOver(
    reader(gateway, given.length > 0 ? given : await openTasks(gateway)),
    progressPrinter(),
    timeout,
    untilWaiting ? isAtRest : isOver,
  );
  const [first] = page.items;
  if (first && given.length === 1) printResult(command, first, describeTask);
  else printResult(command, page, () => (first ? describeList(page) : "No task is running."));
  if (!page.items.every(isOver)) throw new PalyraError("precondition", "Stopped waiting. What has not ended goes on.");
  process.exitCode = page.items.map(({ status }) => EXITS[status]).find(Boolean);
}

export async function review(gateway: Gateway, command: Command): Promise<void> {
  const id = givenId(command) ?? (await latestToReview(gateway));
  printResult(command, await gateway.call("tasks.review", { id }), describeReview);
}

export async function apply(gateway: Gateway, command: Command): Promise<void> {
  const { dryRun: dry_run, markers } = command.opts<{ dryRun?: boolean; markers?: boolean }>();
  const { execution_id: id, workspace } = await gateway.call("tasks.show", { id: idOf(command) });
  const result = await gateway.call("executions.apply", { id, dry_run, markers });
  printResult(command, result, () => describeResult(result, workspace));
}

export async function proceed(gateway: Gateway, command: Command): Promise<void> {
  const { feedback, ...input } = roundOf(command);
  if (feedback === undefined) throw new PalyraError("invalid", "Say what the model is to do next, after the id.");
  const task = await gateway.call("tasks.continue", { ...input, feedback });
  printResult(command, task, () => (task.answered ? describeAnswered(task.answered) : describeStart(task)));
}

export async function redo(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("tasks.redo", roundOf(command)), describeStart);
}

export async function discard(gateway: Gateway, command: Command): Promise<void> {
  const task = await gateway.call("tasks.discard", { id: idOf(command) });
  printResult(
    command,
    task,
    ({ id, patch }) => `Discarded ${shortId(id)}.${patch?.files ? ' "palyra tasks apply" can still apply it.' : ""}`,
  );
}

export async function cancel(gateway: Gateway, command: Command): Promise<void> {
  const asked = await gateway.call("tasks.cancel", { id: idOf(command) });
  const [task = asked] = (await untilOver(reader(gateway, [asked.id]), () => {})).items;
  printResult(command, task, describeTask);
}

export async function work(gateway: Gateway, command: Command): Promise<void> {
  // Returning closes the gateway, which ends its tasks in good order.
  const terminated = new Promise<void>((resolveTermination) => onTermination(resolveTermination));
  await Promise.race([gateway.call("tasks.work", { runner: command.args[0] ?? "" }), terminated]);
}

function roundOf(command: Command): {
  id: string;
  feedback?: string;
  verify?: string[];
  max_usd?: number;
  max_tokens?: number;
} {
  const { id: flagged, prompt, feedback = prompt, verify, maxUsd, maxTokens } = command.opts<RoundFlags>();
  const [id, ...words] = flagged === undefined ? command.args : [flagged, ...command.args];
  return {
    id: id ?? idOf(command),
    feedback: oneText(words, feedback),
    verify,
    max_usd: maxUsd,
    max_tokens: maxTokens,
  };
}

/** Stdin is read only when asked for. In a `while read` loop it holds the prompts of the other tasks. */
async function promptOf(prompt: string | undefined, promptStdin?: boolean): Promise<string> {
  if (prompt !== undefined && !promptStdin) return prompt;
  const parts = await readPrompt({ prompt, promptStdin });
  return parts.map((part) => ("text" in part ? part.text : "")).join("\n\n");
}

function oneText(words: string[], flagged: string | undefined): string | undefined {
  if (words.length === 0) return flagged;
  if (flagged === undefined) return words.join(" ");
  throw new PalyraError("invalid", `Give the text once, in quotes. "${words.join(" ")}" stands beside --prompt.`);
}

function reader(gateway: Gateway, ids: string[]): () => Promise<Page<Task>> {
  return async () => ({ items: await Promise.all(ids.map((id) => gateway.call("tasks.show", { id }))), next: null });
}

/** Ctrl-C and the time limit end only the wait. */
async function untilOver(
  read: () => Promise<Page<Task>>,
  onLook: (page: Page<Task>) => void,
  timeoutMs = Infinity,
  isEnough: (task: Task) => boolean = isOver,
): Promise<Page<Task>> {
  const stopped = new AbortController();
  onTermination(() => stopped.abort());
  let pauseMs = POLL_MS;
  for (const deadline = Date.now() + timeoutMs; ; await pause(pauseMs, stopped.signal)) {
    const page = await read();
    pauseMs = page.items.every(isAtRest) ? WAITING_POLL_MS : POLL_MS;
    if (page.items.every(isEnough) || stopped.signal.aborted || Date.now() >= deadline) return page;
    onLook(page);
  }
}

/** Says on stderr, once each, how a task's state changes and what it waits for. */
function progressPrinter(): (page: Page<Task>) => void {
  const told = new Set<string>();
  return ({ items }) => {
    const isLive = (task: Task): boolean => !isOver(task) || told.has(task.id);
    for (const task of items.filter(isLive)) {
      const waits = [...waitsOf(task)].map(([key, text]) => [task.id + key, withId(task, text)] as const);
      for (const [key, text] of [[lineOf(task), lineOf(task)] as const, ...waits]) {
        if (!told.has(key)) process.stderr.write(`${text}\n`);
        told.add(key);
      }
      told.add(task.id);
    }
  };
}

/** A list that is drawn over itself. It is cut to the window, as rows that have scrolled away cannot be erased. */
class LiveList {
  #lines: string[] = [];

  draw(page: Page<Task>): void {
    const { rows, columns } = process.stdout;
    const lines = describeList(page, columns - 1)
      .split("\n")
      .slice(0, rows - 1);
    if (lines.join("\n") === this.#lines.join("\n")) return;
    this.clear();
    process.stdout.write(`${lines.join("\n")}\n`);
    this.#lines = lines;
  }

  clear(): void {
    moveCursor(process.stdout, -process.stdout.columns, -this.#lines.length);
    clearScreenDown(process.stdout);
  }
}

/** Those that have ended count too, so that a script's result does not depend on how soon it asks. */
async function openTasks(gateway: Gateway): Promise<string[]> {
  const { items } = await gateway.call("tasks.list", { cwd: process.cwd(), limit: 1000 });
  const settled = items.findIndex(({ patch }) => patch && patch.status !== "waiting");
  return items.filter((task, index) => settled < 0 || index < settled || !isOver(task)).map(({ id }) => id);
}

async function latestToReview(gateway: Gateway): Promise<string> {
  const { items } = await gateway.call("tasks.list", { cwd: process.cwd(), limit: 1000 });
  const latest = items.find((task) => isWorkOver(task) && task.patch?.status === "waiting");
  if (latest) return latest.id;
  throw new PalyraError("not_found", 'No task waits for a review. "palyra tasks list" shows them all.');
}
