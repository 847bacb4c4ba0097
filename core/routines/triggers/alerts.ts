import * as z from "zod";
import { PalyraError } from "../../errors.ts";
import { someOf } from "../../workspace/wording.ts";
import type { TriggerEvent } from "./event.ts";

/** Grafana sends Alertmanager's format, with an `orgId`. */
const Group = z.looseObject({
  status: z.string(),
  orgId: z.unknown().optional(),
  alerts: z.array(
    z.looseObject({ status: z.string(), labels: z.record(z.string(), z.string()), startsAt: z.string().optional() }),
  ),
});

/** Datadog's default payload, with the variables that a user may add to it. */
const Monitor = z.looseObject({
  title: z.string(),
  alert_transition: z.string().optional(),
  priority: z.string().optional(),
  tags: z.string().optional(),
});

/** Its dedupe key is not yet hashed. */
export function alertEvent(payload: unknown): TriggerEvent {
  const group = Group.safeParse(payload).data;
  const monitor = Monitor.safeParse(payload).data;
  const event = group ? fromGroup(group) : monitor && fromMonitor(monitor);
  if (event) return { type: "alert", payload, ...event };
  throw new PalyraError(
    "invalid",
    "This is no alert of Alertmanager, Grafana or Datadog: it has no alerts and no title.",
  );
}

function fromGroup({ status, alerts, orgId }: z.infer<typeof Group>): Omit<TriggerEvent, "type"> {
  const current = alerts.filter((alert) => alert.status === status);
  const labelled = (name: string): string[] => [...new Set(current.flatMap(({ labels }) => labels[name] ?? []))];
  const labelsOf = ({ labels }: (typeof alerts)[number]): string[] =>
    Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  return {
    reason: `Alert ${status}: ${someOf(labelled("alertname"))}`,
    // An alert that goes on firing is sent again and again, and is still one alert.
    dedupe_key: JSON.stringify([
      status,
      current.map((alert) => [labelsOf(alert).sort(), alert.startsAt].join()).sort(),
    ]),
    facets: {
      sources: [orgId === undefined ? "alertmanager" : "grafana"],
      statuses: [status],
      names: labelled("alertname"),
      severities: labelled("severity"),
      labels: current.flatMap(labelsOf),
    },
  };
}

function fromMonitor(monitor: z.infer<typeof Monitor>): Omit<TriggerEvent, "type"> {
  const [, marks = "", name = ""] = /^((?:\[[^\]]*\] ?)*)(.*)/s.exec(monitor.title) ?? [];
  const status = /(^|\[)recovered/i.test(monitor.alert_transition ?? marks) ? "resolved" : "firing";
  return {
    reason: `Alert ${status}: ${name}`,
    dedupe_key: JSON.stringify(monitor),
    facets: {
      sources: ["datadog"],
      statuses: [status],
      names: [name],
      severities: [monitor.priority ?? /\[(P\d)\]/.exec(marks)?.[1] ?? []].flat(),
      labels: monitor.tags?.split(",").map((tag) => tag.replace(":", "=")) ?? [],
    },
  };
}
