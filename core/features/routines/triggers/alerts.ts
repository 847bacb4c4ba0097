import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { someOf } from "../../../base/text.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";

/** Grafana sends Alertmanager's format, with an `orgId`. */
const Group = z.looseObject({
  status: z.string(),
  orgId: z.unknown().optional(),
  groupKey: z.string().optional(),
  alerts: z.array(
    z.looseObject({ status: z.string(), labels: z.record(z.string(), z.string()), startsAt: z.string().optional() }),
  ),
});

/** Datadog's default payload, with the variables that a user may add to it. */
const Monitor = z.looseObject({
  title: z.string(),
  alert_transition: z.string().nullish(),
  alert_cycle_key: z.string().nullish(),
  alert_priority: z.string().nullish(),
  tags: z.string().nullish(),
});

/** What Datadog puts before a monitor's name, as in "[P1] [Triggered on {host:db}] ". The name may have brackets too. */
const TITLE_MARKS = /^(\[(P\d|TEST|(Re-)?(Triggered|Warn|No data|Recovered|Renotify)( on [^\]]*)?)\] ?)*/i;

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

function fromGroup({ status, alerts, orgId, groupKey }: z.infer<typeof Group>): Omit<TriggerEvent, "type"> {
  const current = alerts.filter((alert) => alert.status === status);
  const labelled = (name: string, among = current): string[] => [
    ...new Set(among.flatMap(({ labels }) => labels[name] ?? [])),
  ];
  const labelsOf = ({ labels }: (typeof alerts)[number]): string[] =>
    Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  const newest = current.reduce((latest, { startsAt = "" }) => Math.max(latest, Date.parse(startsAt) || 0), 0);
  const labelSets = current.map((alert) => labelsOf(alert).sort().join()).sort();
  return {
    reason: `Alert ${status}: ${someOf(labelled("alertname"))}`,
    // A group is sent again as a reminder, and whenever one of its alerts ends. Only an alert that joins it is news.
    dedupe_key: JSON.stringify([status, newest, (newest && groupKey) || labelSets]),
    facets: { sources: [orgId === undefined ? "alertmanager" : "grafana"], statuses: [status] },
    members: current.map((alert) => ({
      names: labelled("alertname", [alert]),
      severities: labelled("severity", [alert]),
      labels: labelsOf(alert),
    })),
  };
}

function fromMonitor(monitor: z.infer<typeof Monitor>): Omit<TriggerEvent, "type"> {
  const { title, alert_transition, alert_cycle_key, alert_priority, tags } = monitor;
  const [marks = ""] = TITLE_MARKS.exec(title) ?? [];
  const name = title.slice(marks.length);
  const status = /(^|\[)recovered/i.test(alert_transition || marks) ? "resolved" : "firing";
  // A reminder is no news, but a warning that has become an alert is.
  const stage = /warn/i.test(alert_transition || marks.replace(/ on .*/s, "")) ? "warning" : status;
  return {
    reason: `Alert ${status}: ${name}`,
    dedupe_key: JSON.stringify(alert_cycle_key ? [alert_cycle_key, stage] : monitor),
    facets: {
      sources: ["datadog"],
      statuses: [status],
      names: [name],
      severities: /P\d/.exec(alert_priority || marks.replace(/ on [^\]]*/g, "")) ?? [],
      labels: tags ? tags.split(",").map((tag) => tag.replace(":", "=")) : [],
    },
  };
}
