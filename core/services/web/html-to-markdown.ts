import { gfm } from "@joplin/turndown-plugin-gfm";
import Turndown from "turndown";
import { fenced } from "../../base/text.ts";

/** The part of the DOM that the rules use. */
interface Element {
  nodeName: string;
  textContent: string;
  outerHTML: string;
  getAttribute(name: string): string | null;
  closest(selector: string): Element | null;
  querySelector(selector: string): Element | null;
  querySelectorAll(selector: string): ArrayLike<Element>;
}

const NOT_CONTENT = ["script", "style", "template", "svg", "iframe", "nav"];
const BLOCKS = "ul, ol, pre, blockquote, hr, h1, h2, h3, h4, h5, h6";

/** For a model to read: links are absolute, so that it can follow them, and nothing is escaped. */
export function toMarkdown(html: string, pageUrl: string): string {
  const turndown = new Turndown({ headingStyle: "atx", bulletListMarker: "-" }).use(gfm);
  turndown.escape = (text) => text;
  const rule = (name: string, filter: Turndown.Filter, replacement: (text: string, node: Element) => string): void =>
    void turndown.addRule(name, { filter, replacement });
  const linked = (text: string, address: string | null): string => {
    const url = address && !address.startsWith("#") ? URL.parse(address, pageUrl) : null;
    return text && url && /^https?:$/.test(url.protocol) ? `[${text}](${url.href})` : text;
  };

  turndown.remove(NOT_CONTENT as Turndown.Filter);
  rule("title", "title", (text) => `\n\nTitle: ${text}\n\n`);
  rule("link", "a", (text, node) => linked(text.trim().replace(/\s+/g, " "), node.getAttribute("href")));
  rule("image", "img", (_, node) => node.getAttribute("alt")?.replace(/.+/s, "(image: $&)") ?? "");
  rule("code", "pre", (_, node) => `\n\n${codeBlock(node)}\n\n`);
  rule("layout", isLayout, (text) => `\n\n${text}\n\n`);
  return turndown.turndown(html);
}

/** Turndown's own rule misses a `pre` that has no `code` directly in it, as most highlighters write it. */
function codeBlock(pre: Element): string {
  for (const lineBreak of Array.from(pre.querySelectorAll("br"))) lineBreak.outerHTML = "\n";
  const classes = `${pre.getAttribute("class")} ${pre.querySelector("code")?.getAttribute("class")}`;
  return fenced(pre.textContent.trimEnd(), /\blang(?:uage)?-([\w+#-]+)/.exec(classes)?.[1]);
}

/** A Markdown table cannot hold blocks, and the plugin would leave such a one as HTML. */
function isLayout(node: Element): boolean {
  return /^(TABLE|TR|TD|TH|CAPTION)$/.test(node.nodeName) && Boolean(node.closest("table")?.querySelector(BLOCKS));
}
