import { proxiedFetch } from "../../core/base/http/proxied-fetch.ts";

export const TIMEOUT_SECONDS = 30;

export type Fetch = (address: string | URL, init?: RequestInit) => Promise<Response>;

/** A `fetch` for the libraries. It obeys proxies, and ends with `signal` or at a time limit that covers the body. */
export function boundedFetch(signal: AbortSignal): Fetch {
  return async (address, { method, headers, body } = {}) => {
    signal.throwIfAborted();
    const request = new AbortController();
    const stop = (): void => request.abort(signal.reason);
    const giveUp = (): void => request.abort(new Error(`no answer in ${TIMEOUT_SECONDS} seconds`));
    const timer = setTimeout(giveUp, TIMEOUT_SECONDS * 1000);
    signal.addEventListener("abort", stop);
    try {
      const response = await proxiedFetch(address, { method, headers, body, signal: request.signal });
      const bytes = await response.arrayBuffer();
      return new Response(bytes.byteLength > 0 ? bytes : null, response);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
    }
  };
}
