import type { OutputOf } from "../../../core/app/operations.ts";
import { oneLine } from "../../../core/base/text.ts";
import { facts, relativeTime } from "../output.ts";
import { toTerminalText } from "./passages.ts";

const MAX_FACT_LENGTH = 500;

export function describeSession(session: OutputOf<"sessions.export">): string {
  const { id, title, key, cwd, mode, model, updated_at, events } = session;
  const heading = { Session: id, Title: title, Key: key, Folder: cwd, Mode: mode, Model: model };
  return `${aligned({ ...heading, Updated: relativeTime(updated_at) })}\n${toTerminalText(events, cwd)}`.trimEnd();
}

export function describeRun(run: OutputOf<"runs.inspect">): string {
  const { usage, started_at, finished_at } = run;
  const seconds = finished_at && ((Date.parse(finished_at) - Date.parse(started_at)) / 1000).toFixed(1);
  const heading = aligned({
    Run: run.id,
    Session: run.session_id,
    Status: run.limit ? `${run.status} (${run.limit})` : run.status,
    Quarantine: run.quarantine,
    Worker: run.worker,
    Model: run.model,
    Mode: run.mode,
    Started: relativeTime(started_at),
    Took: seconds && `${seconds} s`,
    Tokens: `${usage.input_tokens} in, ${usage.output_tokens} out`,
    Cost: usage.cost_usd === null ? "unknown" : `$${usage.cost_usd.toFixed(4)}`,
  });
  return `${heading}\n${toTerminalText(run.events, run.cwd)}`;
}

function aligned(all: Record<string, string | null>): string {
  const clipped = Object.entries(all).map(([name, value]) => [name, value && oneLine(value, MAX_FACT_LENGTH)] as const);
  return facts(Object.fromEntries(clipped));
}
