import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { pageOf } from "../../base/page.ts";
import { assertFolder } from "../../base/project.ts";
import { operation } from "../../platform/operation.ts";
import { storedMcpLogin, storeMcpLogin } from "../../platform/secrets/credentials.ts";
import type { Services } from "../../platform/services.ts";
import { ServerSpec } from "../../schema/settings/mcp.ts";
import { serverAddress } from "./address.ts";
import { withoutSecrets } from "./secrets.ts";
import { type ServerEntry, serversFor } from "./sources.ts";

/** Without the values of variables and headers, which are often keys. */
const Server = z.object({
  id: z.string(),
  source: z.enum(["user", "project", "client"]),
  transport: z.enum(["stdio", "http", "sse"]),
  /** The command with its arguments, or the address without its query. What looks like a secret is hidden. */
  target: z.string(),
});

const Named = z.object({ cwd: z.string(), id: z.string().trim() });

export const list = operation({
  name: "mcp.list",
  access: "local",
  input: z.object({ cwd: z.string() }),
  output: pageOf(Server).and(z.object({ notice: z.string().nullable() })),
  run(context, { cwd }) {
    assertFolder(cwd);
    const { entries, notice = null } = serversFor(context, cwd);
    return { items: entries.map(describe), next: null, notice };
  },
});

export const add = operation({
  name: "mcp.add",
  access: "local",
  input: z.object({
    id: z.string().regex(/^[a-z\d][\w-]{0,39}$/i, "a name is up to 40 letters, digits, - and _"),
    server: ServerSpec,
  }),
  output: Server,
  async run(context, { id, server: spec }) {
    refuseInAgentShell(context.env, "add an MCP server");
    if (spec.url && !spec.url.includes("${")) serverAddress(spec.url);
    const { editSettings } = await import("../../services/settings/edit-settings.ts");
    editSettings(context, (settings) => {
      if (Object.hasOwn(settings.mcp_servers ?? {}, id)) {
        throw new PalyraError("precondition", `There is an MCP server "${id}" already. Run palyra mcp remove ${id}.`);
      }
      // Through JSON, since TOML has no way to write a value that is undefined.
      (settings.mcp_servers ??= {})[id] = JSON.parse(JSON.stringify(spec)) as object;
    });
    return describe({ name: id, source: "user", spec });
  },
});

export const remove = operation({
  name: "mcp.remove",
  access: "local",
  input: z.object({ id: z.string().trim() }),
  output: z.object({ id: z.string() }),
  async run(context, { id }) {
    refuseInAgentShell(context.env, "remove an MCP server");
    const { editSettings } = await import("../../services/settings/edit-settings.ts");
    editSettings(context, (settings) => {
      const servers = settings.mcp_servers ?? {};
      if (!Object.hasOwn(servers, id)) {
        const where = `${context.paths.configFile} has no MCP server "${id}".`;
        throw new PalyraError("not_found", `${where} A project's own are removed by editing its file.`);
      }
      delete servers[id];
      if (Object.keys(servers).length === 0) delete settings.mcp_servers;
    });
    return { id };
  },
});

/** Starts the server, asks for its tools and ends it. */
export const test = operation({
  name: "mcp.test",
  access: "local",
  input: Named,
  output: Server.extend({ tools: z.array(z.object({ name: z.string(), description: z.string().nullable() })) }),
  async run(context, { cwd, id }) {
    const entry = findServer(context, cwd, id);
    const { Connection } = await import("./connection.ts");
    const connection = await Connection.open(context, entry, cwd).catch((error: unknown) => {
      const { kind, message } = toFailure(error);
      throw new PalyraError(kind, `The MCP server "${entry.name}" did not start. ${message}`);
    });
    await connection.close();
    const tools = connection.tools.map(({ name, description = null }) => ({ name, description }));
    return { ...describe(entry), tools };
  },
});

/** The caller listens at `redirect_uri`, shows the user `url`, and passes on what the browser comes back with. */
export const startLogin = operation({
  name: "mcp.login.start",
  access: "local",
  input: Named.extend({ redirect_uri: z.url() }),
  output: z.object({ url: z.string() }),
  async run(context, { redirect_uri, ...named }) {
    refuseInAgentShell(context.env, "log in to an MCP server");
    const { url, spec } = await findRemote(context, named);
    return { url: (await (await import("./oauth.ts")).startLogin(context, url, spec, redirect_uri)).href };
  },
});

export const finishLogin = operation({
  name: "mcp.login.finish",
  access: "local",
  input: Named.extend({ query: z.string() }),
  output: z.object({ id: z.string() }),
  async run(context, { query, ...named }) {
    const { url } = await findRemote(context, named);
    await (await import("./oauth.ts")).finishLogin(context, url, new URLSearchParams(query));
    return { id: named.id };
  },
});

export const logout = operation({
  name: "mcp.logout",
  access: "local",
  input: Named,
  output: z.object({ id: z.string() }),
  async run(context, named) {
    refuseInAgentShell(context.env, "log out of an MCP server");
    const { url } = await findRemote(context, named);
    if (!storedMcpLogin(context.paths.stateRoot, url.href)) {
      throw new PalyraError("not_found", `No login to ${named.id} is stored.`);
    }
    storeMcpLogin(context, url.href, undefined);
    return { id: named.id };
  },
});

function findServer(services: Services, cwd: string, id: string): ServerEntry {
  assertFolder(cwd);
  const { entries, notice = "See palyra mcp list." } = serversFor(services, cwd);
  const entry =
    entries.find(({ name }) => name === id) ?? entries.find(({ name }) => name.toLowerCase() === id.toLowerCase());
  if (entry) return entry;
  throw new PalyraError("not_found", `There is no MCP server "${id}". ${notice}`);
}

/** An address stands for a server that only an editor knows of. */
async function findRemote(services: Services, named: z.infer<typeof Named>): Promise<{ url: URL; spec: ServerSpec }> {
  const { cwd, id } = named;
  if (/^https?:/i.test(id)) return { url: serverAddress(id), spec: { url: id } };
  const { spec } = await (await import("./transport.ts")).resolveSpec(services, findServer(services, cwd, id));
  if (spec.url) return { url: serverAddress(spec.url), spec };
  throw new PalyraError("unsupported", `"${id}" is a program, which has no login. Give it its key in env.`);
}

function describe({ name: id, source, spec }: ServerEntry): z.infer<typeof Server> {
  const { command, args = [], url, transport = "http" } = withoutSecrets(spec);
  if (url) return { id, source, transport, target: url.replace(/\?.*/s, "") };
  return { id, source, transport: "stdio", target: [command, ...args].join(" ") };
}
