import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { PalyraError } from "../base/errors.ts";
import { type Approval, DecisionWord, Effect, Scope } from "./approval.ts";

const YEAR_MS = 366 * 24 * 60 * 60 * 1000;

export const Ttl = z.coerce
  .number("expected a number of milliseconds; --ttl takes a duration such as 15m")
  .int()
  .positive()
  .max(YEAR_MS, "at most a year; for longer, save the rule for good");

export const Answer = z.object({
  id: z.string(),
  decision: DecisionWord.pipe(Effect),
  /** `timeboxed` where there is a `ttl_ms`, and otherwise `once`. */
  scope: Scope.optional(),
  ttl_ms: Ttl.optional(),
  /** The model is told the reason for a denial. With an allow, it is the answer to a question. */
  reason: z.string().trim().max(10_000).optional(),
  /** Allows only these files and hunks of an edit, by their ids in its plan. */
  keep: z.array(z.string().trim()).min(1, "keeps nothing; deny the edit instead").optional(),
});
export type Answer = z.output<typeof Answer>;

/** Whether the approval was settled just as `answer` asks, by whomever. */
export function isSettledAs(approval: Approval, answer: Answer): boolean {
  const { decision, reason, keep = null } = answer;
  const asked = [decision, scopeOf(answer), reason || null, keep];
  return isDeepStrictEqual([approval.decision, approval.scope, approval.reason, approval.keep], asked);
}

export function scopeOf({ scope, ttl_ms }: Answer): Scope {
  if (ttl_ms === undefined && scope === "timeboxed") {
    throw new PalyraError("invalid", "The scope timeboxed needs a time to live, such as --ttl 15m.");
  }
  if (ttl_ms !== undefined && (scope === "once" || scope === "always")) {
    throw new PalyraError("invalid", `The scope ${scope} takes no time to live. Use the scope timeboxed.`);
  }
  return scope ?? (ttl_ms === undefined ? "once" : "timeboxed");
}
