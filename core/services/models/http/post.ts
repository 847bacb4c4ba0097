import type { ClientRequest, IncomingMessage } from "node:http";
import { errorCode } from "../../../base/errors.ts";
import { type HttpRoute, ProxyRefusal, routeTo } from "../../../base/http/request.ts";
import { Timeout } from "../../../base/timeout.ts";
import type { TokenSource } from "../auth/profiles.ts";
import type { Endpoint } from "./endpoint.ts";
import { brokenConnection, connectFailure, connectTimeout, proxyRefusal, silence } from "./failures.ts";

const CONNECT_SECONDS = 10;

/** How long a server has to end its response after the last event, if the connection is to be used again. */
const LINGER_MS = 1000;

export interface Posted {
  response: IncomingMessage;
  /** The response's body. Reading it fails on cancel, on silence and on a broken connection. */
  body: AsyncIterable<Buffer>;
  /** Closes the connection, and makes the reading of `body` fail with `reason`. */
  fail(reason: unknown): void;
  /** Must be called at the end. A `finished` exchange keeps its connection; any other is closed at once. */
  release(finished: boolean): void;
}

/**
 * Posts on `node:http`, which needs far less memory than the built-in `fetch` and sets no time limits of its own.
 * With no payload, the request is a GET.
 */
export function post(target: Endpoint, payload: Buffer | undefined, signal: AbortSignal): Promise<Posted> {
  const tokens = target.choice.key?.tokens;
  return tokens ? sendWithToken(target, tokens, payload, signal) : deliver(target, payload, signal);
}

async function deliver(target: Endpoint, payload: Buffer | undefined, signal: AbortSignal): Promise<Posted> {
  const route = await routeTo(target.url);
  for (;;) {
    signal.throwIfAborted();
    const posted = await send(target, route, payload, signal);
    if (posted !== "stale connection") return posted;
  }
}

function send(
  target: Endpoint,
  route: HttpRoute,
  payload: Buffer | undefined,
  signal: AbortSignal,
): Promise<Posted | "stale connection"> {
  const { firstByteSeconds, idleSeconds } = target.choice;
  return new Promise((resolve, reject) => {
    const request = route.request(target.url, { method: payload ? "POST" : "GET", headers: target.headers });
    let connected = false;
    let timer: Timeout | undefined;
    let stopped: unknown;

    const unwatch = (): void => {
      timer?.stop();
      signal.removeEventListener("abort", cancel);
    };
    const stop = (reason: unknown): void => {
      stopped ??= reason;
      unwatch();
      request.destroy();
      reject(reason);
    };
    const cancel = (): void => stop(signal.reason);
    const limit = (seconds: number, failure: () => Error): void => {
      timer?.stop();
      timer = new Timeout(seconds * 1000, () => stop(failure()));
    };

    async function* body(response: IncomingMessage): AsyncIterable<Buffer> {
      let flowing = false;
      try {
        for await (const chunk of response.iterator({ destroyOnReturn: false })) {
          if (flowing) timer?.restart();
          else limit(idleSeconds, () => silence(target, "idle_timeout_seconds", idleSeconds));
          flowing = true;
          yield chunk;
        }
      } catch (error) {
        throw stopped ?? brokenConnection(target, error);
      }
      // A body that only the closing of its connection delimits ends without an error.
      if (stopped !== undefined) throw stopped;
    }

    signal.addEventListener("abort", cancel);
    const connectSeconds = Math.min(CONNECT_SECONDS, firstByteSeconds);
    limit(connectSeconds, () => connectTimeout(target, route, connectSeconds));
    whenConnected(request, () => {
      connected = true;
      limit(firstByteSeconds, () => silence(target, "first_byte_timeout_seconds", firstByteSeconds));
    });

    request.on("error", (error) => {
      if (error instanceof ProxyRefusal) return stop(proxyRefusal(target, route, error.status));
      // The server closed a pooled connection just as it was taken, which says nothing about this request.
      if (request.reusedSocket && errorCode(error) === "ECONNRESET") resolve("stale connection");
      stop(connected ? brokenConnection(target, error) : connectFailure(target, route, error));
    });
    request.on("response", (response) => {
      const release = (finished: boolean): void => {
        unwatch();
        if (finished) drain(response);
        else request.destroy();
      };
      resolve({ response, body: body(response), fail: stop, release });
    });
    request.end(payload);
  });
}

function whenConnected(request: ClientRequest, then: () => void): void {
  request.once("socket", (socket) => {
    if (request.destroyed) return;
    if (request.reusedSocket) then();
    else if ("encrypted" in socket) socket.once("secureConnect", then);
    else if (socket.connecting) socket.once("connect", then);
    else then();
  });
}

function drain(response: IncomingMessage): void {
  if (response.destroyed) return;
  const timer = setTimeout(() => response.destroy(), LINGER_MS).unref();
  response.once("close", () => clearTimeout(timer)).resume();
}

/** Sends with the current token and, if the server turns that down, once more with a new one. */
async function sendWithToken(
  target: Endpoint,
  tokens: TokenSource,
  payload: Buffer | undefined,
  signal: AbortSignal,
): Promise<Posted> {
  const sendWith = (token: string): Promise<Posted> => {
    // So that a failure which quotes the token is stored without it.
    target.key = token;
    const mayBeKey = target.choice.kind === "anthropic" && !tokens.bearerOnly;
    const headers = { ...target.headers, authorization: `Bearer ${token}`, ...(mayBeKey && { "x-api-key": token }) };
    return deliver({ ...target, headers }, payload, signal);
  };
  const token = await tokens.get(signal);
  const posted = await sendWith(token);
  if (posted.response.statusCode !== 401) return posted;
  posted.release(false);
  return sendWith(await tokens.get(signal, token));
}
