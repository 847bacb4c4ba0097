import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  Client,
  OAuthError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { errorCode, PalyraError, toFailure } from "../../base/errors.ts";
import { startOf } from "../../base/text.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import type { Services } from "../../platform/services.ts";
import type { ServerSpec } from "../../schema/settings/mcp.ts";
import { serverAddress } from "./address.ts";
import { CLIENT_INFO, QUIET } from "./client-options.ts";
import { storedLogin } from "./oauth.ts";
import { maskSecrets, rememberCredentials, withoutSecrets } from "./secrets.ts";
import type { ServerEntry } from "./sources.ts";
import { ChildTransport } from "./stdio.ts";
import { createServerFolder, programTransport, remoteTransport, type Resolved, resolveSpec } from "./transport.ts";

const STARTUP_TIMEOUT_SECONDS = 30;
const CALL_TIMEOUT_SECONDS = 120;
const GOODBYE_MS = 500;
const MAX_CAUSE_LENGTH = 2000;

/** One conversation with a server, from its start to its end. */
export class Connection {
  tools: Tool[] = [];
  /** Why it is of no more use, once it is not. */
  lost: string | undefined;
  readonly #entry: ServerEntry;
  readonly #client: Client;
  #transport: Transport | undefined;
  /** With its variables filled in. */
  #spec: ServerSpec = {};

  private constructor(entry: ServerEntry) {
    this.#entry = entry;
    const onChanged = (_: Error | null, tools: Tool[] | null): void => void (this.tools = tools ?? this.tools);
    this.#client = new Client(CLIENT_INFO, { logger: QUIET, listChanged: { tools: { onChanged } } });
    this.#client.onclose = () => (this.lost ??= this.#ending() ?? "It closed the connection.");
  }

  /** Resolves once the tools are known. It throws a `PalyraError`, and leaves nothing running then. */
  static async open(services: Services, entry: ServerEntry, cwd: string, stop?: AbortSignal): Promise<Connection> {
    const connection = new Connection(entry);
    const seconds = entry.spec.startup_timeout_seconds ?? STARTUP_TIMEOUT_SECONDS;
    let timeout: AbortSignal | undefined;
    try {
      const resolved = await resolveSpec(services, entry, stop);
      rememberCredentials(resolved.spec);
      connection.#spec = resolved.spec;
      connection.#transport = await transportTo(services, resolved, createServerFolder(services, entry, cwd));
      timeout = timeoutSignal(Math.ceil(seconds * 1000));
      const signal = AbortSignal.any(stop ? [stop, timeout] : [timeout]);
      signal.throwIfAborted();
      // The library does not watch the signal while it opens an event stream.
      await Promise.race([connection.#greet(connection.#transport, signal, seconds), once(signal, "abort")]);
      signal.throwIfAborted();
      return connection;
    } catch (error) {
      const mute = `It did not answer within ${seconds} s. If it is only slow, raise its startup_timeout_seconds.`;
      const failure =
        timeout?.aborted || isTimeout(error) ? new PalyraError("connectivity", mute) : connection.#explain(error);
      await connection.close();
      throw failure;
    }
  }

  async call(name: string, input: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    const seconds = this.#entry.spec.timeout_seconds ?? CALL_TIMEOUT_SECONDS;
    try {
      return await this.#client.callTool({ name, arguments: input }, { signal, timeout: seconds * 1000 });
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ProtocolError) throw this.#explain(error);
      const slow = `It did not answer within ${seconds} s, which is its timeout_seconds.`;
      const cause = isTimeout(error) ? slow : this.#explain(error).message;
      if (!isTimeout(error)) this.lost ??= cause;
      const failed = `The call to the MCP server "${this.#entry.name}" failed, and may or may not have taken effect.`;
      throw new PalyraError("connectivity", `${failed} ${cause}`);
    }
  }

  async close(): Promise<void> {
    const transport = this.#transport;
    if (transport instanceof StreamableHTTPClientTransport) {
      await Promise.race([transport.terminateSession().catch(() => {}), sleep(GOODBYE_MS, undefined, { ref: false })]);
    }
    await transport?.close();
  }

  async #greet(transport: Transport, signal: AbortSignal, seconds: number): Promise<void> {
    const options = { signal, timeout: seconds * 1000 };
    await this.#client.connect(transport, options);
    if (!this.#client.getServerCapabilities()?.tools) return;
    this.tools = (await this.#client.listTools(undefined, options)).tools;
  }

  #ending(): string | undefined {
    const ending = this.#transport instanceof ChildTransport ? this.#transport.ending : undefined;
    return ending && maskSecrets(ending, this.#spec);
  }

  #explain(error: unknown): PalyraError {
    if (error instanceof PalyraError) return error;
    const status = error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;
    if (error instanceof UnauthorizedError || error instanceof OAuthError || status === 401) {
      const { name, source, spec } = this.#entry;
      // The command knows nothing of a client's servers but what it is told.
      const server = source === "client" ? withoutSecrets(spec).url : name;
      return new PalyraError("auth", `It wants a login. Run palyra mcp login ${server}, or check its headers.`);
    }
    const code = error instanceof Error ? errorCode(error.cause) : undefined;
    const cause =
      this.#ending() ??
      (status && `It answered with HTTP ${status}. Check its url and transport.`) ??
      (code && `It could not be reached (${code}). Check its url, and that it is running.`);
    return new PalyraError(
      "connectivity",
      cause || startOf(maskSecrets(toFailure(error).message, this.#spec), MAX_CAUSE_LENGTH),
    );
  }
}

async function transportTo(services: Services, { spec, env }: Resolved, cwd: string): Promise<Transport> {
  const { command, args = [] } = spec;
  if (command !== undefined) return programTransport({ command, args, cwd, env: { ...env, ...spec.env } });
  const url = serverAddress(spec.url ?? "");
  return remoteTransport(url, spec, storedLogin(services, url));
}

function isTimeout(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
}
