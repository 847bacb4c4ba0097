import { type ErrorKind, PalyraError } from "../../base/errors.ts";

const KINDS = {
  /** The key was refused. */
  auth: "auth",
  /** The request itself was refused, and would be again. */
  rejected: "invalid",
  quota: "precondition",
  /** The prompt does not fit the context window. */
  overflow: "precondition",
  /** A rate limit, an overload, a server error or a broken stream. */
  transient: "connectivity",
  /** The connection failed at once, or the server went silent. */
  unresponsive: "connectivity",
  /** Out of reach or out of order, in a way that another try would not fix. */
  unavailable: "connectivity",
} as const satisfies Record<string, ErrorKind>;

export type FailureReason = keyof typeof KINDS;

/** When the server asked to be tried again: after a delay, or at a time since the epoch. */
export type RetryAfter = { ms: number } | { at: number };

interface Details {
  /** What the server said. */
  detail?: string;
  /** The way out. */
  advice?: string;
  retryAfter?: RetryAfter;
  status?: number;
  /** Where its reason alone would say otherwise. */
  mayPass?: boolean;
}

/** A failed model request. `summary` is one sentence, short enough for a notice. */
export class ModelError extends PalyraError {
  readonly reason: FailureReason;
  readonly summary: string;
  readonly details: Details;

  constructor(reason: FailureReason, summary: string, details: Details = {}) {
    const quote = details.detail && `It said: "${details.detail}"`;
    super(KINDS[reason], [summary, details.advice, quote].filter(Boolean).join(" "));
    this.reason = reason;
    this.summary = summary;
    this.details = details;
  }

  /** Whether the same request may be answered later, with nothing changed on this side. */
  get mayPass(): boolean {
    return this.details.mayPass ?? ["transient", "unresponsive", "quota"].includes(this.reason);
  }
}

/** The run's model has failed, and so has each of its fallbacks. */
export class NoModelAnswered extends PalyraError {}
