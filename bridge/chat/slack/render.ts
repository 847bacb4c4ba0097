import type * as slack from "@slack/web-api";
import type { Block, Button, Post } from "../../../core/schema/chat-platform.ts";
import { type Span, spansOf, spelledOut } from "../spans.ts";

const MAX_LENGTH = 4000;
/** Slack documents no limit for all of a message's blocks, but refuses them from about 13,000 characters. */
const MAX_JSON_LENGTH = 12_000;
const PREVIEW_LENGTH = 150;

export interface Rendered {
  blocks: slack.KnownBlock[];
  /** For notifications. */
  text: string;
  parse: "none";
  link_names: false;
}

export function fits(blocks: Block[]): boolean {
  return textOf(blocks).length <= MAX_LENGTH && JSON.stringify(richText(blocks)).length <= MAX_JSON_LENGTH;
}

/** Slack parses nothing in the `text` elements of rich text: a mention or a link would be an element of its own. */
export function render({ blocks, buttons = [] }: Post): Rendered {
  const actions: slack.ActionsBlock[] = buttons.length > 0 ? [{ type: "actions", elements: buttons.map(button) }] : [];
  return { blocks: [richText(blocks), ...actions], text: preview(blocks), parse: "none", link_names: false };
}

function richText(blocks: Block[]): slack.RichTextBlock {
  const elements = blocks.map((block, index): slack.RichTextSection | slack.RichTextPreformatted => {
    const texts = spansOf(block).map(textElement);
    if (block.type === "code") return { type: "rich_text_preformatted", elements: texts };
    // Sections follow each other without a gap.
    if (index + 1 < blocks.length && blocks[index + 1]?.type !== "code") texts.push({ type: "text", text: "\n\n" });
    return { type: "rich_text_section", elements: texts };
  });
  return { type: "rich_text", elements };
}

/** A link stays text, because `chat.update` has no switch against unfurling. */
function textElement(span: Span): slack.RichTextText {
  const style = Object.fromEntries(span.styles.map((name) => [name, true]));
  return { type: "text", text: spelledOut(span), ...(span.styles.length > 0 && { style }) };
}

function textOf(blocks: Block[]): string {
  return blocks.map((block) => spansOf(block).map(spelledOut).join("")).join("\n\n");
}

/** Slack does parse this text. */
function preview(blocks: Block[]): string {
  const start = textOf(blocks)
    .replaceAll(/https?:\/\/\S+/gi, "[link]")
    .trim()
    .slice(0, PREVIEW_LENGTH);
  return start.toWellFormed().replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function button({ label, value, style }: Button, index: number): slack.Button {
  const text = { type: "plain_text", text: label, emoji: false } as const;
  return { type: "button", action_id: `button-${index}`, text, value, style };
}
