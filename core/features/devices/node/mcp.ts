import { Server } from "../../../agent/mcp/server.ts";
import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { Offer } from "./offer.ts";

/** From the owner's own settings. A project's servers are not lent. */
export function namedServers(services: Services, names: string[], cwd: string): Server[] {
  const specs = new Map(names.length > 0 ? Object.entries(services.settings().mcp_servers) : []);
  return [...new Set(names)].map((name) => {
    const spec = specs.get(name);
    if (spec) return new Server(services, { name, source: "user", spec }, cwd);
    const message = `There is no MCP server "${name}" in ${services.paths.configFile}.`;
    throw new PalyraError("not_found", `${message} Add it with palyra mcp add.`);
  });
}

/** Starts it, also after it has stopped, and throws if it does not work. */
export async function started(server: Server): Promise<ReturnType<Server["working"]>> {
  server.start();
  await server.starting;
  return server.working();
}

export function mcpOffers(server: Server): Offer[] {
  return server.tools.map((tool) => ({
    name: `mcp.${server.entry.name}.${tool.name}`.replace(/[^\w.-]/g, "_"),
    description: tool.description ?? "",
    input_schema: tool.inputSchema,
    async run(input, signal) {
      const { content, structuredContent, isError } = await (await started(server)).call(tool.name, input, signal);
      return { is_error: isError ?? false, content, structured_content: structuredContent };
    },
  }));
}
