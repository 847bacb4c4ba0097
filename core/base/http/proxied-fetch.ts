import { Readable } from "node:stream";
import { getProxyForUrl } from "proxy-from-env";
import { PalyraError } from "../errors.ts";
import { ProxyRefusal, routeTo, sendRequest } from "./request.ts";

export const MAX_REDIRECTS = 10;
export const REDIRECTS = new Set([301, 302, 303, 307, 308]);

const WITHOUT_BODY = new Set([204, 205, 304]);

/**
 * `fetch` by the same route as a model's requests. Node's own ignores the proxy variables, or with NODE_USE_ENV_PROXY
 * obeys them for loopback too, so it serves only where they do not apply.
 */
export async function proxiedFetch(address: string | URL, init: RequestInit = {}, redirects = 0): Promise<Response> {
  const url = new URL(address);
  if (!getProxyForUrl(url.href).trim()) return fetch(url, init);
  const response = await fetchByRoute(url, init);
  const location = response.headers.get("location");
  if (!location || !REDIRECTS.has(response.status) || (init.redirect ?? "follow") !== "follow") return response;

  const target = new URL(location, url);
  const isGet = (init.method ?? "GET") === "GET";
  const isSameOrigin = target.origin === url.origin;
  // Headers and bodies hold tokens, which are for the server that the user named.
  if (redirects >= MAX_REDIRECTS || !(isGet || (isSameOrigin && response.status >= 307))) return response;
  await response.body?.cancel();
  return proxiedFetch(target, isSameOrigin ? init : { signal: init.signal }, redirects + 1);
}

async function fetchByRoute(url: URL, init: RequestInit): Promise<Response> {
  const { proxy } = await routeTo(url);
  const request = new Request(url, init);
  const payload = Buffer.from(await request.arrayBuffer());
  const options = {
    method: request.method,
    headers: Object.fromEntries(request.headers),
    signal: init.signal ?? undefined,
  };
  const message = await sendRequest(url, options, payload).catch((error: Error) => {
    if (init.signal?.aborted) throw error;
    if (!proxy) throw new TypeError("fetch failed", { cause: error });
    const cause =
      error instanceof ProxyRefusal ? `answered with HTTP ${error.status}` : `gave no way to it (${error.message})`;
    const wayOut = `Check the proxy, or list ${url.hostname} in NO_PROXY.`;
    throw new PalyraError("connectivity", `The proxy at ${proxy} ${cause}. ${wayOut}`);
  });

  const { statusCode: status = 500, headersDistinct } = message;
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value): [string, string] => [name, value]),
  );
  if (!WITHOUT_BODY.has(status)) return new Response(Readable.toWeb(message) as ReadableStream, { status, headers });
  message.resume();
  return new Response(null, { status, headers });
}
