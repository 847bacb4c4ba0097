import { resolve } from "node:path";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { InputOf, OutputOf } from "../../../core/app/operations.ts";
import { printable } from "../../../core/base/text.ts";
import { RunOutcome, type Update } from "../../../core/schema/events.ts";
import type { RunRequest } from "../../../core/schema/run-request.ts";
import { type SessionOptions, toBinding } from "../../binding.ts";
import { askApproval } from "./approval-prompt.ts";
import type { Input } from "./input.ts";
import { SessionOpener } from "./worktree.ts";

export interface AgentOptions extends SessionOptions {
  model?: string;
  mode?: string;
  cwd?: string;
  worktree?: boolean;
}

export interface TurnSurface {
  show(update: Update): void;
  /** Where approvals are answered, if anybody is there. */
  input?: Input;
  onStarted(runId: string): void;
}

export async function bindingOf(gateway: Gateway, options: AgentOptions): Promise<InputOf<"sessions.open">> {
  // First, so that a mistyped model creates no session and resets none.
  if (options.model) await gateway.call("models.status", { model: options.model });
  return { ...toBinding(resolve(options.cwd ?? "."), options), mode: options.mode };
}

/** Opens the session for `use`, in a worktree if it has or wants one. */
export async function withSession(
  gateway: Gateway,
  options: AgentOptions,
  use: (session: OutputOf<"sessions.open">) => Promise<void>,
): Promise<void> {
  const opener = new SessionOpener(gateway, options.worktree);
  try {
    const session = await opener.open(await bindingOf(gateway, options));
    if (session.notice) process.stderr.write(`${printable(session.notice)}\n`);
    await use(session);
  } finally {
    await opener.close();
  }
}

/** Starts a run and shows it to its end. */
export async function runTurn(gateway: Gateway, request: RunRequest, surface: TurnSurface): Promise<RunOutcome> {
  const { run_id, cursor } = await gateway.startRun(request);
  surface.onStarted(run_id);
  const failed = new AbortController();
  let question: AbortController | undefined;
  /** What other calls do while a question is open. It would be printed over the line that the user types on. */
  const held: Update[] = [];
  const updates = gateway.watch({ session_id: request.session_id, after: cursor, follow: true }, failed.signal);
  for await (const update of updates) {
    held.push(update);
    if (update.type === "approval.resolved" || update.type === "run.finished") question?.abort();
    if (question && !question.signal.aborted) continue;
    for (const next of held.splice(0)) surface.show(next);
    if (update.type === "run.finished") return RunOutcome.parse(update);
    if (update.type !== "approval.requested" || !surface.input) continue;
    question = new AbortController();
    askApproval(gateway, update, surface.input, question.signal).catch((error: unknown) => failed.abort(error));
  }
  throw failed.signal.reason;
}
