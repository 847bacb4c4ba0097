import type { Gateway } from "../../../core/app/gateway.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { answerOf, type RunOutcome, type Update } from "../../../core/schema/events.ts";
import { NOT_VERIFIED } from "../../../core/schema/verification.ts";
import { describeOutcome } from "../../../core/schema/run-outcome.ts";
import type { PromptInput } from "../../../core/schema/run-request.ts";
import { TranscriptReducer } from "../../../core/schema/transcript.ts";
import { onTermination } from "../../signals.ts";
import { reportFailure } from "../exit.ts";
import type { GlobalOptions } from "../options.ts";
import { shortId } from "../output.ts";
import { type PromptOptions, readPrompt } from "../read-input.ts";
import { ndjsonRenderer } from "./ndjson.ts";
import { TerminalInput } from "./terminal-input.ts";
import { Transcript } from "./transcript.ts";
import { type AgentOptions, runTurn, withSession } from "./turn.ts";

export interface RunOptions extends AgentOptions, GlobalOptions, PromptOptions {
  ndjson?: boolean;
  waitForApproval?: number;
  verify?: string[];
}

/** `agent run`: one prompt, with an exit code that tells how it went. */
export async function runOnce(gateway: Gateway, options: RunOptions): Promise<void> {
  const prompt = await readPrompt(options);
  await withSession(gateway, options, (session) =>
    runPrompt(gateway, session, prompt, options, ownTerminal(gateway, !options.promptStdin)),
  );
}

interface Controls {
  /** Whether the user can be asked for approvals. */
  atTerminal: boolean;
  onStarted(cancel: () => void): void;
}

export function ownTerminal({ link }: Gateway, stdinIsFree = true): Controls {
  return {
    atTerminal: stdinIsFree && process.stdin.isTTY && process.stderr.isTTY,
    // A gateway's run outlives its terminal. Only Ctrl-C means to stop it.
    onStarted: link ? (cancel) => process.once("SIGINT", cancel) : onTermination,
  };
}

/** Runs a prompt and prints it as `options` say. It throws unless the run got to its end. */
export async function runPrompt(
  gateway: Gateway,
  session: { id: string; cwd: string },
  prompt: PromptInput,
  options: RunOptions,
  controls: Controls,
): Promise<void> {
  let runId = "";
  const cancel = (): void => void gateway.cancel(runId).catch(reportFailure);
  const input = controls.atTerminal ? new TerminalInput(cancel) : undefined;
  const transcript = new Transcript(session.cwd, options.json || options.ndjson ? undefined : process.stdout);
  const toNdjson = ndjsonRenderer();
  const reducer = new TranscriptReducer();
  let answer = "";
  const show = (update: Update): void => {
    if (options.ndjson) process.stdout.write(toNdjson(update));
    if (!options.ndjson || input) transcript.show(update);
    if (update.type === "approval.requested" && options.waitForApproval && !input && !options.ndjson) {
      process.stderr.write(
        `Waiting for: palyra approvals decide ${shortId(update.approval_id)} --decision allow|deny\n`,
      );
    }
    const change = reducer.apply(update);
    if (change?.type === "assistant.message" && !change.item.thread) answer = answerOf(change);
  };

  const request = {
    session_id: session.id,
    prompt,
    model: options.model,
    headless: true,
    approval_wait_ms: options.waitForApproval ?? (input ? undefined : 0),
    verify: options.verify,
  };
  const onStarted = (id: string): void => {
    runId = id;
    controls.onStarted(cancel);
  };
  const outcome = await runTurn(gateway, request, { show, input, onStarted }).finally(() => input?.close());

  if (options.json && !options.ndjson) {
    const { status, limit = null, error = null, verification = options.verify && NOT_VERIFIED } = outcome;
    const result = { id: runId, session_id: session.id, status, limit, error, text: answer, verification };
    process.stdout.write(`${JSON.stringify(result)}\n`);
  }
  if (outcome.status !== "done" || outcome.limit) throw toError(outcome);
}

export function toError(outcome: RunOutcome): PalyraError {
  if (outcome.status === "blocked" && !outcome.error) {
    const wayOut = "Run it in a terminal, choose a --mode, or add --wait-for-approval and use palyra approvals decide.";
    return new PalyraError("denied", `${describeOutcome(outcome)} ${wayOut}`);
  }
  // A request that the model's API rejects is a failed run, not a mistake in this command's input.
  const kind = outcome.error && outcome.error.kind !== "invalid" ? outcome.error.kind : "internal";
  return new PalyraError(kind, describeOutcome(outcome));
}
