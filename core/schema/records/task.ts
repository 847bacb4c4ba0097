import * as z from "zod";
import { Execution } from "./execution.ts";

export const Attempt = Execution.pick({
  id: true,
  status: true,
  verification: true,
  patch: true,
  held_reason: true,
  usage: true,
}).extend({
  /** Null for the default one. */
  model: z.string().nullable(),
  /** The one that the task's id stands for. */
  preferred: z.boolean(),
});
export type Attempt = z.infer<typeof Attempt>;

/** A task, as its preferred attempt stands, or one attempt that was asked for by its own id. */
export const Task = Execution.omit({
  routine_id: true,
  routine_name: true,
  held: true,
  trigger: true,
  trigger_reason: true,
  attempt: true,
  start_at: true,
  noteworthy: true,
  actions: true,
}).extend({
  /** Why it has that status, where that needs words. */
  reason: z.string().nullable(),
  execution_id: z.string(),
  title: z.string(),
  prompt: z.string(),
  model: Attempt.shape.model,
  /** The commands that Palyra runs on its patch. */
  verify: z.array(z.string()),
  /** What it is doing now, in a few words. */
  activity: z.string().nullable(),
  /** The approvals that it waits for. */
  approvals: z.array(z.object({ id: z.string(), summary: z.string(), is_question: z.literal(true).optional() })),
  attempts: z.array(Attempt),
});
export type Task = z.infer<typeof Task>;
