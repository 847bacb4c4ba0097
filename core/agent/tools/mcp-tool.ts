import * as z from "zod";
import { PalyraError, validate } from "../../base/errors.ts";
import { asTitle } from "../../schema/action.ts";
import type { ToolSpec } from "../../schema/model.ts";
import { awaitServers, realName, type ServerTool, toolsOf } from "../mcp/catalogue.ts";
import { toToolResult } from "../mcp/result.ts";
import type { Server } from "../mcp/server.ts";
import { bounded } from "./command-output.ts";
import { AnyObject, type Tool, tool, type ToolContext, type ToolPlan } from "./tool.ts";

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
