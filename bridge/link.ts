import type { Link } from "../core/app/gateway.ts";

export function describeLink({ url }: Link): string {
  return `Runs go on in the gateway at ${url}, with its files, shell and MCP servers. It does not see unsaved changes.`;
}

export function describeIgnoredServers(names: string[]): string {
  const wayOut = 'If it lacks one that you need, add it with "palyra mcp add" on the gateway\'s machine.';
  return `The gateway does not start your editor's MCP servers: ${names.join(", ")}. ${wayOut}`;
}

export function describeConnection(isConnected: boolean): string {
  return isConnected ? "Connected to the gateway again." : "Lost the connection to the gateway. Trying to get it back.";
}
