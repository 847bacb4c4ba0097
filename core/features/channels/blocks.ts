import { startOf } from "../../base/text.ts";
import type { Block } from "../../schema/chat-platform.ts";

/** About 30 messages on Discord. Nobody reads more in a chat. */
const MAX_LENGTH = 60_000;
const OPENING_FENCE = /^([ \t]*)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#.-]*)/;

/** A model's Markdown, as prose and code. A fence that is still open runs to the end, as it does while it streams. */
export function blocksOf(markdown: string): Block[] {
  const blocks: Block[] = [];
  let lines: string[] = [];
  let open: { indent: string; fence: string; language?: string } | undefined;
  const endBlock = (): void => {
    const text = lines.join("\n");
    if (text.trim()) blocks.push(open ? { type: "code", text, language: open.language } : prose(text));
    lines = [];
  };

  for (const line of startOf(markdown, MAX_LENGTH).split(/\r?\n/)) {
    const [, indent = "", fence, language] = OPENING_FENCE.exec(line) ?? [];
    const closes = open && fence?.startsWith(open.fence) && line.trim() === fence;
    if (closes || (fence && !open)) {
      endBlock();
      open = open || !fence ? undefined : { indent, fence, language: language || undefined };
    } else lines.push(open && line.startsWith(open.indent) ? line.slice(open.indent.length) : line);
  }
  endBlock();
  const rest: Block = { type: "plain", text: "The rest is too long for a chat. palyra sessions show has all of it." };
  return markdown.length > MAX_LENGTH ? [...blocks, rest] : blocks;
}

function prose(text: string): Block {
  return { type: "prose", text: text.trim() };
}
