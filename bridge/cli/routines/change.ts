import { resolve } from "node:path";
import { parse, type ParseErrorCode, printParseErrorCode, visit } from "jsonc-parser/lib/esm/main.js";
import * as z from "zod";
import type { InputOf } from "../../../core/app/operations.ts";
import { choice } from "../../../core/base/choice.ts";
import { PalyraError, toFailure, validate } from "../../../core/base/errors.ts";
import { ownTimeZone, readAnyForm, readTimeZone } from "../../../core/features/routines/index.ts";
import type { Trigger } from "../../../core/schema/trigger.ts";
import { readInput } from "../read-input.ts";
import type { RoutineFlags } from "./flags.ts";

const MAX_JSON_MIB = 16;
const TriggerKind = choice(["schedule", "manual", "webhook", "hook", "system-event"]);
const ScheduleType = choice(["cron", "every", "at"]);
const SCHEDULE_NOUNS = { cron: "a cron expression", every: "an interval", at: "one time" };
const TRIGGER_TYPES = { manual: "manual", webhook: "webhook", hook: "hook", "system-event": "palyra.run_ended" };

type Fields = Record<string, unknown>;

/** What the flags are laid over: a template, or the routine that is being changed. */
export interface Base {
  triggers?: Trigger[];
  quiet_hours?: object | null;
}

/** The input of `routines.upsert` that the flags stand for. Core checks the values. */
export function changeOf(flags: RoutineFlags, body: Fields, base: Base = {}): InputOf<"routines.upsert"> {
  const workspace = flags.workspace ?? body.workspace;
  const layered = (field: string, given?: unknown[]): unknown[] | undefined =>
    given && [body[field] ?? [], given].flat().filter((item) => item !== "");
  const fields = {
    id: flags.id,
    name: flags.name,
    instructions: flags.prompt ?? flags.instructions,
    enabled: flags.enabled,
    triggers: triggersOf(flags, body, base),
    delay_ms: flags.delay,
    actions: layered("actions", flags.action?.map(typedOrJson("--action"))),
    destinations: layered("destinations", flags.destination?.map(typedOrJson("--destination"))),
    workspace: typeof workspace === "string" ? resolve(workspace) : undefined,
    base: flags.base,
    repository: orNull(flags.repository),
    setup: orNull(flags.setup),
    verify: layered("verify", flags.verify),
    copy: layered("copy", flags.copy),
    allow: layered("allow", flags.allow),
    tools: layered("tools", flags.tool),
    model: orNull(flags.model),
    mode: flags.mode,
    max_usd: flags.maxUsd,
    max_tokens: flags.maxTokens,
    timeout_ms: flags.timeout,
    approval_wait_ms: flags.approvalWait,
    concurrency: flags.concurrency,
    event_concurrency: flags.eventConcurrency,
    misfire: flags.misfire,
    quiet_hours: quietHoursOf(flags, body.quiet_hours ?? base.quiet_hours),
    retry_max_attempts: flags.retryMaxAttempts,
    retry_backoff_ms: flags.retryBackoffMs,
    jitter_ms: flags.jitterMs,
    cooldown_ms: flags.cooldownMs,
  };
  return { ...body, ...defined(fields), cwd: process.cwd() };
}

export async function readBody(file: string | undefined): Promise<Fields> {
  return file === undefined ? {} : validate(z.looseObject({}), await readJson(file), file === "-" ? "stdin" : file);
}

export async function readJson(file: string): Promise<unknown> {
  const name = file === "-" ? "stdin" : file;
  const bytes = await readInput(file, MAX_JSON_MIB * 2 ** 20);
  if (bytes.length > MAX_JSON_MIB * 2 ** 20)
    throw new PalyraError("invalid", `${name} is over the limit of ${MAX_JSON_MIB} MiB.`);
  return parseTypedJson(new TextDecoder().decode(bytes), name);
}

export function parseJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new PalyraError("invalid", `${subject} is not JSON in UTF-8: ${toFailure(error).message}`);
  }
}

/** A schedule takes the place of the schedules that there were. Other triggers go with a `--trigger` or a kind. */
function triggersOf(flags: RoutineFlags, body: Fields, base: Base): unknown[] | undefined {
  const kind = flags.triggerKind === undefined ? undefined : validate(TriggerKind, flags.triggerKind, "--trigger-kind");
  const expression = expressionOf(flags);
  if (flags.timezone) readTimeZone(flags.timezone);
  const given = flags.trigger?.map(typedOrJson("--trigger")).filter((trigger) => trigger !== "");
  if (!kind && !expression && !given && !flags.timezone) return undefined;
  if (expression && kind && kind !== "schedule") {
    throw new PalyraError("invalid", `A routine of the kind ${kind} has no schedule. For both, use --trigger ${kind}.`);
  }
  const isCron = (trigger: unknown): trigger is Fields => (trigger as Fields | null)?.type === "cron";
  const kept = [body.triggers ?? (given ? [] : (base.triggers ?? []))].flat();
  if (kind && kind !== "schedule") return withKind(TRIGGER_TYPES[kind], given ?? []);

  const earlier = [...kept, ...(given ?? [])];
  const timezone = flags.timezone ?? earlier.find(isCron)?.timezone ?? ownTimeZone();
  if (expression)
    return [{ type: "cron", expression, timezone }, ...kept.filter((one) => !isCron(one)), ...(given ?? [])];
  if (kind && !earlier.some(isCron))
    throw new PalyraError("invalid", 'Give a schedule, as in --schedule "every weekday at 9".');
  return earlier.map((one) => (isCron(one) && flags.timezone ? { ...one, timezone } : one));
}

/** A `--trigger` may say more about a trigger of that kind. */
function withKind(type: string, given: unknown[]): unknown[] {
  const family = (name: unknown): string => String(name).toLowerCase().split(".", 1).join("");
  const isThere = given.some((trigger) => family((trigger as Fields | null)?.type ?? trigger) === family(type));
  return isThere ? given : [type, ...given];
}

function expressionOf({ naturalLanguageSchedule, schedule, scheduleType, timezone }: RoutineFlags): string | undefined {
  if (naturalLanguageSchedule !== undefined && schedule !== undefined) {
    throw new PalyraError("invalid", "Give --schedule or --natural-language-schedule, and not both.");
  }
  const text = (naturalLanguageSchedule ?? schedule)?.trim();
  if (text === "") throw new PalyraError("invalid", "The schedule is empty.");
  if (scheduleType === undefined) return text;
  if (text === undefined) throw new PalyraError("invalid", "--schedule-type needs --schedule.");
  const type = validate(ScheduleType, scheduleType, "--schedule-type");
  if (type === "every" && /^\d+$/.test(text) && !text.endsWith("000")) {
    throw new PalyraError(
      "invalid",
      `An interval of ${text} would be in milliseconds. Give its unit, as in 90s or 2h.`,
    );
  }
  const span = /^\d+$/.test(text) ? `${Number(text) / 1000} seconds` : text;
  const expression = type === "every" && /^\d/.test(text) ? `every ${span}` : text;
  if (readAnyForm(expression, readTimeZone(timezone ?? ownTimeZone()), Date.now()).type === type) return expression;
  throw new PalyraError(
    "invalid",
    `"${text}" is not ${SCHEDULE_NOUNS[type]}. Leave --schedule-type out to take it as it is.`,
  );
}

function quietHoursOf(flags: RoutineFlags, earlier: unknown): object | null | undefined {
  if (flags.quietHoursStart?.trim().toLowerCase() === "none") return null;
  const given = defined({ start: flags.quietHoursStart, end: flags.quietHoursEnd, timezone: flags.quietHoursTimezone });
  return Object.keys(given).length > 0 ? { timezone: flags.timezone, ...(earlier as object), ...given } : undefined;
}

function typedOrJson(flag: string): (typed: string) => unknown {
  return (typed) => (/^\s*[{[]/.test(typed) ? parseJson(typed, flag) : typed.trim());
}

/** An empty value takes a setting away. */
function orNull(typed: string | undefined): string | null | undefined {
  return typed?.trim() === "" ? null : typed;
}

function defined(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

const OPTIONS = { allowTrailingComma: true };
/** The parser calls itself for each level. */
const MAX_DEPTH = 500;

/** JSON as people type it, with comments and trailing commas. A refusal names the place of the first mistake. */
function parseTypedJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    assertReadable(text, subject);
    return parse(text, [], OPTIONS);
  }
}

/** Left to itself, the parser guesses its way past each mistake, and lists them all. */
function assertReadable(text: string, subject: string): void {
  const refusal = (problem: string): PalyraError =>
    new PalyraError("invalid", `${subject} is not JSON in UTF-8: ${problem}.`);
  let depth = 0;
  const enter = (): void => {
    if (++depth > MAX_DEPTH) throw refusal("it is nested too deeply");
  };
  const leave = (): void => {
    depth--;
  };
  const onError = (code: ParseErrorCode, _offset: number, _length: number, line: number, column: number): never => {
    const problem = printParseErrorCode(code)
      .replace(/(?<=.)[A-Z]/g, " $&")
      .toLowerCase();
    throw refusal(`${problem} at line ${line + 1}, column ${column + 1}`);
  };
  visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave, onError }, OPTIONS);
}
