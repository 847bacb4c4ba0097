import type { Command } from "commander";
import { collect, parseAmount, parseBoolean, parseDuration } from "../options.ts";

/** What the flags of `routines upsert`, `cron add` and `automation create` hold. */
export interface RoutineFlags {
  id?: string;
  name?: string;
  prompt?: string;
  instructions?: string;
  enabled?: boolean;
  bodyFile?: string;
  triggerKind?: string;
  trigger?: string[];
  action?: string[];
  destination?: string[];
  delay?: number;
  naturalLanguageSchedule?: string;
  scheduleType?: string;
  schedule?: string;
  timezone?: string;
  concurrency?: string;
  eventConcurrency?: string;
  misfire?: string;
  quietHoursStart?: string;
  quietHoursEnd?: string;
  quietHoursTimezone?: string;
  retryMaxAttempts?: number;
  retryBackoffMs?: number;
  jitterMs?: number;
  cooldownMs?: number;
  workspace?: string;
  base?: string;
  repository?: string;
  setup?: string;
  verify?: string[];
  copy?: string[];
  allow?: string[];
  tool?: string[];
  model?: string;
  mode?: string;
  maxUsd?: number;
  maxTokens?: number;
  timeout?: number;
  approvalWait?: number;
}

export function withRoutineFlags(command: Command): Command {
  return command
    .option("--name <name>", "unique in its workspace")
    .option("--prompt <text>", "what to do")
    .option("--instructions <text>", "the same")
    .option("--enabled [true|false]", "whether it starts by itself (true)", parseBoolean)
    .option("--body-file <file>", "the routine as JSON, or - for stdin; flags go on top of it")

    .optionsGroup("When:")
    .option("--schedule <schedule>", 'English such as "every weekday at 9", a cron expression, or one time')
    .option("--natural-language-schedule <text>", "the same")
    .option("--schedule-type <type>", "cron, every or at, where --schedule must be of that type")
    .option("--timezone <zone>", "an IANA name, if not this machine's zone")
    .option("--trigger-kind <kind>", "schedule, manual, webhook, hook or system-event")
    .option("--trigger <json>", "a trigger, or its bare type; see palyra automation catalog (repeatable)", collect)
    .option("--delay <ms>", "between an event and its run", parseMilliseconds)

    .optionsGroup("Policy:")
    .option("--concurrency <policy>", "while one runs: forbid, replace, queue-one or queue-all (forbid for schedules)")
    .option("--event-concurrency <policy>", "the same, for events alone (queue-all)")
    .option("--misfire <policy>", "catch-up (the default) or skip")
    .option("--quiet-hours-start <time>", "such as 22:00; none removes the quiet hours")
    .option("--quiet-hours-end <time>", "such as 07:00")
    .option("--quiet-hours-timezone <zone>", "if not the schedule's")
    .option("--retry-max-attempts <count>", "with the first (1)", parseAmount)
    .option("--retry-backoff-ms <ms>", "before the second attempt; it doubles (60000)", parseMilliseconds)
    .option("--jitter-ms <ms>", "start a scheduled run up to this much later", parseMilliseconds)
    .option("--cooldown-ms <ms>", "the least time from one start to the next", parseMilliseconds)

    .optionsGroup("The run:")
    .option("--workspace <folder>", "if not the current folder")
    .option("--base <revision>", "what to start from: HEAD (the default), a branch, origin/NAME or @event")
    .option("--setup <command>", "readies the clone, outside the sandbox")
    .option(
      "--verify <command>",
      "a check that Palyra runs itself, on a clean copy with the patch (repeatable)",
      collect,
    )
    .option("--copy <glob>", "files that git does not hold, to copy into the clone (repeatable)", collect)
    .option(
      "--allow <rule>",
      'what needs no approval, such as host:registry.npmjs.org, "unsandboxed:docker build *" or fetch:HOST (repeatable)',
      collect,
    )
    .option("--tool <name>", "a tool or a skill; see palyra skill list (repeatable)", collect)
    .option("--model <provider/model>", "if not the default")
    .option("--mode <mode>", "auto (the default), accept-edits, ask, plan or full-access")
    .option("--max-usd <amount>", "for each run (5)", parseAmount)
    .option("--max-tokens <count>", "for each run (5m)", parseAmount)
    .option("--timeout <duration>", "for each run (1h)", parseDuration)
    .option("--approval-wait <duration>", "how long an approval stays open (3d)", parseDuration)

    .optionsGroup("Afterwards:")
    .option("--action <json>", "an action, or its bare type (repeatable)", collect)
    .option("--destination <json>", "a destination, or its bare type (repeatable)", collect)
    .option("--repository <owner/name>", "on GitHub, if not that of the remote origin")
    .optionsGroup("Options:");
}

export function withPayloadFlags(command: Command): Command {
  return command
    .option("--trigger-payload <json>", "data for the model, or - for stdin")
    .option("--payload <json>", "the same")
    .option("--trigger-reason <text>", "for the history")
    .option("--trigger-dedupe-key <key>", "a second event with this key starts nothing");
}

export function withWaitFlag(command: Command): Command {
  return command
    .option("--no-wait", "leave it to the gateway, and return at once")
    .option("--until-waiting", "return once it has ended or waits, as for an approval or a rate limit");
}

function parseMilliseconds(typed: string): number {
  return /^\d+$/.test(typed.trim()) ? Number(typed) : parseDuration(typed);
}
