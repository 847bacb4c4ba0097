import type { ToolCall, ToolCallContent, ToolCallLocation, ToolKind } from "@agentclientprotocol/sdk";
import { fenced } from "../../core/base/text.ts";
import type { Action } from "../../core/schema/action.ts";
import type { Proposal } from "../../core/schema/events.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";

const KINDS: Partial<Record<Action["type"], ToolKind>> = {
  command: "execute",
  connect: "fetch",
  delegate: "think",
  exit_plan: "switch_mode",
  fetch: "fetch",
  lookup: "search",
  verify: "execute",
};

/** A proposal as the client shows it, with the diff or the command that the user would approve. */
export function toToolCall({ call_id, title, input, action }: Proposal): ToolCall {
  return {
    toolCallId: call_id,
    title,
    kind: kindOf(action),
    status: "pending",
    rawInput: input,
    locations: locationsOf(action),
    content: contentOf(action),
  };
}

/** Clients render Markdown, so what a tool printed goes in a code block. */
export function codeContent(text: string, language?: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text, language) } };
}

function kindOf(action: Action | undefined): ToolKind {
  if (action?.type === "read") return action.how === "file" ? "read" : "search";
  if (action?.type === "edit") return action.files.every((file) => file.operation === "delete") ? "delete" : "edit";
  return (action && KINDS[action.type]) ?? "other";
}

function locationsOf(action: Action | undefined): ToolCallLocation[] {
  if (action?.type === "read") return [{ path: action.path }];
  if (action?.type !== "edit") return [];
  return action.files.map(({ path, hunks }) => ({ path, line: hunks[0]?.new_start }));
}

function contentOf(action: Action | undefined): ToolCallContent[] {
  if (action?.type === "command" || action?.type === "connect") return [codeContent(action.command, "sh")];
  if (action?.type === "delegate") return [codeContent(action.task)];
  if (action?.type === "mcp") return [codeContent(JSON.stringify(action.arguments, null, 2), "json")];
  if (action?.type === "node") return [codeContent(JSON.stringify(action.input, null, 2), "json")];
  if (action?.type === "send") return [codeContent(action.text)];
  return action?.type === "edit" ? action.files.flatMap(fileContent) : [];
}

/** A small file is sent whole, and a large one as its hunks. */
function fileContent({ path, operation, moved_from, remark, texts, hunks }: FilePreview): ToolCallContent[] {
  const side = (lines: string[], sign: string): string =>
    lines.flatMap((line) => (line.startsWith(" ") || line.startsWith(sign) ? `${line.slice(1)}\n` : [])).join("");
  const versions = texts
    ? [texts]
    : hunks.map(({ lines }) => ({ before: operation === "create" ? null : side(lines, "-"), after: side(lines, "+") }));
  const diffs = versions.map(({ before, after }): ToolCallContent => ({
    type: "diff",
    path,
    oldText: before && withLf(before),
    newText: withLf(after),
  }));

  const hasCrlf = (text: string | null): boolean => text?.includes("\r\n") ?? false;
  const endingsChange = versions.some(({ before, after }) => before && after && hasCrlf(before) !== hasCrlf(after));
  const facts = [
    operation === "delete" && "deleted",
    moved_from && `moved from ${moved_from}`,
    remark,
    endingsChange && "line endings change",
  ].filter(Boolean);
  return facts.length > 0 ? [codeContent(`${path}: ${facts.join(", ")}`), ...diffs] : diffs;
}

/** Zed drops the carriage returns of only one side, and would show every line of a CRLF file as changed. */
function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}
