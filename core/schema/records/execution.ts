import * as z from "zod";
import { STATUSES } from "../execution-status.ts";
import { RunRecord } from "./session.ts";
import { Verification } from "../verification.ts";
import { Wait } from "../wait.ts";

export const ActionRecord = z.object({
  type: z.string(),
  /** `unknown`: it was begun, and nothing says how it ended. Such an action is never repeated. */
  status: z.enum(["awaiting_approval", "started", "done", "skipped", "denied", "unanswered", "failed", "unknown"]),
  detail: z.string().nullable(),
  url: z.string().nullable(),
});
export type ActionRecord = z.infer<typeof ActionRecord>;

/** A push, a message or a pull request that the run has queued. One that is `allowed` waits for its turn. */
export const StepRecord = ActionRecord.omit({ type: true }).extend({
  approval_id: z.string(),
  title: z.string(),
  status: z.enum([...ActionRecord.shape.status.options, "allowed"]),
});
export type StepRecord = z.infer<typeof StepRecord>;

export const DeliveryRecord = z.object({
  id: z.string(),
  type: z.string(),
  /** What the message tells: that the execution waits, or how it ended. */
  about: z.enum(["wait", "result"]),
  status: z.enum(["pending", "delivered", "failed"]),
  attempts: z.number(),
  next_at: z.string().nullable(),
  /** Of the last attempt. */
  error: z.string().nullable(),
});
export type DeliveryRecord = z.infer<typeof DeliveryRecord>;

/** What became of one slot or event of a routine. */
export const Execution = z.object({
  id: z.string(),
  routine_id: z.string(),
  routine_name: z.string(),
  workspace: z.string(),
  status: z.enum(STATUSES),
  /** Why it has that status, or where that needs no words, why it ran. */
  reason: z.string(),
  /** Set while its status is `waiting`. */
  wait: Wait.nullable(),
  /** It cannot start until its routine is enabled. */
  held: z.boolean(),
  /** The type of its trigger. */
  trigger: z.string(),
  trigger_reason: z.string(),
  attempt: z.number(),
  due_at: z.string(),
  /** Later than `due_at` by its delay, jitter or backoff, or where it waits out quiet hours or a cooldown. */
  start_at: z.string(),
  started_at: z.string().nullable(),
  finished_at: z.string().nullable(),
  session_id: z.string().nullable(),
  run_id: z.string().nullable(),
  /** Null once it is pruned. */
  clone: z.string().nullable(),
  base_commit: z.string().nullable(),
  summary: z.string().nullable(),
  noteworthy: z.boolean().nullable(),
  notes: z.array(z.string()),
  /** Null where it changed no file. `id` is that of the applied patch, for `patch undo`. */
  patch: z
    .object({ status: z.enum(["waiting", "applied", "discarded"]), files: z.number(), id: z.string().nullable() })
    .nullable(),
  /** Why its waiting patch did not land, or could not be applied. It has nothing to do with `held`. */
  held_reason: z.string().nullable(),
  verification: Verification,
  /** Of all its rounds. */
  usage: RunRecord.shape.usage.nullable(),
  actions: z.array(ActionRecord),
  steps: z.array(StepRecord),
  /** How its run, checks and actions ended, if outward steps remained after them. Its patch is final from then on. */
  work_status: z.enum(["completed", "blocked"]).nullable(),
  deliveries: z.array(DeliveryRecord),
});
export type Execution = z.infer<typeof Execution>;

export const CommandRecord = z.object({
  command: z.string(),
  status: z.enum(["completed", "failed", "denied", "unanswered", "interrupted"]),
  exit_code: z.number().nullable(),
  /** Its end. */
  output: z.string(),
});
export type CommandRecord = z.infer<typeof CommandRecord>;
