import { PalyraError } from "../../base/errors.ts";
import type { Reply, ReplyPart } from "../../schema/model.ts";
import type { FallbackModels } from "../../services/models/fallback-models.ts";
import { ModelError, NoModelAnswered } from "../../services/models/model-error.ts";
import { requestedWait, type RetryLimits, withRetries } from "../../services/models/retry.ts";
import type { Run } from "./run.ts";

/** While another model could answer, a failing one gets this many attempts, and no long wait. */
const HURRY: RetryLimits = { attempts: 3, longestWaitMs: 10_000 };

export interface Exchange {
  /** One attempt on `run.model`. */
  attempt: (emit: (part: ReplyPart) => void) => Promise<Reply>;
  emit: (part: ReplyPart) => void;
  /** Called before each further attempt, with a sentence for the user. */
  onRetry: (notice: string) => Promise<void>;
  /** Set where the run has another way to wait. */
  limits?: RetryLimits;
}

interface Failed {
  name: string;
  error: PalyraError;
}

/**
 * Tries the fallback models in order until one answers, and announces each switch. The model that answers becomes the run's,
 * since going back would cost the cache again.
 */
export async function withFailover(run: Run, fallbackModels: FallbackModels, exchange: Exchange): Promise<Reply> {
  const { breakers } = fallbackModels;
  const { limits } = exchange;
  const isProbe = limits?.attempts === 1;
  const names = [...new Set([run.model.name, ...fallbackModels.names])];
  const resting = names.filter((name) => breakers.healthOf(name).resting_until !== null);
  const failures: Failed[] = [];

  for (const name of [...names.filter((each) => !resting.includes(each)), ...resting]) {
    const health = breakers.healthOf(name);
    const cause = failures.length > 0 ? describe(failures.slice(-1)) : restNotice(run, fallbackModels, name);
    if (cause) await exchange.onRetry(`${cause} Switching to ${name}.`);
    try {
      // One that has failed before is only probed.
      return await ask(
        run,
        fallbackModels,
        name,
        exchange,
        isProbe || health.failures > 0 ? { ...HURRY, attempts: 1 } : HURRY,
      );
    } catch (error) {
      run.signal.throwIfAborted();
      const isStandIn = name !== names[0];
      const couldNotOpen = name !== run.model.name;
      if (!(error instanceof PalyraError) || !(couldNotOpen || mayGoOn(error, isStandIn))) throw error;
      // Requests that fail together, as those of explorers do, count as one failure.
      const isCounted = breakers.healthOf(name).failures > health.failures;
      if (isOutage(error) && !isCounted) breakers.open(name, error);
      failures.push({ name, error });
    }
  }

  // Having fallbacks must not fail a run that would have outwaited a rate limit without them.
  const isWorthWaiting = (error: ModelError): boolean =>
    error.reason === "transient" && (requestedWait(error, run.clock) ?? 0) <= (limits?.longestWaitMs ?? Infinity);
  const hurried = failures.find(({ error }) => error instanceof ModelError && isWorthWaiting(error));
  if (!hurried || isProbe)
    throw new NoModelAnswered(
      failures[0]?.error.kind ?? "connectivity",
      `No model answered. ${describe(failures, true)}`,
    );
  await exchange.onRetry(`${describe(failures.slice(-1))} No model has answered, so Palyra waits for ${hurried.name}.`);
  return ask(run, fallbackModels, hurried.name, exchange, limits);
}

async function ask(
  run: Run,
  fallbackModels: FallbackModels,
  name: string,
  exchange: Exchange,
  limits: RetryLimits | undefined,
): Promise<Reply> {
  const { clock, signal } = run;
  if (name !== run.model.name) run.model = await fallbackModels.open(name);

  async function timedAttempt(): Promise<Reply> {
    const start = clock.now();
    let firstToken: number | undefined;
    const reply = await exchange.attempt((part) => {
      firstToken ??= clock.now();
      exchange.emit(part);
    });
    fallbackModels.breakers.answered(name, (firstToken ?? clock.now()) - start);
    return reply;
  }
  return withRetries(timedAttempt, { clock, signal, onRetry: exchange.onRetry, limits });
}

function restNotice({ model }: Run, { breakers }: FallbackModels, first: string): string | undefined {
  if (first === model.name) return undefined;
  return `${model.name} is resting after a failure: ${breakers.healthOf(model.name).last_failure}`;
}

function isOutage(error: PalyraError): error is ModelError {
  return error instanceof ModelError && (error.kind === "connectivity" || error.reason === "quota");
}

/** A request that the chosen model rejects is for the user to fix, and one that overflows for compaction. */
function mayGoOn(error: PalyraError, isStandIn: boolean): boolean {
  if (isOutage(error) || error.kind === "auth" || error.kind === "connectivity") return true;
  return isStandIn && error instanceof ModelError && error.reason === "rejected";
}

/** An outage passes by itself, so its summary will do. Anything else comes with its way out. */
function describe(failures: Failed[], inFull = false): string {
  const reason = (error: PalyraError): string => (isOutage(error) && !inFull ? error.summary : error.message);
  return failures.map(({ name, error }) => `${name} failed: ${reason(error)}`).join(" ");
}
