import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { parseIfJson } from "../../base/text.ts";
import type { ToolResult } from "../tools/tool.ts";

/** A server's answer as text. */
export function toToolResult(result: CallToolResult): ToolResult {
  const { content, structuredContent, isError } = result;
  const parts = content.map(textOf);
  if (structuredContent !== undefined && !isRepeatedIn(content, structuredContent)) {
    parts.push(JSON.stringify(structuredContent));
  }
  return { output: parts.join("\n") || "(no output)", failed: isError };
}

/** A server should repeat its structured result as text, but many give only a summary there. */
function isRepeatedIn(content: ContentBlock[], structured: unknown): boolean {
  const texts = content.flatMap((block) => (block.type === "text" ? block.text : []));
  if (texts.length === 0) return false;
  // Libraries wrap a plain value in an object with one field, and give each item of a list a block of its own.
  const fields = typeof structured === "object" && structured !== null ? Object.values(structured) : [];
  const forms: unknown[] = fields.length === 1 ? [structured, ...fields] : [structured];
  const readings = [texts, texts.map(parseIfJson)].flatMap((values) => [values, values[0]]);
  return forms.some((form) => readings.some((reading) => isDeepStrictEqual(form, reading)));
}

function textOf(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[Link to ${block.name}: ${block.uri}]`;
  if (block.type !== "resource") return leftOut(block.mimeType, block.data);
  const { resource } = block;
  return "text" in resource ? `[${resource.uri}]\n${resource.text}` : leftOut(resource.uri, resource.blob);
}

function leftOut(what: string, base64: string): string {
  return `[Left out, as it is not text: ${what}, ${Buffer.byteLength(base64, "base64")} bytes]`;
}
