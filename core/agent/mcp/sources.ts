import { toFailure } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { ServerSpec, ServerSpecs } from "../../schema/settings/mcp.ts";
import { combine, readProjectFile } from "../../services/settings/project.ts";
import { parseMcpFile } from "./project-file.ts";

export interface ServerEntry {
  name: string;
  source: "user" | "project" | "client";
  spec: ServerSpec;
}

export interface Sources {
  entries: ServerEntry[];
  /** Tells the user why the project's `.mcp.json`, or a part of it, does not count. */
  notice?: string;
}

/** The servers for a session in `cwd`. Of those with one name, the client's wins, then the project's. */
export function serversFor(services: Services, cwd: string, fromClient: ServerSpecs = {}): Sources {
  const user = services.settings();
  const project = readProjectFile(services, cwd);
  const entries = new Map<string, ServerEntry>();
  const add = (source: ServerEntry["source"], specs: ServerSpecs): void => {
    for (const [name, spec] of Object.entries(specs)) entries.set(name, { name, source, spec });
  };

  let notice: string | undefined;
  add("user", user.mcp_servers);
  if (project?.mcp && !project.trusted) {
    const wayOut = "In its folder, run palyra trust show, then palyra trust grant.";
    notice = `The MCP servers in ${project.mcp.file} are not started until you trust the project. ${wayOut}`;
  } else if (project?.trusted) {
    try {
      const parsed = project.mcp && parseMcpFile(project.mcp);
      add("project", parsed?.specs ?? {});
      notice = parsed?.notice;
    } catch (error) {
      notice = toFailure(error).message;
    }
    add("project", combine({ ...user, mcp_servers: {} }, project).settings.mcp_servers);
  }
  add("client", fromClient);
  return { entries: [...entries.values()], notice };
}
