import * as z from "zod";
import { Failure } from "../../base/errors.ts";
import { RunOutcome } from "../events.ts";
import { Mode } from "../modes.ts";
import { EFFORTS } from "../settings/providers.ts";
import { Wait } from "../wait.ts";

export const Session = z.object({
  id: z.string(),
  cwd: z.string(),
  /** The workspace's additional directories. */
  additional_directories: z.array(z.string()),
  key: z.string().nullable(),
  label: z.string().nullable(),
  /** The label, or else the start of the first prompt. */
  title: z.string().nullable(),
  mode: Mode,
  /** Null unless one was chosen for this session. */
  model: z.string().nullable(),
  reasoning_effort: z.enum(EFFORTS).nullable(),
  /** Set where it is that of a routine's execution. Lists of sessions leave those out. */
  routine_id: z.string().nullable(),
  created_at: z.string(),
  updated_at: z.string(),
});
export type Session = z.infer<typeof Session>;

/** A client's own instructions, beside Palyra's system prompt or in its place. */
export const ClientPrompt = z.object({
  mode: z.enum(["append", "override"]),
  text: z.string().trim().min(1).max(1_000_000),
});
export type ClientPrompt = z.infer<typeof ClientPrompt>;

export const RUN_STATUSES = ["running", "waiting", ...RunOutcome.shape.status.options] as const;

export const RunUsage = z.object({
  input_tokens: z.number(),
  output_tokens: z.number(),
  /** Null where the price of any reply is unknown. */
  cost_usd: z.number().nullable(),
});

export const RunRecord = z.object({
  id: z.string(),
  session_id: z.string(),
  cwd: z.string(),
  status: z.enum(RUN_STATUSES),
  /** Set while its status is `waiting`. */
  wait: Wait.nullable(),
  /** The mode that it started in. */
  mode: Mode,
  model: z.string(),
  /** The start of its prompt. */
  title: z.string(),
  started_at: z.string(),
  finished_at: z.string().nullable(),
  limit: RunOutcome.shape.limit.unwrap().nullable(),
  error: Failure.nullable(),
  usage: RunUsage,
  /** The name of the worker that had it, if one did. */
  worker: z.string().nullable(),
  /** Why it is not retried, until it is requeued. */
  quarantine: z.string().nullable(),
});
export type RunRecord = z.infer<typeof RunRecord>;
