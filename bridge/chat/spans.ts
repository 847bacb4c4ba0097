import MarkdownIt, { type Token } from "markdown-it";
import type { Block } from "../../core/schema/chat-platform.ts";

export type Style = "bold" | "italic" | "strike" | "code";

/** A stretch of literal text in one style, for the platforms that take styles apart from the text. */
export interface Span {
  text: string;
  styles: Style[];
  /** Always http or https. */
  url?: string;
}

const STYLES: Record<string, Style> = { strong: "bold", em: "italic", s: "strike" };
const HEADING = /^#{1,6} +/;
const BULLET = /^(\s*)[-*+] /;

const markdown = new MarkdownIt();

export function spansOf({ type, text }: Block): Span[] {
  const literal = [{ text, styles: [] }];
  if (type !== "prose") return literal;
  // Line by line, so that lists, quotes and tables keep the layout in which they were written.
  const lines = text.split("\n").map(spansOfLine);
  const spans = lines.flatMap((line, index) => (index === 0 ? line : [{ text: "\n", styles: [] }, ...line]));
  // Markup around nothing would leave a blank message, which no platform takes.
  return spans.some((span) => span.text.trim() !== "") ? joinAlike(spans) : literal;
}

/** With the address after the label, for where it cannot be a link. */
export function spelledOut({ text, url }: Span): string {
  return url && url !== text ? `${text} (${url})` : text;
}

function spansOfLine(line: string): Span[] {
  const source = line.replace(HEADING, "").replace(BULLET, "$1• ");
  const open: Style[] = HEADING.test(line) ? ["bold"] : [];
  const spans: Span[] = [];
  let url: string | undefined;
  for (const token of markdown.parseInline(source, {})[0]?.children ?? []) {
    const style = STYLES[token.tag];
    const styles = [...new Set(open)];
    if (style && token.nesting === 1) open.push(style);
    else if (style) open.pop();
    else if (token.tag === "a") url = webAddress(token, "href");
    else if (token.tag === "img") spans.push({ text: token.content || "image", styles, url: webAddress(token, "src") });
    else if (token.tag === "code") spans.push({ text: token.content, styles: ["code"], url });
    else spans.push({ text: token.content, styles, url });
  }
  return spans.filter(({ text }) => text !== "");
}

/** Other schemes act inside the app: a link to tg://user is a mention. */
function webAddress(token: Token, attribute: string): string | undefined {
  const address = String(token.attrGet(attribute));
  return /^https?:\/\//i.test(address) && URL.canParse(address) ? address : undefined;
}

function joinAlike(spans: Span[]): Span[] {
  const joined: Span[] = [];
  for (const span of spans) {
    const last = joined.at(-1);
    if (last && last.url === span.url && last.styles.join() === span.styles.join()) last.text += span.text;
    else joined.push({ ...span });
  }
  return joined;
}
