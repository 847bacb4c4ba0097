import * as z from "zod";
import { runningListener } from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import { Execution } from "../../schema/records/execution.ts";
import { hookNameOf } from "../../schema/trigger.ts";
import { countWaiting } from "./executions/queue.ts";
import { toExecution } from "./executions/records.ts";
import { type ExecutionRow, TO_REVIEW } from "./executions/rows.ts";
import { Routine } from "./routine.ts";
import { describeSchedule, nextRuns, type Schedule } from "./schedule/schedule.ts";
import { scheduleOf } from "./triggers/arm.ts";

const DEFAULT_HTTP_URL = "http://127.0.0.1:7142";
const NEXT_RUNS = 3;

/** A routine, and how things stand with it. */
export const RoutineStatus = Routine.extend({
  /** Its triggers in words. */
  description: z.string(),
  next_runs: z.array(z.string()),
  /** Where its events are sent. */
  urls: z.array(z.string()),
  last_execution: Execution.nullable(),
  /** How many of its slots and events are still to run. */
  waiting: z.number(),
  patches_to_review: z.number(),
  /** What keeps its polled triggers from working. */
  problems: z.array(z.string()),
  /** For each GitHub trigger, the latest event that it ignored only because of who wrote it. */
  ignored: z.array(z.string()),
});
export type RoutineStatus = z.infer<typeof RoutineStatus>;

interface TriggerRow {
  type: string;
  state: string;
  next_at: string | null;
  problem: string | null;
  ignored: string | null;
}

export function routineStatusOf(services: Services, routine: Routine): RoutineStatus {
  const { store } = services;
  const { id, triggers } = routine;
  const armed = store.all<TriggerRow>("SELECT * FROM triggers WHERE routine_id = ?", id);
  const slots = armed.flatMap(({ type, state, next_at }) =>
    type === "cron" && next_at ? nextRuns(JSON.parse(state) as Schedule, Date.parse(next_at) - 1, NEXT_RUNS) : [],
  );
  const hooks = [...new Set(triggers.flatMap((trigger) => hookNameOf(trigger) ?? []))];
  const last = store.get<ExecutionRow>("SELECT * FROM executions WHERE routine_id = ? ORDER BY seq DESC LIMIT 1", id);
  const toReview = `SELECT count(*) AS patches FROM executions WHERE routine_id = ? AND ${TO_REVIEW}`;
  return {
    ...routine,
    description: describeTriggers(routine),
    next_runs: [...new Set(slots)]
      .sort((a, b) => a - b)
      .slice(0, NEXT_RUNS)
      .map((slot) => new Date(slot).toISOString()),
    urls: hooks.map((hook) => `${runningListener(services)?.http_url ?? DEFAULT_HTTP_URL}/v1/hooks/${id}/${hook}`),
    last_execution: last ? toExecution(store, last) : null,
    waiting: countWaiting(store, id),
    patches_to_review: (store.get(toReview, id) as { patches: number }).patches,
    problems: armed.flatMap(({ type, problem }) => (problem ? `${type}: ${problem}` : [])),
    ignored: armed.flatMap(({ type, ignored }) => (ignored ? `${type}: ${ignored}` : [])),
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
