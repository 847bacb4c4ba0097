import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import * as z from "zod";
import { PalyraError, validate } from "../../base/errors.ts";
import { parseIfJson } from "../../base/text.ts";
import { asTitle } from "../../schema/action.ts";
import type { ToolSpec } from "../../schema/model.ts";
import { awaitServers, realName, type ServerTool, toolsOf } from "../mcp/catalogue.ts";
import type { Server } from "../mcp/server.ts";
import { bounded } from "./command-output.ts";
import { AnyObject, type Tool, tool, type ToolContext, type ToolPlan, type ToolResult } from "./tool.ts";

const Arguments = z.record(z.string(), z.unknown());

/** Calls any server's tool by name. */
export function callByName(servers: Server[]): Tool {
  return tool({
    name: "call_tool",
    description: "Call a tool that find_tools gave.",
    input: z.object({
      name: z.string(),
      arguments: AnyObject.optional().describe("As the tool's parameters say"),
    }),
    plan: (input, context) => planCall(servers, input.name, input.arguments ?? {}, context),
  });
}

/** A tool that is in the session's tool list under its own name, whether or not its server is there now. */
export function listedTool(servers: Server[], spec: ToolSpec): Tool {
  return {
    name: spec.name,
    spec: () => spec,
    plan: async (input, context) =>
      planCall(servers, spec.name, validate(Arguments, input, `Invalid input for ${spec.name}`), context),
  };
}

async function planCall(
  servers: Server[],
  name: string,
  input: z.infer<typeof Arguments>,
  context: ToolContext,
): Promise<ToolPlan> {
  const { signal } = context;
  const found = await locate(servers, name, signal);
  const { server, tool: called } = found;
  return {
    title: asTitle(`${realName(found)} ${JSON.stringify(input)}`),
    action: { type: "mcp", server: server.entry.name, tool: called.name, arguments: input },
    mayWriteFiles: server.entry.spec.command !== undefined,
    async execute() {
      server.start();
      await awaitServers([server], signal);
      signal.throwIfAborted();
      const { output, failed } = toToolResult(await server.working().call(called.name, input, signal));
      return { output: await bounded(output, context), failed };
    },
  };
}

async function locate(servers: Server[], name: string, signal: AbortSignal): Promise<ServerTool> {
  const look = (): ServerTool | undefined => toolsOf(servers).find((one) => [one.name, realName(one)].includes(name));
  await awaitServers(servers, signal, () => look() !== undefined);
  const found = look();
  if (found) return found;
  const problems = servers.flatMap((server) => server.problem ?? []);
  throw new PalyraError("not_found", [`There is no MCP tool "${name}". Use find_tools.`, ...problems].join("\n"));
}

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
