import * as z from "zod";
import { awaitServers, searchTools, type ServerTool, specOf, toolsOf } from "../mcp/catalogue.ts";
import type { Server } from "../mcp/server.ts";
import { bounded } from "./command-output.ts";
import { type Tool, tool } from "./tool.ts";

const MAX_DESCRIBED = 5;
const MAX_NAMED = 200;
const WAIT_MS = 15_000;

export function findTools(servers: Server[]): Tool {
  const names = servers.map((server) => server.entry.name).join(", ") || "none yet";
  return tool({
    name: "find_tools",
    description: `Search the tools of the user's MCP servers (${names}), which may not be listed here. Gives each match with its parameters, for call_tool.`,
    input: z.object({
      query: z.string().max(500).default("").describe("A few words, or a tool's name. Empty for all the names"),
    }),
    plan: ({ query }, context) => ({
      title: query ? `Find tools: ${query}` : "Find tools",
      action: { type: "lookup" },
      async execute() {
        const { signal } = context;
        // A server that is still starting is waited for if it is named, or if the others have nothing.
        const named = servers.filter((server) => query.toLowerCase().includes(server.entry.name.toLowerCase()));
        const isEnough = (): boolean =>
          named.every((one) => one.starting === undefined) && searchTools(servers, query).length > 0;
        await awaitServers(servers, AbortSignal.any([signal, AbortSignal.timeout(WAIT_MS)]), isEnough);
        signal.throwIfAborted();
        const problems = servers.flatMap((server) => server.problem ?? []);
        return { output: await bounded([...describe(servers, query), ...problems].join("\n"), context) };
      },
    }),
  });
}

function describe(servers: Server[], query: string): string[] {
  const all = toolsOf(servers);
  if (all.length === 0) return ["No MCP server offers a tool."];
  if (!query.trim()) return [`The tools: ${nameList(all)}`];
  const matches = searchTools(servers, query);
  if (matches.length === 0) return [`Nothing matches. The tools: ${nameList(all)}`];
  const described = matches.slice(0, MAX_DESCRIBED).map((found) => JSON.stringify(specOf(found)));
  const rest = matches.slice(MAX_DESCRIBED);
  return rest.length > 0 ? [...described, `Search by name for the other matches: ${nameList(rest)}`] : described;
}

function nameList(tools: ServerTool[]): string {
  const names = tools.slice(0, MAX_NAMED).map((found) => found.name);
  return names.join(", ") + (tools.length > names.length ? ` and ${tools.length - names.length} more` : "");
}
