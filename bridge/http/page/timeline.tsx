import type { JSX } from "preact";
import type { StoredEvent } from "../../../core/schema/events.ts";
import { TranscriptReducer } from "../../../core/schema/transcript.ts";
import { duration } from "./format.ts";

const LABELS = { model: "Model", tools: "Tools", approvals: "Waiting for approval", other: "Other" };
type Activity = keyof typeof LABELS;

interface Span {
  activity: Activity;
  title: string;
  start: number;
  ms: number;
}

/** What a stretch of time went to shows in the event that ends it. */
const ENDED_BY: Partial<Record<StoredEvent["type"], Activity>> = {
  "assistant.message": "model",
  "compaction.finished": "model",
  "tool.finished": "tools",
  "approval.resolved": "approvals",
};

export function Timeline({ events }: { events: StoredEvent[] }): JSX.Element | null {
  const spans = spansOf(events);
  const total = spans.reduce((sum, { ms }) => sum + ms, 0);
  if (total === 0) return null;
  const timeOf = (wanted: string): number =>
    spans.reduce((sum, { activity, ms }) => sum + (activity === wanted ? ms : 0), 0);
  return (
    <figure aria-label="Timeline">
      <svg class="timeline" viewBox={`0 0 ${total} 1`} preserveAspectRatio="none">
        {spans.map(({ activity, title, start, ms }) => (
          <rect key={start} class={activity} x={start} width={ms} height={1}>
            <title>{`${title}: ${duration(ms)}`}</title>
          </rect>
        ))}
      </svg>
      <figcaption>
        {Object.entries(LABELS).map(
          ([activity, label]) =>
            timeOf(activity) > 0 && (
              <span key={activity} class={`key ${activity}`}>
                {label} {duration(timeOf(activity))}
              </span>
            ),
        )}
      </figcaption>
    </figure>
  );
}

function spansOf(events: StoredEvent[]): Span[] {
  const spans: Span[] = [];
  const origin = Date.parse(events[0]?.at ?? "");
  const reducer = new TranscriptReducer();
  let start = 0;
  for (const event of events) {
    const activity = ENDED_BY[event.type] ?? "other";
    const ms = Date.parse(event.at) - origin - start;
    const item = reducer.apply(event)?.item;
    if (ms <= 0) continue;
    spans.push({ activity, title: activity === "tools" && item ? item.text : LABELS[activity], start, ms });
    start += ms;
  }
  return spans;
}
