import type { InlineKeyboardMarkup, MessageEntity } from "grammy/types";
import type { Block, Button } from "../../../core/schema/chat-platform.ts";
import { type Span, spansOf, spelledOut } from "../spans.ts";

const MAX_LENGTH = 4096;
/** Telegram drops the entities past this many, and one of them may be what keeps a name from pinging. */
const MAX_ENTITIES = 100;
const ENTITY_TYPES = { bold: "bold", italic: "italic", strike: "strikethrough", code: "code" } as const;
/** Telegram finds these in any text but code, and has no switch to stop it. A last `@` may begin one in the next span. */
const MENTION = /((?<![a-z\d])@(?:\w+|$)|tg:\/\/\S+)/i;

export interface Rendered {
  text: string;
  entities: MessageEntity[];
}

export function fits(blocks: Block[]): boolean {
  const { text, entities } = render(blocks);
  return text.length <= MAX_LENGTH && entities.length <= MAX_ENTITIES;
}

/** Entities lie beside the text, so nothing in it needs escaping. They count UTF-16 units, as strings do. */
export function render(blocks: Block[]): Rendered {
  const message: Rendered = { text: "", entities: [] };
  for (const block of blocks) {
    if (message.text !== "") message.text += "\n\n";
    if (block.type === "code") appendCode(message, block.text, block.language);
    else for (const span of spansOf(block).map(withoutLocalLink).flatMap(withMentionsAsCode)) appendSpan(message, span);
  }
  return message;
}

export function keyboard(buttons: Button[] = []): InlineKeyboardMarkup {
  // A row each, since a phone cuts short the labels that share one.
  const rows = buttons.map(({ label, value, style }) => [{ text: label, callback_data: value, style }]);
  return { inline_keyboard: rows };
}

function appendCode(message: Rendered, text: string, language: string | undefined): void {
  message.entities.push({ type: "pre", offset: message.text.length, length: text.length, language });
  message.text += text;
}

function appendSpan(message: Rendered, { text, styles, url }: Span): void {
  const range = { offset: message.text.length, length: text.length };
  for (const style of styles) message.entities.push({ type: ENTITY_TYPES[style], ...range });
  // Code can lie within no other entity.
  if (url && !styles.includes("code")) message.entities.push({ type: "text_link", url, ...range });
  message.text += text;
}

/** Telegram refuses a whole message for one link to a host with no dot, such as localhost. */
function withoutLocalLink(span: Span): Span {
  return span.url && !new URL(span.url).hostname.includes(".") ? { text: spelledOut(span), styles: span.styles } : span;
}

function withMentionsAsCode(span: Span): Span[] {
  if (span.styles.includes("code")) return [span];
  const pieces = span.text.split(MENTION);
  const spans = pieces.map((text, index): Span => (index % 2 === 1 ? { text, styles: ["code"] } : { ...span, text }));
  return spans.filter(({ text }) => text !== "");
}
