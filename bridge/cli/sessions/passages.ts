import { stripVTControlCharacters, styleText } from "node:util";
import { describeCompaction, isCompactionEvent } from "../../../core/agent/compaction/wording.ts";
import { fenced, oneLine, printable } from "../../../core/base/text.ts";
import { messageToUser } from "../../../core/schema/action.ts";
import { answerOf, type EventOf, type PromptPart, type StoredEvent } from "../../../core/schema/events.ts";
import type { FilePreview } from "../../../core/schema/file-preview.ts";
import { describeOutcome } from "../../../core/schema/run-outcome.ts";
import type { Session } from "../../../core/services/sessions/sessions.ts";
import { renderDiff } from "../diff.ts";

const SUMMARY_LENGTH = 200;

/** A part of a stored conversation that a person would want to read. */
type Passage =
  | { type: "prompt" | "answer" | "call" | "remark"; text: string }
  | { type: "result"; event: EventOf<"tool.finished"> }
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
        return passage.event.status === "completed" ? [] : [paint("red", `  ${failureOf(passage.event)}`)];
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
        const { status, output } = passage.event;
        return [...(status === "completed" ? [] : [`*Not completed: ${status}.*`]), fenced(output, "text")];
      }
    }
  };
  const heading = `# ${escapeMarkdown(session.title ?? session.id)}`;
  return printable([heading, ...toPassages(events).flatMap(render)].join("\n\n"));
}

/** A subagent's calls are shown. Its words are not, but for the report that its call returns. */
function toPassages(events: StoredEvent[]): Passage[] {
  let inSubagent = false;
  return events.flatMap((event) => {
    if (event.type === "subagent.started") inSubagent = true;
    if (event.type === "subagent.finished") inSubagent = false;
    return inSubagent && event.type === "assistant.message" ? [] : passagesOf(event);
  });
}

function passagesOf(event: StoredEvent): Passage[] {
  const remark = (text: string): Passage[] => [{ type: "remark", text }];
  if (isCompactionEvent(event)) {
    const summary = "summary" in event ? event.summary : undefined;
    return [...remark(describeCompaction(event)), ...(summary ? [{ type: "call" as const, text: summary.text }] : [])];
  }
  switch (event.type) {
    case "user.message":
      return [{ type: "prompt", text: event.prompt.map(textOf).join("\n") }];
    case "assistant.message": {
      const text = answerOf(event).trim();
      return text && event.incomplete !== "discarded" ? [{ type: "answer", text }] : [];
    }
    case "tool.proposed": {
      const spoken = messageToUser(event.action);
      if (spoken) return [{ type: "answer", text: spoken }];
      if (event.action?.type === "edit") return [{ type: "edit", files: event.action.files }];
      return [
        { type: "call", text: event.action?.type === "command" ? `$ ${event.action.command}` : `* ${event.title}` },
      ];
    }
    case "tool.finished":
      return [{ type: "result", event }];
    case "subagent.finished":
      return remark("The subagent's work ends here.");
    case "notice":
      return remark(event.text);
    case "run.finished":
      return event.status === "done" ? [] : remark(describeOutcome(event));
    case "session.reset":
      return remark("The session was reset: the model has forgotten all of the above.");
    case "session.rewound":
      return remark(
        `Rewound (${event.what === "both" ? "files and conversation" : event.what}) to before "${event.prompt}".`,
      );
    default:
      return [];
  }
}

/** A command's output ends with its exit code. Any other failure starts with its cause. */
function failureOf({ status, output, streamed }: EventOf<"tool.finished">): string {
  const cause = output
    .trim()
    .split("\n")
    .at(streamed ? -1 : 0);
  return oneLine(`${status}: ${cause}`, SUMMARY_LENGTH);
}

function textOf(part: PromptPart): string {
  if (part.type === "text") return part.text;
  return `[${part.type === "image" ? "image" : part.uri}]`;
}

function escapeMarkdown(text: string): string {
  return text
    .replace(/\s+/g, " ")
    .trim()
    .replace(/[\\`*_[\]<>#&~|]/g, "\\$&");
}
