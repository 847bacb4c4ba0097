import { isAbsolute, relative, sep } from "node:path";
import type { ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import type { ToolCallMeta } from "../../bridge/acp/palyra-methods.ts";
import { startOf } from "../../core/base/text.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { FileChange, FileLink, Item } from "../protocol.ts";
import type { Marks } from "../review/marks.ts";

export type ToolItem = Item & { kind: "tool" };

/** A card is a summary. The diff editor has all of it. */
const SHOWN = { linesOfHunk: 40, linesOfCard: 600, lineLength: 400 };
const ACTIVITIES = ["read", "search", "edit", "delete", "execute"] as const;

export function previewsOf(call: Pick<ToolCall, "_meta">): FilePreview[] {
  return (call._meta?.palyra as ToolCallMeta | undefined)?.files ?? [];
}

export function toToolItem(id: number, call: ToolCall, root: string): ToolItem {
  const files = previewsOf(call);
  const locations = files.length > 0 ? [] : (call.locations ?? []);
  return {
    id,
    kind: "tool",
    title: call.title,
    activity: ACTIVITIES.find((activity) => activity === call.kind) ?? "other",
    status: call.status ?? "pending",
    // A search's place is a folder, which there is no opening.
    links: call.kind === "search" ? [] : locations.map(({ path, line }) => linkTo(root, path, line ?? undefined)),
    // Only another tool's arguments are not in its title or its diff.
    output: call.kind === "other" ? outputOf(call.content ?? []) : "",
    changes: toChanges(files, root),
  };
}

export function toChanges(files: FilePreview[], root: string, marks?: Marks): FileChange[] {
  let room = SHOWN.linesOfCard;
  const cut = (lines: string[]): string[] => {
    const shown = lines.slice(0, Math.min(room, SHOWN.linesOfHunk)).map(cutLine);
    room -= shown.length;
    const rest = lines.length - shown.length;
    return rest > 0 ? [...shown, `\\ ${rest} more in the diff editor`] : shown;
  };
  const isKept = ({ id }: { id: string }): boolean => marks?.of(id) !== "rejected";
  return files.map((file) => {
    const lines = file.hunks.filter(isKept).flatMap((hunk) => hunk.lines);
    const moved = file.moved_from && `from ${linkTo(root, file.moved_from).label}`;
    return {
      ...linkTo(root, file.path, file.hunks[0]?.new_start),
      id: file.id,
      operation: file.operation,
      remark: [moved, file.remark].filter(Boolean).join(", ") || undefined,
      added: lines.filter((line) => line.startsWith("+")).length,
      removed: lines.filter((line) => line.startsWith("-")).length,
      kept: marks?.isKept(file) ?? true,
      hunks: file.hunks.map((hunk) => ({ id: hunk.id, lines: cut(hunk.lines), kept: isKept(hunk) })),
    };
  });
}

/** The last text of a call's content, out of the code block that the agent puts it in. */
export function outputOf(content: ToolCallContent[]): string {
  const last = content.at(-1);
  if (last?.type !== "content" || last.content.type !== "text") return "";
  return last.content.text.replace(/^(`{3,}).*\n([^]*)\n\1$/, "$2");
}

export function linkTo(root: string, path: string, line?: number): FileLink {
  const inRoot = relative(root, path);
  const isOutside = inRoot.split(sep)[0] === ".." || isAbsolute(inRoot);
  return { path, label: isOutside ? path : inRoot.replaceAll(sep, "/") || ".", line };
}

function cutLine(line: string): string {
  return line.length > SHOWN.lineLength ? `${startOf(line, SHOWN.lineLength)}…` : line;
}
