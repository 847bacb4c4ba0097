import { addAbortSignal } from "node:stream";
import * as z from "zod";
import type { Gateway } from "../../core/app/gateway.ts";
import { PalyraError, toFailure, validate } from "../../core/base/errors.ts";
import { linesWithinLimit } from "../acp/lines.ts";
import { type RunOptions, runPrompt } from "../cli/agent/run.ts";
import { bindingOf } from "../cli/agent/turn.ts";
import { reportFailure } from "../cli/exit.ts";
import { onTermination } from "../signals.ts";

// Strict, because a mistyped `session_key` would otherwise run its prompt in the wrong session.
const PromptLine = z.strictObject({
  prompt: z.string().regex(/\S/, "it is empty"),
  session_key: z.string().nullish(),
  session_label: z.string().nullish(),
  require_existing: z.boolean().nullish(),
  reset_session: z.boolean().nullish(),
});
type PromptLine = z.infer<typeof PromptLine>;
const AnswerLine = z.strictObject({ approval_id: z.string(), approved: z.boolean() });
const CancelLine = z.strictObject({ cancel: z.literal(true) });

const MAX_WAITING = 10_000;
const MAX_WAITING_LENGTH = 32 * 1024 * 1024;

/** `acp shim --ndjson-stdin`: prompts run one after another, while answers and cancels act at once. */
export async function runLines(gateway: Gateway, options: RunOptions): Promise<void> {
  const script = new Script(gateway, options);
  const stop = new AbortController();
  onTermination(() => {
    stop.abort();
    script.cancelAll();
  });

  let number = 0;
  const refuse = (): void => reportLine(++number, new PalyraError("invalid", "It is over the limit of 32 MiB."));
  try {
    for await (const bytes of linesWithinLimit(addAbortSignal(stop.signal, process.stdin), refuse)) {
      number++;
      const text = bytes.toString().trim();
      if (text) await script.follow(text, number).catch((error: unknown) => reportLine(number, error));
      await script.room();
    }
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  }
  await script.finished;
}

class Script {
  /** Resolves once the prompts that were read so far have run. */
  finished: Promise<void> = Promise.resolve();
  readonly #gateway: Gateway;
  readonly #flags: RunOptions;
  /** One for each prompt that has neither ended nor been cancelled, the oldest first. */
  readonly #unfinished = new Set<AbortController>();
  readonly #sessionsUsed = new Set<string | undefined>();
  /** For each prompt whose turn is not over, the oldest first. */
  readonly #turns: Promise<void>[] = [];
  #waitingLength = 0;
  #stopped = false;

  constructor(gateway: Gateway, flags: RunOptions) {
    this.#gateway = gateway;
    this.#flags = flags;
  }

  async follow(text: string, number: number): Promise<void> {
    const line = parseObject(text);
    if ("approval_id" in line) {
      const { approval_id: id, approved } = validate(AnswerLine, line, "The answer");
      await this.#gateway.call("approvals.decide", { id, decision: approved ? "allow" : "deny" });
    } else if ("cancel" in line) {
      validate(CancelLine, line, "The cancel");
      const [oldest] = this.#unfinished;
      oldest?.abort();
    } else {
      this.#enqueue(validate(PromptLine, line, "The prompt"), number, text.length);
    }
  }

  /** Resolves once another line may be read, so that a script of any length takes bounded memory. */
  async room(): Promise<void> {
    while (this.#turns.length > MAX_WAITING || this.#waitingLength > MAX_WAITING_LENGTH) await this.#turns[0];
  }

  /** Prompts that have not started are dropped. */
  cancelAll(): void {
    this.#stopped = true;
    for (const prompt of this.#unfinished) prompt.abort();
  }

  #enqueue(line: PromptLine, number: number, length: number): void {
    const cancelled = new AbortController();
    const forget = (): void => void this.#unfinished.delete(cancelled);
    this.#unfinished.add(cancelled);
    cancelled.signal.addEventListener("abort", forget);
    this.#waitingLength += length;
    this.finished = this.finished
      .then(() => this.#run(line, number, cancelled.signal))
      .finally(() => {
        forget();
        this.#waitingLength -= length;
        void this.#turns.shift();
      });
    this.#turns.push(this.finished);
  }

  async #run(line: PromptLine, number: number, cancelled: AbortSignal): Promise<void> {
    if (this.#stopped) return reportLine(number, new PalyraError("internal", "Palyra was stopped before it ran."));
    let hasStarted = false;
    const onStarted = (cancel: () => void): void => {
      hasStarted = true;
      if (cancelled.aborted) cancel();
      else cancelled.addEventListener("abort", cancel);
    };
    try {
      const options = this.#optionsFor(line);
      const session = await this.#gateway.call("sessions.open", await bindingOf(this.#gateway, options));
      await runPrompt(this.#gateway, session, [{ type: "text", text: line.prompt }], options, {
        atTerminal: false,
        onStarted,
      });
    } catch (error) {
      // A run has said in its own events how it ended.
      if (hasStarted) reportFailure(atLine(number, error));
      else reportLine(number, error);
    }
  }

  #optionsFor(line: PromptLine): RunOptions {
    const flags = this.#flags;
    const sessionKey = line.session_key ?? flags.sessionKey;
    const sessionLabel = line.session_label ?? flags.sessionLabel;
    const requireExisting = line.require_existing ?? flags.requireExisting;
    // The flag resets a session once, or no line could build on the one before it.
    const name = sessionKey ?? sessionLabel;
    const resetSession = line.reset_session ?? (flags.resetSession && !this.#sessionsUsed.has(name));
    this.#sessionsUsed.add(name);
    return { ...flags, sessionKey, sessionLabel, requireExisting, resetSession };
  }
}

function parseObject(text: string): object {
  try {
    return z.looseObject({}).parse(JSON.parse(text));
  } catch {
    throw new PalyraError("invalid", 'It is not a JSON object. Write one a line, such as {"prompt": "Hello"}.');
  }
}

/** The script may be waiting for the events of this line, so it is told on stdout too. */
function reportLine(line: number, error: unknown): void {
  process.stdout.write(`${JSON.stringify({ type: "input.error", run_id: null, line, ...toFailure(error) })}\n`);
  reportFailure(atLine(line, error));
}

function atLine(number: number, error: unknown): PalyraError {
  const { kind, message } = toFailure(error);
  return new PalyraError(kind, `line ${number}: ${message}`);
}
