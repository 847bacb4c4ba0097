import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { DAY_MS } from "../../base/clock.ts";
import { RULE_KINDS, type RulePattern } from "../../schema/approval.ts";
import { Mode } from "../../schema/modes.ts";
import { Trigger } from "../../schema/trigger.ts";
import { Line, listOf, milliseconds, Text } from "../../schema/variants.ts";
import { RoutineAction } from "./actions/action.ts";
import { Destination } from "./destinations/destination.ts";

export const EVENT_BASE = "@event";

/** Of a definition in the store or in an export. */
export const DEFINITION_VERSION = 2;

const MINUTE_MS = 60_000;

const TimeOfDay = z
  .string()
  .trim()
  .regex(/^([01]?\d|2[0-3]):[0-5]\d$/, "expected a time on the 24-hour clock, such as 22:00");

const QuietHours = z.strictObject({ start: TimeOfDay, end: TimeOfDay, timezone: z.string().max(100).optional() });
export type QuietHours = z.output<typeof QuietHours>;

const Concurrency = choice(["forbid", "replace", "queue-one", "queue-all"]);
export type Concurrency = z.output<typeof Concurrency>;

/** All that a person says about a routine: what `routines export` writes. */
export const Definition = z.strictObject({
  name: z
    .string()
    .trim()
    .normalize()
    .min(1)
    .max(100)
    .regex(/^\P{Cc}*$/u, "expected one line of text"),
  instructions: Text.describe("The prompt"),
  enabled: z.boolean(),
  triggers: listOf(Trigger, 10).describe("Each type once, except cron and webhook"),
  delay_ms: milliseconds(30 * DAY_MS).describe("Between an event and its run"),
  actions: listOf(RoutineAction, 10).describe("What follows a completed run, in this order"),
  destinations: listOf(Destination, 10).describe("Where the result goes. A failure goes to all"),

  workspace: Line.describe("The folder that is cloned, as an absolute path"),
  base: Line.describe("The git revision to start from. origin/NAME is fetched first, and @event is the event's commit"),
  repository: z
    .string()
    .trim()
    .regex(/^[\w.-]+\/[\w.-]+$/, "expected owner/name")
    .nullable()
    .describe("On GitHub. By default that of the remote origin"),
  setup: Text.nullable().describe("A command that readies the clone, outside the sandbox"),
  verify: listOf(Text, 10).describe("Commands that Palyra runs itself, on a clean copy with the patch"),
  copy: listOf(Line).describe("Globs of files that git does not hold, to copy into the clone"),
  allow: listOf(Line).describe("What needs no approval: a command's pattern, or KIND:PATTERN"),
  tools: listOf(Line).describe("Tools and skills. With no tool named, all the built-in ones"),
  model: Line.nullable(),
  mode: Mode,
  max_usd: z.number().positive(),
  max_tokens: z.int().positive(),
  timeout_ms: milliseconds(DAY_MS).min(1).describe("For the clone, the setup, the run and the checks together"),
  approval_wait_ms: milliseconds(7 * DAY_MS).describe("How long an approval stays open"),

  concurrency: Concurrency.describe("For a scheduled time, when the last execution is still running"),
  event_concurrency: Concurrency.describe("The same for an event. Where only concurrency is given, it sets this too"),
  misfire: choice(["skip", "catch-up"]).describe("When no scheduler was running at a scheduled time"),
  quiet_hours: QuietHours.nullable(),
  retry_max_attempts: z.int().min(1).max(10).describe("With the first"),
  retry_backoff_ms: milliseconds(DAY_MS).describe("Before the second attempt. It doubles for each further one"),
  jitter_ms: milliseconds(DAY_MS).describe("A scheduled run starts up to this much later"),
  cooldown_ms: milliseconds(30 * DAY_MS).describe("The least time from one start to the next"),
});
export type Definition = z.output<typeof Definition>;

export const DEFAULTS: Omit<Definition, "name" | "instructions" | "workspace"> = {
  enabled: true,
  triggers: [],
  delay_ms: 0,
  actions: [],
  destinations: [],
  base: "HEAD",
  repository: null,
  setup: null,
  verify: [],
  copy: [],
  allow: [],
  tools: [],
  model: null,
  mode: "auto",
  max_usd: 5,
  max_tokens: 5_000_000,
  timeout_ms: 60 * MINUTE_MS,
  approval_wait_ms: 3 * DAY_MS,
  concurrency: "forbid",
  event_concurrency: "queue-all",
  misfire: "catch-up",
  quiet_hours: null,
  retry_max_attempts: 1,
  retry_backoff_ms: MINUTE_MS,
  jitter_ms: 0,
  cooldown_ms: 0,
};

/** Whoever names one concurrency policy has chosen it for events too. */
export function withEventConcurrency<Given extends Partial<Definition>>(given: Given): Given {
  const event_concurrency = given.event_concurrency ?? given.concurrency;
  return event_concurrency ? { ...given, event_concurrency } : given;
}

/** An entry of `allow`: `npm test`, or with its kind, `fetch:docs.rs`. */
export function toRule(typed: string): RulePattern {
  const kind = RULE_KINDS.find((name) => typed.toLowerCase().startsWith(`${name}:`));
  return kind ? { kind, pattern: typed.slice(kind.length + 1).trim() } : { kind: "command", pattern: typed };
}

/** Spells `allow` as it is spelled today. In version 1, each command that it named could also leave the sandbox. */
export function upgradeAllow(allow: string[], version: number): string[] {
  return allow.map((typed) => {
    const { kind, pattern } = toRule(typed);
    return version === 1 && kind === "command" ? `unsandboxed:${pattern}` : typed;
  });
}

export const Routine = z.object({
  id: z.string(),
  ...Definition.shape,
  /** Who saved it last. Its runs are theirs. */
  owner: z.string(),
  /** Set where Palyra disabled it. */
  paused_reason: z.string().nullable(),
  created_at: z.string(),
  updated_at: z.string(),
});
export type Routine = z.output<typeof Routine>;
