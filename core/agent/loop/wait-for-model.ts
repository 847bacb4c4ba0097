import { backoff, DAY_MS, timestamp } from "../../base/clock.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { isContinue } from "../../schema/slash-commands.ts";
import { Parked, PROBES } from "../../schema/wait.ts";
import type { ModelError } from "../../services/models/model-error.ts";
import { duration, requestedWait } from "../../services/models/retry.ts";
import { earlierParks } from "./resume.ts";
import type { Run } from "./run.ts";
import type { Sending } from "./send-request.ts";

/** No vendor's quota lasts longer than a month. */
const LONGEST_STATED_MS = 32 * DAY_MS;
/** A request that keeps failing while others are answered must not be sent again after each of them. */
const MAX_EARLY_PROBES = 3;

interface Unanswered {
  /** What is thrown if the run does not wait. */
  error: unknown;
  /** By model, those that may pass. */
  failures: Map<string, ModelError>;
  /** How often this request has waited in this process. */
  waits: number;
}

/** Parks an execution. A chat offers to wait, and does so once the user has accepted. It returns when the next try is due. */
export async function waitForModel(run: Run, unanswered: Unanswered, sending: Sending): Promise<void> {
  if (run.canPark) return park(run, unanswered);
  if (run.isScripted || run.audience !== "chat") throw unanswered.error;
  const { clock, log, signal } = run;
  const { error, failures, waits } = unanswered;
  const { waitMs, isStated, cause } = nextTry(run, failures, waits);
  const until = clock.now() + waitMs;
  const span = isStated ? `until ${describeTime(until, waitMs)}` : "until the model answers";

  if (!(await hasAgreedToWait(run))) {
    const isLimited = isStated || [...failures.values()].some(({ details }) => details.status === 429);
    // The parent of a subagent, and the reply after a compaction, meet the same limit and make the offer.
    if (!isLimited || run.subagent || sending.purpose) throw error;
    const { kind, message } = toFailure(error);
    throw new PalyraError(kind, `${message} Send /continue to wait ${span}, and then go on.`);
  }
  await sending.discard();
  const text = `${cause} Waiting ${span}. To cancel, stop the run.`;
  if (waits === 0 || isStated) await log.append({ type: "notice", level: "warning", text });
  // In short sleeps, since a timer stands still while the machine is suspended.
  while (clock.now() < until) await clock.sleep(Math.min(until - clock.now(), PROBES.firstMs), signal);
}

async function hasAgreedToWait({ log }: Run): Promise<boolean> {
  const journal = await log.journal();
  const events = journal.slice(journal.findLastIndex(({ type }) => type === "run.started"));
  return events.some((event) => event.type === "user.message" && isContinue(event.prompt));
}

async function park(run: Run, { error, failures }: Unanswered): Promise<never> {
  const { clock } = run;
  const parks = await earlierParks(run, "model");
  const since = parks[0]?.wait.since ?? timestamp(clock);
  const { waitMs, isStated, cause } = nextTry(run, failures, parks.length);
  const isQuota = [...failures.values()].some(({ reason }) => reason === "quota");
  // The count keeps a machine that was switched off for a week from giving up at its first probe.
  const hasProbedLong = parks.length * PROBES.longestMs > DAY_MS && clock.now() - Date.parse(since) > PROBES.giveUpMs;
  if (hasProbedLong && !isStated && !isQuota) {
    const { kind, message } = toFailure(error);
    throw new PalyraError(kind, `The model has not answered for a week. ${message}`);
  }

  const earlyProbes = parks.filter(({ wait, resumedAt }) => resumedAt < (wait.until ?? "")).length;
  // A quota may be raised before its time.
  const endsWithAnswer = (!isStated || isQuota) && earlyProbes < MAX_EARLY_PROBES;
  throw new Parked({
    kind: "model",
    reason: `It waits for the model: ${cause}`,
    since,
    until: new Date(clock.now() + waitMs).toISOString(),
    models: endsWithAnswer ? [...failures.keys()] : undefined,
  });
}

interface NextTry {
  waitMs: number;
  isStated: boolean;
  cause: string;
}

/** The soonest of the models. A short stated wait has not been enough, so it backs off as if none were stated. */
function nextTry({ clock }: Run, failures: Map<string, ModelError>, earlierTries: number): NextTry {
  const backoffMs = backoff(PROBES.firstMs, earlierTries, PROBES.longestMs);
  const tries = [...failures.values()].map((failure): NextTry => {
    const statedMs = Math.min(requestedWait(failure, clock) ?? 0, LONGEST_STATED_MS);
    const isStated = statedMs > PROBES.firstMs;
    return { waitMs: isStated ? statedMs : backoffMs, isStated, cause: failure.message };
  });
  return tries.reduce((soonest, next) => (next.waitMs < soonest.waitMs ? next : soonest));
}

/** With the span too, as the reader of a chat channel may be in another time zone. */
function describeTime(time: number, waitMs: number): string {
  const date = waitMs < DAY_MS / 2 ? {} : ({ day: "numeric", month: "short" } as const);
  const local = new Date(time).toLocaleString("en-GB", { ...date, hour: "2-digit", minute: "2-digit" });
  return `${local} (in ${duration(waitMs)})`;
}
