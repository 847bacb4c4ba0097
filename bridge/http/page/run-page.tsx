import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Delta, joinDelta, type StoredEvent, streamClosedBy, streamOf } from "../../../core/schema/events.ts";
import type { RunRecord } from "../../../core/schema/records/session.ts";
import { call, type Loaded, watch } from "./api.ts";
import { compact, cost, moment } from "./format.ts";
import { Timeline } from "./timeline.tsx";
import { Transcript } from "./transcript.tsx";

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
  if (run.status !== "running") return;

  const events = [...run.events];
  let streaming: Delta[] = [];
  const ended = new AbortController();
  const after = { seq: events.at(-1)?.seq ?? 0, offset: 0 };
  for await (const updates of watch(run.session_id, after, AbortSignal.any([signal, ended.signal]))) {
    if (updates.some(({ type }) => type === "run.finished")) break;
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
