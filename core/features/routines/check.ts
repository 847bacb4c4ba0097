import { isAbsolute } from "node:path";
import { PalyraError } from "../../base/errors.ts";
import { assertFolder, projectOf } from "../../base/project.ts";
import type { Services } from "../../platform/services.ts";
import type { Trigger } from "../../schema/trigger.ts";
import { validateRule } from "../../services/approvals/evaluate.ts";
import { assertOffered } from "../../services/sessions/mode.ts";
import type { RoutineAction } from "./actions/action.ts";
import { assertBase } from "./clone/clone.ts";
import type { Destination } from "./destinations/destination.ts";
import { resolveTools } from "./executions/run-policy.ts";
import { type Definition, type QuietHours, toRule } from "./routine.ts";
import { readSchedule } from "./schedule/read.ts";
import { expressionOf } from "./schedule/schedule.ts";
import { ownTimeZone, readTimeZone } from "./schedule/time-zone.ts";
import { keyOf } from "./triggers/arm.ts";

/** Refuses now what would fail at night, and returns the definition in its lasting form. */
export async function checkDefinition(services: Services, given: Definition, before?: Definition): Promise<Definition> {
  const { workspace, mode, allow, copy, actions, destinations } = given;
  assertFolder(projectOf(workspace));
  assertOffered(services, mode);
  for (const rule of allow) await validateRule(toRule(rule));
  await resolveTools(services, given);
  if (given.base !== before?.base)
    await assertBase({ services, signal: new AbortController().signal }, workspace, given.base);
  const outside = copy.find((glob) => isAbsolute(glob) || glob.split(/[\\/]/).includes(".."));
  if (outside) refuse(`copy: ${outside} is not inside the workspace. Give a path from its root.`);
  actions.forEach(checkAction);
  destinations.forEach(checkDestination);

  const kept = new Set(before?.triggers.map(keyOf));
  const now = services.clock.now();
  const triggers = given.triggers.map((trigger) => (kept.has(keyOf(trigger)) ? trigger : settle(trigger, now)));
  assertDistinct(triggers);
  const zone = triggers.find((trigger) => trigger.type === "cron")?.timezone;
  return { ...given, triggers, quiet_hours: given.quiet_hours && settleQuietHours(given.quiet_hours, zone) };
}

function settle(trigger: Trigger, now: number): Trigger {
  if (trigger.type !== "cron") return trigger;
  const timezone = readTimeZone(trigger.timezone ?? ownTimeZone());
  return { ...trigger, expression: expressionOf(readSchedule(trigger.expression, timezone, now)), timezone };
}

function settleQuietHours({ start, end, timezone }: QuietHours, scheduleZone: string | undefined): QuietHours {
  const hours = { start: start.padStart(5, "0"), end: end.padStart(5, "0") };
  if (hours.start === hours.end) refuse("The quiet hours start and end at the same time.");
  return { ...hours, timezone: readTimeZone(timezone ?? scheduleZone ?? ownTimeZone()) };
}

function assertDistinct(triggers: Trigger[]): void {
  const names = triggers.map((one) => (one.type === "cron" || one.type === "webhook" ? keyOf(one) : one.type));
  const twice = triggers.find((_, index) => names.indexOf(names[index] ?? "") !== index);
  if (twice?.type === "cron") refuse(`The schedule "${twice.expression}" is given twice.`);
  if (twice?.type === "webhook") refuse("Two webhook triggers need different names.");
  if (twice) refuse(`The trigger ${twice.type} is given twice. Only cron and webhook can be; a filter takes a list.`);
}

function checkAction(action: RoutineAction): void {
  if (action.type !== "rollbackDeployment" || Boolean(action.command) !== Boolean(action.workflow)) return;
  refuse("The action rollbackDeployment needs either a command or a workflow.");
}

function checkDestination(destination: Destination): void {
  if (destination.type === "email" || destination.type === "channel") return;
  const { type, url, url_secret } = destination;
  if (url && url_secret) refuse(`The destination ${type} takes url or url_secret, and not both.`);
  if (type === "webhook" && !url && !url_secret) refuse("The destination webhook needs a url.");
}

function refuse(message: string): never {
  throw new PalyraError("invalid", message);
}
