import type {
  PermissionOption,
  ToolCallContent,
  ToolCallLocation,
  ToolCallUpdate,
  ToolKind,
} from "@agentclientprotocol/sdk";
import { createPatch } from "diff";
import * as z from "zod";
import { fenced } from "../../../core/base/text.ts";

type Content =
  | { type: "markdown"; markdown: string }
  | { type: "diff"; path: string; oldText: string | null; newText: string };

interface Card {
  label: string;
  icon: string;
  content: Content | null;
  locations: ToolCallLocation[];
}

type Confirmation = { description: string } & (
  | { type: "edit" | "other" }
  | { type: "execute"; command: string; rootCommand: string }
);

const ICONS: Partial<Record<ToolKind, string>> = {
  read: "fileSearch",
  search: "regex",
  edit: "pencil",
  delete: "pencil",
  move: "folder",
  execute: "terminal",
  think: "lightBulb",
  fetch: "globe",
};

const CommandInput = z.object({ command: z.string().trim() });

export function toCard({ title, kind, content, locations }: ToolCallUpdate): Card {
  const icon = ICONS[kind ?? "other"] ?? "hammer";
  return { label: title ?? "", icon, content: toContent(content), locations: locations ?? [] };
}

/** A card holds one item. Several become one text, since the user must see all that they approve. */
export function toContent(items: ToolCallUpdate["content"]): Content | null {
  const [first, second] = items ?? [];
  if (!items || !first) return null;
  if (first.type === "diff" && !second) {
    return { type: "diff", path: first.path, oldText: first.oldText ?? null, newText: first.newText };
  }
  return { type: "markdown", markdown: items.map(toMarkdown).join("\n\n") };
}

/** The client words its own buttons, so the description says what its "always" would grant. */
export function toConfirmation({ kind, rawInput }: ToolCallUpdate, always?: PermissionOption): Confirmation {
  const description = `To always allow means: ${always?.name ?? "Allow once, as no rule can cover this"}.`;
  const command = CommandInput.safeParse(rawInput).data?.command;
  if (kind === "execute" && command) {
    return { type: "execute", command, rootCommand: command.replace(/\s.*/s, ""), description };
  }
  return { type: kind === "edit" || kind === "delete" ? "edit" : "other", description };
}

function toMarkdown(item: ToolCallContent): string {
  if (item.type === "diff") return fenced(createPatch(item.path, item.oldText ?? "", item.newText), "diff");
  return item.type === "content" && item.content.type === "text" ? item.content.text : "";
}
