import * as z from "zod";
import { Wait } from "../wait.ts";

/** One thing that `palyra status` lists. */
export const OverviewItem = z.object({
  /** An `approval` is one that no task or execution asked for. */
  type: z.enum(["task", "execution", "routine", "approval"]),
  id: z.string(),
  title: z.string(),
  workspace: z.string(),
  /** A word or two, as in `tasks list`. */
  state: z.string(),
  reason: z.string().nullable(),
  /** When it came into that state. */
  since: z.string(),
  wait: Wait.nullable(),
  /** What a person would run next. */
  command: z.string().nullable(),
  /** Null where a price is unknown, or nothing has run. */
  cost_usd: z.number().nullable(),
});
export type OverviewItem = z.infer<typeof OverviewItem>;

const Section = z.object({ total: z.number(), items: z.array(OverviewItem) });
export type Section = z.infer<typeof Section>;

export const Overview = z.object({
  /** The start of the time that `cost`, `completed` and a routine's earlier failures are about. */
  since: z.string(),
  scheduler_running: z.boolean(),
  /** How many are enabled. */
  routines: z.number(),
  running: z.number(),
  queued: z.number(),
  completed: z.number(),
  /** Requests, paused routines, and whatever else only a person can let go on. The oldest first. */
  needs_you: Section,
  /** What goes on by itself, the soonest first. */
  waiting: Section,
  failed: Section,
  /** Verified patches. */
  ready: Section,
  /** The other patches that wait. */
  to_review: Section,
  /** Of the requests whose price is known. */
  cost: z.object({ tasks_and_routines_usd: z.number(), total_usd: z.number(), unpriced_requests: z.number() }),
});
export type Overview = z.infer<typeof Overview>;
