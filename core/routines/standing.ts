import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { inProject } from "../config/project.ts";
import { PalyraError, toFailure } from "../errors.ts";
import { chooseModel } from "../providers/choose.ts";
import { runningListener } from "../remote/listener.ts";
import type { Services } from "../services.ts";
import { findFixer } from "./actions/autofix.ts";
import { addressSecretOf, smtpSettingsOf } from "./destinations/address.ts";
import { isQuiet } from "./executions/claim.ts";
import { Execution } from "./executions/execution.ts";
import { toExecution } from "./executions/records.ts";
import { type ExecutionRow, TO_REVIEW } from "./executions/rows.ts";
import { Routine } from "./routine.ts";
import { describeSchedule, nextRuns, type Schedule, UNIT_MS } from "./schedule/schedule.ts";
import { secretNamed } from "./secrets.ts";
import { scheduleOf } from "./triggers/arm.ts";
import { inletOf, isPolled, type Trigger } from "./triggers/trigger.ts";

const DEFAULT_HTTP_URL = "http://127.0.0.1:7142";
const NEXT_RUNS = 3;

/** A routine, and how things stand with it. */
export const Standing = Routine.extend({
  /** Its triggers in words. */
  description: z.string(),
  next_runs: z.array(z.string()),
  /** Where its events are sent. */
  urls: z.array(z.string()),
  last_execution: Execution.nullable(),
  patches_to_review: z.number(),
  /** What keeps its polled triggers from working. */
  problems: z.array(z.string()),
});
export type Standing = z.infer<typeof Standing>;

export function standingOf(services: Services, routine: Routine): Standing {
  const { store } = services;
  const { id, triggers } = routine;
  const armed = store.all<{ type: string; state: string; next_at: string | null; problem: string | null }>(
    "SELECT * FROM triggers WHERE routine_id = ?",
    id,
  );
  const slots = armed.flatMap(({ type, state, next_at }) =>
    type === "cron" && next_at ? nextRuns(JSON.parse(state) as Schedule, Date.parse(next_at) - 1, NEXT_RUNS) : [],
  );
  const inlets = [...new Set(triggers.flatMap((trigger) => inletOf(trigger) ?? []))];
  const last = store.get<ExecutionRow>("SELECT * FROM executions WHERE routine_id = ? ORDER BY seq DESC LIMIT 1", id);
  const waiting = `SELECT count(*) AS patches FROM executions WHERE routine_id = ? AND ${TO_REVIEW}`;
  return {
    ...routine,
    description: describeTriggers(routine),
    next_runs: [...new Set(slots)]
      .sort((a, b) => a - b)
      .slice(0, NEXT_RUNS)
      .map((slot) => new Date(slot).toISOString()),
    urls: inlets.map((inlet) => `${runningListener(services)?.http_url ?? DEFAULT_HTTP_URL}/v1/hooks/${id}/${inlet}`),
    last_execution: last ? toExecution(store, last) : null,
    patches_to_review: (store.get(waiting, id) as { patches: number }).patches,
    problems: armed.flatMap(({ type, problem }) => (problem ? `${type}: ${problem}` : [])),
  };
}

export function describeTriggers({ triggers }: Pick<Routine, "triggers">): string {
  const described = triggers.flatMap((trigger) => {
    if (trigger.type === "cron") return describeSchedule(scheduleOf(trigger, 0));
    return trigger.type === "manual"
      ? []
      : `On ${trigger.type}${"name" in trigger && trigger.name ? ` ${trigger.name}` : ""}`;
  });
  return described.join("; ") || "By hand";
}

/** What whoever saves a routine must hear, or it would never run, or fail when it does. */
export function warningsFor(services: Services, routine: Routine): string[] {
  const { enabled, triggers } = routine;
  const lacks = [...lacksOf(services, routine), ...pitfallsOf(routine, services.clock.now())];
  if (!enabled || triggers.every(({ type }) => type === "manual") || runningListener(services)) return lacks;
  const byCron = triggers.some((trigger) => inletOf(trigger))
    ? ""
    : ", or have cron run palyra routines tick each minute";
  return [...lacks, `No scheduler is running, so it will not start by itself. Run palyra gateway install${byCron}.`];
}

function pitfallsOf({ workspace, setup, triggers, quiet_hours: quiet }: Routine, now: number): string[] {
  const isAlwaysQuiet = (trigger: Trigger): boolean => {
    const slots = quiet && trigger.type === "cron" ? nextRuns(scheduleOf(trigger, now), now, 30) : [];
    const isOverDays = slots.length === 1 || (slots.at(-1) ?? 0) - (slots[0] ?? 0) > UNIT_MS.day;
    return quiet !== null && isOverDays && slots.every((slot) => isQuiet(quiet, slot));
  };
  const lacksSubmodules = existsSync(join(workspace, ".gitmodules")) && !setup?.includes("submodule");
  return [
    ...(triggers.some(isAlwaysQuiet) ? ["Its times all fall in its quiet hours, so each will be skipped."] : []),
    ...(lacksSubmodules ? ['Submodules are empty in a clone. Start --setup with "git submodule update --init".'] : []),
  ];
}

/** What the routine would lack, were it to run in this process's environment. */
export function lacksOf(services: Services, routine: Routine): string[] {
  const { workspace, triggers, actions, destinations } = routine;
  const usesGithub = actions.some(
    (action) => action.type !== "queueAutofix" && action.type !== "handoff" && !("command" in action),
  );
  const checks: (() => unknown)[] = [
    () => assertModel(inProject(services, workspace), routine.model),
    () =>
      (usesGithub || triggers.some(isPolled)) &&
      secretNamed(services, services.settings().routines.github.token_secret),
    ...actions.map(
      (action) => () => "routine" in action && action.routine && findFixer(services, workspace, action.routine),
    ),
    ...destinations.map((destination) => () => {
      const smtp = destination.type === "email" ? smtpSettingsOf(services) : undefined;
      const secret = destination.type === "email" ? smtp?.user && smtp.password_secret : addressSecretOf(destination);
      return secret && secretNamed(services, secret);
    }),
  ];
  return [...new Set(checks.flatMap(failureOf))];
}

export function assertModel(services: Services, model: string | null): void {
  if (chooseModel(services, model ?? undefined)) return;
  throw new PalyraError("precondition", "No model is set up. Run palyra setup, which stores a key.");
}

export function failureOf(check: () => unknown): string[] {
  try {
    check();
    return [];
  } catch (error) {
    return [toFailure(error).message];
  }
}
