import { addAbortListener } from "node:events";
import type { ClientRequest, IncomingMessage, RequestOptions } from "node:http";
import { getProxyForUrl } from "proxy-from-env";
import { PalyraError } from "../errors.ts";
import { isThisMachine } from "../hosts.ts";

// From Node 22, an `import` would evaluate this module's WebSocket getter, which loads all of fetch: 9 MB.
const http = process.getBuiltinModule("node:http");

/** How requests reach a URL. */
export interface HttpRoute {
  request(url: URL, options: RequestOptions): ClientRequest;
  /** The proxy's host and port, without its password. */
  proxy?: string;
}

/** The error of a request whose tunnel the proxy would not open. */
export class ProxyRefusal extends PalyraError {
  readonly status: number;

  constructor(proxy: string, status: number) {
    super("connectivity", `the proxy ${new URL(proxy).host} refused it with status ${status}`);
    this.status = status;
  }
}

/** An unused connection is kept long enough to outlast a tool call or a short pause between prompts. */
const POOL = { keepAlive: true, timeout: 60_000 };

const routes = new Map<string, Promise<HttpRoute>>();

/** Resolves once the response's headers have come. */
export async function sendRequest(
  url: URL,
  options: RequestOptions,
  payload?: Buffer | string,
): Promise<IncomingMessage> {
  const route = await routeTo(url);
  const { signal } = options;
  let cancelling: Disposable | undefined;
  return new Promise<IncomingMessage>((resolve, reject) => {
    // While a proxy has yet to answer, the request has no socket to report its end.
    cancelling = signal && addAbortListener(signal, () => reject(signal.reason));
    route.request(url, options).on("response", resolve).on("error", reject).end(payload);
  }).finally(() => cancelling?.[Symbol.dispose]());
}

/** One pool of connections for each scheme and proxy, kept for the life of the process. */
export function routeTo(url: URL): Promise<HttpRoute> {
  const proxy = proxyFor(url);
  const name = `${url.protocol} ${proxy}`;
  const route = routes.get(name) ?? createRoute(url.protocol === "https:", proxy);
  routes.set(name, route);
  return route;
}

/** A proxy would take this machine's names to mean its own, and would see what was meant to stay here. */
export function proxyFor({ href, hostname }: URL): string {
  return isThisMachine(hostname) || /\.localhost\.?$/.test(hostname) ? "" : getProxyForUrl(href).trim();
}

async function createRoute(secure: boolean, proxy: string): Promise<HttpRoute> {
  if (proxy === "") {
    const { request, Agent } = secure ? process.getBuiltinModule("node:https") : http;
    const agent = new Agent(POOL);
    return { request: (url, options) => request(url, { ...options, agent }) };
  }
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) {
    const variable = secure ? "HTTPS_PROXY" : "HTTP_PROXY";
    throw new PalyraError(
      "unsupported",
      `The proxy in ${variable} or ALL_PROXY is not an http or https address. Set ${variable} to one, ` +
        "or list the model's host in NO_PROXY.",
    );
  }
  return { request: await (secure ? tunnelThrough(proxy) : forwardThrough(proxy)), proxy: new URL(proxy).host };
}

async function forwardThrough(proxy: string): Promise<HttpRoute["request"]> {
  const { HttpProxyAgent } = await import("http-proxy-agent");
  const agent = new HttpProxyAgent(proxy, POOL);
  return (url, options) => http.request(url, { ...options, agent });
}

async function tunnelThrough(proxy: string): Promise<HttpRoute["request"]> {
  const [https, tls, { HttpsProxyAgent }] = await Promise.all([
    import("node:https"),
    import("node:tls"),
    import("https-proxy-agent"),
  ]);
  const agent = new HttpsProxyAgent(proxy, POOL);
  return (url, options) => {
    const request = https.request(url, {
      ...options,
      agent,
      // Left to itself, the agent checks the certificate of an IP address against another name.
      checkServerIdentity: (_, certificate) =>
        tls.checkServerIdentity(url.hostname.replace(/^\[|\]$/g, ""), certificate),
    });
    // The agent would pass the proxy's answer off as the server's.
    return request.on("proxyConnect", ({ statusCode = 200 }: { statusCode?: number }) => {
      if (statusCode !== 200) request.destroy(new ProxyRefusal(proxy, statusCode));
    });
  };
}
