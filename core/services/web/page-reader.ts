import type { Download } from "./download.ts";

/** What a worker thread imports. The build gives this module, with its libraries, a file of its own. */
export const readerUrl: string = import.meta.url;

/** The whole life of that thread. */
export async function readPage({ url, contentType, bytes }: Download): Promise<string> {
  const { default: sniffEncoding } = await import("html-encoding-sniffer");
  const { MIMEType } = process.getBuiltinModule("node:util");
  const { subtype, params } = new MIMEType(contentType);
  const isHtml = subtype === "html" || subtype === "xhtml+xml";
  const hints = {
    transportLayerEncodingLabel: params.get("charset") ?? undefined,
    defaultEncoding: "UTF-8",
    xml: !isHtml,
  };
  const text = new TextDecoder(sniffEncoding(bytes, hints)).decode(bytes);
  return isHtml ? (await import("./html-to-markdown.ts")).toMarkdown(text, url) : text;
}
