import * as z from "zod";
import { bounded } from "./command-output.ts";
import { tool, type ToolContext, type ToolResult } from "./tool.ts";

export const webFetch = tool({
  name: "web_fetch",
  description: "Read a web page as Markdown.",
  canRunTogether: true,
  input: z.object({ url: z.string() }),
  async plan(input, context) {
    const url = (await import("../../base/http/address.ts")).webAddress(input.url);
    return { title: `Fetch ${url.href}`, action: { type: "fetch", url: url.href }, execute: () => read(url, context) };
  },
});

async function read(url: URL, context: ToolContext): Promise<ToolResult> {
  const { fetchPage } = await import("../../services/web/fetch-page.ts");
  const page = await fetchPage(url, context.clock, context.signal);
  if ("movedTo" in page) {
    // A call of its own takes the one path, so the new host is decided and audited like any other.
    return { output: `It redirects to ${page.movedTo.href}\nThat is decided separately: call web_fetch with it.` };
  }
  const text = await bounded(page.text, context);
  const failed = page.status >= 300;
  const lines = [
    failed && `The server answered with status ${page.status}.`,
    page.url !== url.href && `[Redirected to ${page.url}]`,
    text.trimEnd() || "(The page has no text. It may need JavaScript, which is not run.)",
  ];
  return { output: lines.filter(Boolean).join("\n"), failed };
}
