import type { ModelRequest, Reply, ReplyPart } from "../../schema/model.ts";
import { ModelError, NoModelAnswered } from "../../services/models/model-error.ts";
import { type RetryLimits, withRetries } from "../../services/models/retry.ts";
import type { Purpose } from "../../services/usage/ledger.ts";
import { meteredReply } from "./meter.ts";
import { earlierParks } from "./resume.ts";
import type { Run } from "./run.ts";

/** A run that can be parked frees its slot rather than wait longer. */
const BEFORE_PARKING: RetryLimits = { attempts: Infinity, longestWaitMs: 30_000 };
const PROBE: RetryLimits = { attempts: 1, longestWaitMs: 0 };

export interface Sending {
  /** What the ledger files it under. By default, a step of its conversation. */
  purpose?: Purpose;
  emit: (part: ReplyPart) => void;
  /** Sets aside what a failed attempt had streamed. */
  discard: () => Promise<void>;
  /** The caller holds earlier replies that parking would lose, so a wait of a few minutes stays in the process. */
  hasUnsavedWork?: boolean;
}

/** The one way that a run reaches a model. */
export async function sendRequest(run: Run, request: ModelRequest, sending: Sending): Promise<Reply> {
  const { signal, model } = run;
  const mayPark = run.canPark && !sending.hasUnsavedWork;
  const wasParked = mayPark && (await earlierParks(run, "model")).length > 0;
  for (let waits = 0; ; waits++) {
    signal.throwIfAborted();
    const limits = wasParked || waits > 0 ? PROBE : mayPark ? BEFORE_PARKING : undefined;
    const failures = new Map<string, ModelError>();
    try {
      return await askModels(run, request, sending, limits, failures);
    } catch (error) {
      signal.throwIfAborted();
      const mayPass = error instanceof ModelError ? error.mayPass : error instanceof NoModelAnswered;
      const passing = new Map([...failures].filter(([, failure]) => failure.mayPass));
      if (!mayPass || passing.size === 0) throw error;
      const { waitForModel } = await import("./wait-for-model.ts");
      await waitForModel(run, { error, failures: passing, waits }, sending);
      run.model = model;
    }
  }
}

/** Tries the run's model, and then its fallbacks. `failures` gets the last one of each. */
async function askModels(
  run: Run,
  request: ModelRequest,
  { purpose, emit, discard }: Sending,
  limits: RetryLimits | undefined,
  failures: Map<string, ModelError>,
): Promise<Reply> {
  const { clock, signal, log, fallbackModels, subagent } = run;
  const attempt = (to: Sending["emit"]): Promise<Reply> =>
    meteredReply(run, request, purpose ?? (subagent ? "subagent" : "reply"), to).catch((error: unknown) => {
      if (error instanceof ModelError) failures.set(run.model.name, error);
      throw error;
    });
  // Of a probe, the user is only told which other model has answered it.
  let warning: string | undefined;
  const onRetry = async (text: string): Promise<void> => {
    await discard();
    if (limits === PROBE) warning = text;
    else await log.append({ type: "notice", level: "warning", text });
  };
  if (!fallbackModels) return withRetries(() => attempt(emit), { clock, signal, onRetry, limits });
  const { withFailover } = await import("./failover.ts");
  const reply = await withFailover(run, fallbackModels, { attempt, emit, onRetry, limits });
  return warning ? { warning, ...reply } : reply;
}
