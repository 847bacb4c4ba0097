import { randomBytes } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { PrepareRequestFunctionOpts, PrepareRequestFunctionResult, Server as Forwarder } from "proxy-chain";
import { destinationOf, guardedLookup, nameOf } from "../../base/http/address.ts";
import { proxyFor } from "../../base/http/request.ts";
import type { ConnectionGate } from "./connections.ts";
import type { AfterCommand, Launch } from "./launch.ts";

// From Node 22, an `import` of this module would load all of fetch.
const http = process.getBuiltinModule("node:http");

const USER = "palyra";
/** The sandbox's own loopback. */
const DIRECT = "localhost,.localhost,127.0.0.1,0.0.0.0,::1";
/** The user's own would lead nowhere inside, and may hold a password. */
const PROXY_VARIABLE =
  /^(?:(?:npm_config|yarn|pip|cargo|bundle|global_agent)_)?(?:(?:https?|all|ftp|grpc|no)[_-]?)?proxy$/i;
const STANDARD_VARIABLES = ["http_proxy", "https_proxy", "all_proxy"].flatMap((name) => [name, name.toUpperCase()]);
/** These take the place of a proxy that a tool's own settings file names. Newer versions of Yarn read no others. */
const TOOL_VARIABLES = [
  "npm_config_proxy",
  "npm_config_https_proxy",
  "YARN_HTTP_PROXY",
  "YARN_HTTPS_PROXY",
  "CARGO_HTTP_PROXY",
];

interface Client {
  gate: ConnectionGate;
  sockets: Set<Socket>;
  /** Why hosts that were allowed could not be reached. Most programs print only that the proxy hung up. */
  failures: Map<string, string>;
}

/** The only way from the sandbox to other hosts. Each command has a password of its own, which tells them apart. */
export class SandboxProxy {
  // A request may wait for the user.
  readonly server = http.createServer({ requestTimeout: 0 });
  readonly #clients = new Map<string, Client>();
  readonly #agent = new http.Agent({ keepAlive: true });
  #forwarder: Promise<Forwarder> | undefined;

  constructor() {
    this.server.on("request", (request, response) => {
      this.#forward(request, (forwarder) => forwarder.onRequest(request, response));
    });
    this.server.on("connect", (request, socket: Socket, head) => {
      socket.on("error", () => socket.destroy());
      this.#forward(request, (forwarder) => forwarder.onConnect(request, socket, head));
    });
  }

  prepare({ env }: Pick<Launch, "env">, port: number, gate: ConnectionGate): AfterCommand {
    const password = randomBytes(16).toString("hex");
    const client: Client = { gate, sockets: new Set(), failures: new Map() };
    this.#clients.set(password, client);
    setProxyVariables(env, `127.0.0.1:${port}`, password);
    return async () => {
      this.#clients.delete(password);
      for (const socket of client.sockets) socket.destroy();
      return [...client.failures].slice(0, 3).map(([host, cause]) => `${host} could not be reached: ${cause}.`);
    };
  }

  close(): void {
    this.server.close().closeAllConnections();
    this.#agent.destroy();
  }

  /** The library is loaded at the first connection, since most commands make none. */
  #forward(request: IncomingMessage, handle: (forwarder: Forwarder) => Promise<void>): void {
    this.#forwarder ??= import("proxy-chain").then(
      ({ Server }) => new Server({ authRealm: "Palyra", prepareRequestFunction: (options) => this.#route(options) }),
    );
    this.#forwarder.then(handle).catch(() => request.socket.destroy());
  }

  async #route(options: PrepareRequestFunctionOpts): Promise<PrepareRequestFunctionResult> {
    const { request, password, hostname, port, isHttp } = options;
    const client = this.#clients.get(password);
    if (!client) throw refusal(407, "Use the whole address in $HTTPS_PROXY, with its password.");
    const { socket } = request;
    if (!client.sockets.has(socket)) client.sockets.add(socket.once("close", () => client.sockets.delete(socket)));

    const destination = destinationOf(hostname, port);
    if (!destination) throw refusal(400, "That is not the name of a host.");
    const host = nameOf(destination);
    const isAdmitted = await client.gate.admits(destination);
    if (!isAdmitted || socket.destroyed) throw refusal(403, `The sandbox may not connect to ${host}.`);

    // The connection goes to the very spelling that was allowed.
    const authority = `${destination.hostname}:${destination.port}`;
    request.url = isHttp ? request.url?.replace(/^http:\/\/[^/?#]*/i, `http://${authority}`) : authority;
    const url = new URL(isHttp ? (request.url ?? "") : `${port === 80 ? "http" : "https"}://${authority}`);
    if (url.hostname !== destination.hostname) throw refusal(400, "That is not the name of a host.");
    const upstreamProxyUrl = proxyFor(url);
    if (upstreamProxyUrl) return { upstreamProxyUrl };
    const lookup: ReturnType<typeof guardedLookup> = (name, lookupOptions, done) => {
      guardedLookup()(name, lookupOptions, (error, ...found) => {
        if (error) client.failures.set(host, error.message);
        done(error, ...found);
      });
    };
    return { httpAgent: this.#agent, dnsLookup: lookup as PrepareRequestFunctionResult["dnsLookup"] };
  }
}

/** The library knows its `RequestError` by the name of the class, which the bundle does not keep. */
function refusal(statusCode: number, message: string): Error {
  return Object.assign(new Error(`${message}\n`), { name: "RequestError", statusCode });
}

function setProxyVariables(env: NodeJS.ProcessEnv, address: string, password: string): void {
  const url = `http://${USER}:${password}@${address}`;
  for (const name of Object.keys(env)) if (PROXY_VARIABLE.test(name)) delete env[name];
  for (const name of [...STANDARD_VARIABLES, ...TOOL_VARIABLES]) env[name] = url;
  env.no_proxy = env.NO_PROXY = env.npm_config_noproxy = DIRECT;
  env.NODE_USE_ENV_PROXY = "1";

  let count = Number(env.GIT_CONFIG_COUNT) || 0;
  for (let index = 0; index < count; index++) {
    if (/^http\.(.+\.)?proxy$/i.test(env[`GIT_CONFIG_KEY_${index}`] ?? "")) env[`GIT_CONFIG_VALUE_${index}`] = url;
  }
  // Git prefers its settings to the variables, and would have a credential helper save the password.
  const settings = { "http.proxy": url, "http.proxyAuthMethod": "basic", [`credential.http://${address}.helper`]: "" };
  for (const [key, value] of Object.entries(settings)) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  env.GIT_CONFIG_COUNT = String(count);
}
