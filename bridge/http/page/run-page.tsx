import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Delta, joinDelta, type StoredEvent, streamClosedBy, streamOf } from "../../../core/schema/events.ts";
import type { ReplyPart } from "../../../core/schema/model.ts";
import type { RunRecord } from "../../../core/schema/records/session.ts";
import { byParent, type CallItem, type Item, toItems, TranscriptReducer } from "../../../core/schema/transcript.ts";
import { call, type Loaded, watch } from "./api.ts";
import { compact, cost, duration, moment } from "./format.ts";
import { ToolCall } from "./tool-call.tsx";
import { WaitNote } from "./wait.tsx";

const RETRY_MS = 2000;

type LiveRun = RunRecord & { events: StoredEvent[]; streaming?: Delta[] };

export function RunPage({ id }: { id: string }): JSX.Element {
  const { value: run, problem } = useLiveRun(id);
  const alert = problem && <p role="alert">{problem}</p>;
  if (!run) return <>{alert}</>;
  const { status, usage, events } = run;
  return (
    <>
      <h1>{run.title}</h1>
      <p class="facts">
        <span class={`status ${status}`}>{status}</span>
        <span>{moment(run.started_at)}</span>
        <span>{run.model}</span>
        <span>mode {run.mode}</span>
        <span>
          {compact(usage.input_tokens)} in, {compact(usage.output_tokens)} out
        </span>
        <span>cost {cost(usage.cost_usd)}</span>
        <span>{run.cwd}</span>
        <a href={`#session=${run.session_id}`}>The session's runs</a>
      </p>
      {alert}
      <WaitNote wait={run.wait} />
      <Timeline events={events} />
      <Transcript events={events} streaming={run.streaming ?? []} root={run.cwd} />
    </>
  );
}

function useLiveRun(id: string): Loaded<LiveRun> {
  const [loaded, setLoaded] = useState<Loaded<LiveRun>>({});
  useEffect(() => {
    const left = new AbortController();
    const start = (): void => {
      follow(id, (value) => setLoaded({ value }), left.signal).catch((error: Error) => {
        if (left.signal.aborted) return;
        setLoaded((before) => ({ ...before, problem: error.message }));
        setTimeout(start, RETRY_MS);
      });
    };
    start();
    return () => left.abort();
  }, [id]);
  return loaded;
}

async function follow(id: string, show: (run: LiveRun) => void, signal: AbortSignal): Promise<void> {
  const run = await call<LiveRun>("runs.inspect", { id }, signal);
  show(run);
  if (run.status !== "running" && run.status !== "waiting") return;

  const events = [...run.events];
  let streaming: Delta[] = [];
  const ended = new AbortController();
  const after = { seq: events.at(-1)?.seq ?? 0, offset: 0 };
  for await (const updates of watch(run.session_id, after, AbortSignal.any([signal, ended.signal]))) {
    if (updates.some(({ type }) => type === "run.finished" || type === "run.parked" || type === "run.resumed")) break;
    for (const update of updates) {
      if (update.type === "delta") joinDelta(streaming, update);
      else {
        events.push(update);
        streaming = streaming.filter((delta) => streamOf(delta) !== streamClosedBy(update));
      }
    }
    show({ ...run, events, streaming });
  }
  // A browser has few connections for each server.
  ended.abort();
  return follow(id, show, signal);
}

interface Props {
  events: StoredEvent[];
  /** What follows the last event. */
  streaming: Delta[];
  root: string;
}

/** Everything in it is drawn as text, Markdown too. */
export function Transcript({ events, streaming, root }: Props): JSX.Element {
  const children = byParent(toItems(events, streaming));
  const within = (parent?: string): JSX.Element[] =>
    (children.get(parent) ?? []).map((item) => <Entry key={item.id} item={item} root={root} inner={within(item.id)} />);
  return (
    <section class="transcript" aria-label="Transcript">
      {within()}
    </section>
  );
}

/** `inner` is what belongs to the item, such as a subagent's calls. */
function Entry({ item, root, inner }: { item: Item; root: string; inner: JSX.Element[] }): JSX.Element | null {
  switch (item.type) {
    case "prompt":
      return <p class="prompt">{item.text}</p>;
    case "reply":
      return item.thread || item.status === "discarded" ? null : <>{item.parts.map(drawPart)}</>;
    case "call":
      return (
        <>
          <ToolCall call={item} root={root} />
          {inner.length > 0 && <div class="inner">{inner}</div>}
        </>
      );
    case "subagent":
      return <>{inner}</>;
    case "outcome":
      return item.status === "completed" ? null : <p class="warning">{item.text}</p>;
    default:
      return <p class={item.level === "warning" ? "warning" : "quiet"}>{item.text}</p>;
  }
}

function drawPart({ channel, text }: ReplyPart, index: number): JSX.Element {
  if (channel === "text") return <p key={index}>{text}</p>;
  return (
    <details key={index} class="quiet">
      <summary>Thinking</summary>
      <p>{text}</p>
    </details>
  );
}

const LABELS = { model: "Model", tools: "Tools", approvals: "Waiting for approval", parked: "Waiting", other: "Other" };
type Activity = keyof typeof LABELS;

interface Span {
  activity: Activity;
  title: string;
  start: number;
  ms: number;
}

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
    const ms = Date.parse(event.at) - origin - start;
    if (ms > 0) {
      const { activity, title } = activityBefore(event, reducer.openCalls);
      const last = spans.at(-1);
      if (last?.activity === activity && last.title === title) last.ms += ms;
      else spans.push({ activity, title, start, ms });
      start += ms;
    }
    reducer.apply(event);
  }
  return spans;
}

/** What the time before `event` went to. Where work overlaps, a question counts first, and then the tools. */
function activityBefore(event: StoredEvent, open: CallItem[]): Pick<Span, "activity" | "title"> {
  if (open.some(({ status }) => status === "waiting")) return { activity: "approvals", title: LABELS.approvals };
  if (event.type === "run.resumed") return { activity: "parked", title: LABELS.parked };
  const tools = open.filter(({ status, subagent }) => status === "running" && !subagent);
  if (tools.length > 0) return { activity: "tools", title: tools.map(({ text }) => text).join(", ") };
  const activity = event.type === "assistant.message" || event.type === "compaction.finished" ? "model" : "other";
  return { activity, title: LABELS[activity] };
}
