import { stripVTControlCharacters, styleText } from "node:util";
import type { OutputOf } from "../../../core/app/operations.ts";
import { fenced, oneLine, printable } from "../../../core/base/text.ts";
import { messageToUser } from "../../../core/schema/action.ts";
import type { StoredEvent } from "../../../core/schema/events.ts";
import type { FilePreview } from "../../../core/schema/file-preview.ts";
import type { Session } from "../../../core/schema/records/session.ts";
import { byParent, type CallItem, isOpen, isShownByDiff, type Item, toItems } from "../../../core/schema/transcript.ts";
import { commandFor, describeStatus, describeWaitTimes } from "../../../core/schema/wait-wording.ts";
import { renderDiff } from "../diff.ts";
import { clockTime, facts, relativeTime } from "../output.ts";

const SUMMARY_LENGTH = 200;

/** A part of a stored conversation that a person would want to read. */
type Passage =
  | { type: "prompt" | "answer" | "call" | "remark"; text: string }
  | { type: "result"; call: CallItem }
  | { type: "edit"; files: FilePreview[] };

/** For reading in a terminal: the output of tools is left out. */
export function toTerminalText(events: StoredEvent[], root: string): string {
  const paint = (style: "bold" | "cyan" | "red" | "yellow", text: string): string =>
    styleText(style, printable(text), { stream: process.stdout });
  const render = (passage: Passage): string[] => {
    switch (passage.type) {
      case "prompt":
        return ["", paint("bold", passage.text.replace(/^/gm, "> "))];
      case "answer":
        return [printable(passage.text)];
      case "call":
        return [paint("cyan", passage.text)];
      case "edit":
        return [renderDiff(passage.files, root, process.stdout)];
      case "result":
        return passage.call.status === "completed" ? [] : [paint("red", `  ${describeFailure(passage.call)}`)];
      case "remark":
        return [paint("yellow", passage.text)];
    }
  };
  return toPassages(events).flatMap(render).join("\n");
}

/** Only the model's answers are Markdown. All else goes into code blocks, so that it stays text. */
export function toMarkdown(session: Session, events: StoredEvent[]): string {
  const render = (passage: Passage): string[] => {
    switch (passage.type) {
      case "prompt":
        return ["## User", fenced(passage.text, "text"), "## Palyra"];
      case "answer":
        return [passage.text];
      case "edit":
        return [fenced(stripVTControlCharacters(renderDiff(passage.files, session.cwd, process.stdout)), "diff")];
      case "remark":
        return [`*${escapeMarkdown(passage.text)}*`];
      case "call":
        return [fenced(passage.text, "text")];
      case "result": {
        const { status, result } = passage.call;
        return [
          ...(status === "completed" ? [] : [`*Not completed: ${describeStatus(status)}.*`]),
          fenced(result, "text"),
        ];
      }
    }
  };
  const heading = `# ${escapeMarkdown(session.title ?? session.id)}`;
  return printable([heading, ...toPassages(events).flatMap(render)].join("\n\n"));
}

/**
 * Each call comes with all that belongs to it, even where several ran together. A subagent's calls are shown. Its
 * words are not, but for the report that its call returns.
 */
function toPassages(events: StoredEvent[]): Passage[] {
  const children = byParent(toItems(events));
  const within = (parent?: string): Passage[] =>
    (children.get(parent) ?? []).flatMap((item) => passagesOf(item, within(item.id)));
  return within();
}

function passagesOf(item: Item, inner: Passage[]): Passage[] {
  const { text, status, thread } = item;
  switch (item.type) {
    case "prompt":
      return [{ type: "prompt", text }];
    case "reply":
      return text.trim() && status !== "discarded" && !thread ? [{ type: "answer", text: text.trim() }] : [];
    case "call":
      if (status === "waiting") return [...headingOf(item), ...inner, { type: "remark", text: "This waits for you." }];
      return [...headingOf(item), ...inner, ...(isOpen(item) ? [] : [{ type: "result" as const, call: item }])];
    case "subagent":
      return isOpen(item) ? inner : [...inner, { type: "remark", text: "The subagent's work ends here." }];
    case "outcome":
      return status === "completed" ? [] : [{ type: "remark", text }];
    default:
      return [{ type: "remark", text }, ...(item.summary ? [{ type: "call" as const, text: item.summary }] : [])];
  }
}

function headingOf(call: CallItem): Passage[] {
  const { action } = call.proposal;
  const spoken = messageToUser(action);
  if (spoken) return [{ type: "answer", text: spoken }];
  const text = action?.type === "command" ? `$ ${action.command}` : `* ${call.text}`;
  if (action?.type !== "edit" || action.files.length === 0) return [{ type: "call", text }];
  return [...(isShownByDiff(call) ? [] : [{ type: "call" as const, text }]), { type: "edit", files: action.files }];
}

/** A command's output ends with its exit code. Any other failure starts with its cause. */
function describeFailure({ status, result, output }: CallItem): string {
  if (status === "unanswered") return oneLine(result, SUMMARY_LENGTH);
  const lines = result.trim().split("\n");
  return oneLine(`${status}: ${lines.at(output ? -1 : 0)}`, SUMMARY_LENGTH);
}

function escapeMarkdown(text: string): string {
  return text
    .replace(/\s+/g, " ")
    .trim()
    .replace(/[\\`*_[\]<>#&~|]/g, "\\$&");
}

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
    Reason: run.wait?.reason ?? null,
    When: run.wait && describeWaitTimes(run.wait, clockTime),
    Next: (run.wait && commandFor(run.wait)) ?? null,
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
