import { relative } from "node:path";
import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { PalyraError, toFailure, validate } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import { ServerSpec, type ServerSpecs } from "../../schema/settings/mcp.ts";
import { combine, readProjectFiles } from "../../services/settings/project.ts";

export interface ServerEntry {
  name: string;
  source: "user" | "project" | "client";
  spec: ServerSpec;
  /** For a project's server, the way from the working folder up to the folder whose settings name it. */
  folder?: string;
}

export interface Sources {
  entries: ServerEntry[];
  /** Tells the user why the project's `.mcp.json`, or a part of it, does not count. */
  notice?: string;
}

/** The servers for a session in `cwd`. Of those with one name, the client's wins, then the project's. */
export function serversFor(services: Services, cwd: string, fromClient: ServerSpecs = {}): Sources {
  const user = services.settings();
  const entries = new Map<string, ServerEntry>();
  const add = (source: ServerEntry["source"], specs: ServerSpecs, folder?: string): void => {
    for (const [name, spec] of Object.entries(specs))
      entries.set(name, { name, source, spec, ...(folder && { folder }) });
  };

  const notices: (string | undefined)[] = [];
  add("user", user.mcp_servers);
  for (const project of readProjectFiles(services, cwd)) {
    const folder = relative(project.cwd, project.folder.here);
    if (project.mcp && !project.trusted) {
      const wayOut = "In its folder, run palyra trust show, then palyra trust grant.";
      notices.push(`The MCP servers in ${project.mcp.file} are not started until you trust the project. ${wayOut}`);
    } else if (project.trusted) {
      try {
        const parsed = project.mcp && parseMcpFile(project.mcp);
        add("project", parsed?.specs ?? {}, folder);
        notices.push(parsed?.notice);
      } catch (error) {
        notices.push(toFailure(error).message);
      }
      add("project", combine({ ...user, mcp_servers: {} }, project).settings.mcp_servers, folder);
    }
  }
  add("client", fromClient);
  return { entries: [...entries.values()], notice: notices.filter(Boolean).join(" ") || undefined };
}

/** Other agents read the same file, so keys that are theirs alone are passed over. */
const Entry = z
  .object({
    ...ServerSpec.shape,
    type: choice(["stdio", "http", "streamable-http", "sse"]).optional(),
    disabled: z.boolean().optional(),
  })
  .transform(({ type, disabled, args, env, headers, ...rest }) => {
    if (disabled) return undefined;
    return rest.url ? { ...rest, headers, ...(type === "sse" && { transport: type }) } : { ...rest, args, env };
  });

const McpFile = z.object({ mcpServers: z.record(z.string(), z.unknown()) });

interface ProjectServers {
  specs: ServerSpecs;
  /** The names of the entries that Palyra cannot use. They must not cost the user the others. */
  skipped: string[];
  /** Says why, if there are any. */
  notice?: string;
}

/** The servers that a project's `.mcp.json` names. */
export function parseMcpFile({ file, text }: { file: string; text: string }): ProjectServers {
  const specs: [name: string, spec: ServerSpec][] = [];
  const causes = new Map<string, string>();
  for (const [name, entry] of Object.entries(validate(McpFile, parseJson(text, file), file).mcpServers)) {
    try {
      const spec = validate(Entry, entry, `"${name}"`);
      if (spec) specs.push([name, validate(ServerSpec, spec, `"${name}"`)]);
    } catch (error) {
      causes.set(name, toFailure(error).message);
    }
  }
  const notice = causes.size > 0 ? `Skipped in ${file}: ${[...causes.values()].join(". ")}.` : undefined;
  return { specs: Object.fromEntries(specs), skipped: [...causes.keys()], notice };
}

function parseJson(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message would quote the file, which may hold a key.
    throw new PalyraError("invalid", `${file} is not valid JSON. Look for a comment or a stray comma.`);
  }
}
