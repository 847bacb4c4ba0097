import { mkdirSync } from "node:fs";
import { join } from "node:path";
import {
  type OAuthClientProvider,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { PalyraError } from "../../base/errors.ts";
import { proxiedFetch } from "../../base/http/proxied-fetch.ts";
import { commandEnvironment } from "../../platform/environment.ts";
import { realLocation } from "../../base/paths.ts";
import type { Services } from "../../platform/services.ts";
import type { ServerSpec } from "../../schema/settings/mcp.ts";
import type { ServerEntry } from "./sources.ts";
import { ChildTransport, type Program } from "./stdio.ts";

export interface Resolved {
  spec: ServerSpec;
  /** The login environment, without model keys. */
  env: NodeJS.ProcessEnv;
}

/** Fills in `${NAME}` and `${NAME:-default}`. What a client sends is final already. */
export async function resolveSpec(
  services: Services,
  { source, spec }: ServerEntry,
  signal?: AbortSignal,
): Promise<Resolved> {
  const env = await commandEnvironment(services.env, services.settings(), signal);
  if (source === "client") return { spec, env };
  const fill = (_: string, name: string, fallback: string | undefined): string => {
    const value = env[name] || (fallback ?? env[name]);
    if (value !== undefined) return value;
    const wayOut = "Set it in your shell's profile. If it is a model's key, list it in shell.pass_env too.";
    throw new PalyraError("invalid", `It needs the variable ${name}. ${wayOut}`);
  };
  const expand = (_: string, value: unknown): unknown =>
    typeof value === "string" ? value.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, fill) : value;
  return { spec: JSON.parse(JSON.stringify(spec), expand) as ServerSpec, env };
}

/**
 * Where a server's program runs. The user's own start in every project, trusted or not, and `npx`, `python -m` and
 * their like prefer the code that they find in their folder.
 */
export function createServerFolder({ paths }: Services, entry: ServerEntry, cwd: string): string {
  const { name, source, spec } = entry;
  if (source !== "user" || spec.in_project || !spec.command)
    return entry.folder ? join(realLocation(cwd), entry.folder) : cwd;
  const folder = join(paths.stateRoot, "mcp", name.replace(/[^\w-]/g, "_"));
  mkdirSync(folder, { recursive: true });
  return folder;
}

export function remoteTransport(url: URL, spec: ServerSpec, authProvider?: OAuthClientProvider): Transport {
  const options = { authProvider, fetch: proxiedFetch, requestInit: { headers: spec.headers } };
  return spec.transport === "sse"
    ? new SSEClientTransport(url, options)
    : new StreamableHTTPClientTransport(url, options);
}

export async function programTransport(program: Program): Promise<Transport> {
  if (process.platform !== "win32") return new ChildTransport(program);
  // There `npx` and its like are .cmd files, which need cmd.exe and its quoting. The library's transport does both.
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  return new StdioClientTransport({ ...program, env: program.env as Record<string, string>, stderr: "ignore" });
}
