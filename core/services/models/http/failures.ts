import type { IncomingMessage } from "node:http";
import { errorCode } from "../../../base/errors.ts";
import type { HttpRoute } from "../../../base/http/request.ts";
import { startOf } from "../../../base/text.ts";
import { type FailureReason, ModelError } from "../model-error.ts";
import type { Endpoint } from "./endpoint.ts";
import { resetIn, retryAfterIn } from "./retry-after.ts";

const DETAIL_LENGTH = 500;
const PROXY_LOGIN = "Put USER:PASSWORD@ in the proxy's address.";

// Codes rather than the word "quota", which some servers also use for a limit per minute.
const QUOTA =
  /insufficient_quota|spend_limit_reached|billing_error|billing_hard_limit|credit balance|API usage limits|insufficient (balance|credits)/i;
const OVERFLOW =
  /context[ _](length|window|size|limit)|(prompt|input) is too long|maximum prompt length|input token count.*exceeds|request_too_large/i;

/** An error inside a stream has no status of its own, but most say what it would have been. */
const IMPLIED_STATUS: [RegExp, number][] = [
  [/authentication_error|invalid_api_key/, 401],
  [/permission_error/, 403],
  [/rate_limit/, 429],
  [/overloaded/, 529],
  [/invalid_request|invalid_prompt|BadRequest|_policy/, 400],
];

/** The error for what a server reported: in a `response` that is not a stream, or else inside a stream. */
export function apiFailure(target: Endpoint, body: unknown, response?: IncomingMessage): ModelError {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const headers = response?.headers ?? {};
  const sent = response?.statusCode;
  // A 200 that is neither a stream nor an error is some other service's answer.
  const reported = sent === undefined || (sent < 300 && field(body, "error"));
  const status = reported ? impliedStatus(body, text) : sent;
  const [reason, summary, advice] = diagnose(target, status, text);
  const final = reason === "transient" && headers["x-should-retry"] === "false";
  const detail = /^\s*</.test(text) ? undefined : quotable(messageIn(body) ?? text, target);
  const isLimit = status === 429 || reason === "quota";
  const retryAfter = retryAfterIn(headers) ?? (isLimit ? resetIn(headers, text) : undefined);
  const mayPass = isLimit || undefined;
  return new ModelError(final ? "unavailable" : reason, summary, { advice, detail, retryAfter, status, mayPass });
}

function diagnose(target: Endpoint, status: number | undefined, text: string): [FailureReason, string, string?] {
  const { provider, name, id, key } = target.choice;
  if (status === 402 || QUOTA.test(text)) {
    return ["quota", `The quota or credit at ${provider} is spent.`, "Add to it, or choose another model."];
  }
  if (status === 413 || (status !== 429 && OVERFLOW.test(text))) {
    const advice = "Start a new session, or use a model with a larger window.";
    return ["overflow", `The session no longer fits the context window of ${name}.`, advice];
  }
  if (status === undefined) return ["transient", `${provider} failed in the middle of its reply.`];
  // Gemini answers a wrong key with a 400.
  if (status === 401 || status === 403 || (status === 400 && /API key not valid|pass a valid API key/i.test(text))) {
    const advice = key ? `Check the key in ${key.source}.` : `If it needs a key, run: palyra auth login ${provider}`;
    return ["auth", `${provider} refused access (${status}).`, advice];
  }
  if (status === 407) {
    return ["unavailable", "The proxy asks for a login (407).", PROXY_LOGIN];
  }
  if (status === 429) return ["transient", `${provider} is limiting the rate of requests (429).`];
  if (status === 503 || status === 529) return ["transient", `${provider} is overloaded (${status}).`];
  if (status === 408 || status === 409 || status >= 500) return ["transient", `${provider} failed (${status}).`];
  if (id === undefined && (status === 404 || status < 400)) {
    return ["rejected", `${target.address} did not answer with a list of models (${status}).`, "Check the base URL."];
  }
  if (status === 404) {
    return [
      "rejected",
      `${provider} found no model "${id}" at ${target.address} (404).`,
      "Check the name and the base URL.",
    ];
  }
  if (status < 400) {
    return ["rejected", `${target.address} did not answer with an event stream (${status}).`, "Check the base URL."];
  }
  return ["rejected", `${provider} rejected the request (${status}).`];
}

function field(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}

function impliedStatus(body: unknown, text: string): number | undefined {
  const error = field(body, "error") ?? body;
  const codes = [field(error, "code"), field(error, "status")].map(Number);
  return codes.find((code) => code >= 400 && code < 600) ?? IMPLIED_STATUS.find(([sign]) => sign.test(text))?.[1];
}

function messageIn(body: unknown): string | undefined {
  if (typeof body === "string") return body;
  // OpenRouter keeps the words of the provider behind it in `metadata.raw`, and Gemini wraps its error in an array.
  const raw = field(field(body, "metadata"), "raw");
  const inner = field(body, "error") ?? raw ?? field(body, "message") ?? field(body, "detail") ?? field(body, "0");
  return inner === undefined ? undefined : messageIn(inner);
}

/** One short line without the key or a custom header, which some servers echo. A short value is no secret. */
function quotable(text: string, { key = "", choice }: Endpoint): string {
  const secrets = [key, ...Object.values(choice.headers).filter((value) => value.length >= 8)];
  const redacted = secrets.reduce(
    (rest, secret) => (secret.length > 3 ? rest.replaceAll(secret, "[key]") : rest),
    text,
  );
  const line = redacted.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > DETAIL_LENGTH ? `${startOf(line, DETAIL_LENGTH)}…` : line;
}

export function connectFailure(target: Endpoint, route: HttpRoute, error: Error): ModelError {
  const code = errorCode(error) ?? error.message;
  const summary = cannotReach(target, route, code);
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY|INVALID_CA/.test(code)) {
    const advice =
      "Its TLS certificate is not trusted. If a private authority signed it, name that authority's PEM file in NODE_EXTRA_CA_CERTS.";
    return new ModelError("unavailable", summary, { advice });
  }
  if (/EPROTO|ERR_SSL/.test(code)) {
    const advice = "The TLS handshake failed. If the server speaks plain HTTP, begin its base URL with http://.";
    return new ModelError("unavailable", summary, { advice });
  }
  return new ModelError("unresponsive", summary, { advice: connectAdvice(route) });
}

export function connectTimeout(target: Endpoint, route: HttpRoute, seconds: number): ModelError {
  const summary = cannotReach(target, route, `no connection in ${seconds} s`);
  return new ModelError("unavailable", summary, { advice: connectAdvice(route), mayPass: true });
}

export function proxyRefusal(target: Endpoint, route: HttpRoute, status: number): ModelError {
  const summary = cannotReach(target, route, `the proxy answered ${status}`);
  const advice = status === 407 ? PROXY_LOGIN : connectAdvice(route);
  return new ModelError(status >= 500 ? "unresponsive" : "unavailable", summary, { advice });
}

function cannotReach({ choice, url }: Endpoint, { proxy }: HttpRoute, cause: string): string {
  return `Cannot reach ${choice.provider} at ${url.origin}${proxy ? ` through the proxy ${proxy}` : ""} (${cause}).`;
}

function connectAdvice({ proxy }: HttpRoute): string {
  return proxy
    ? "Check the proxy, or list the host in NO_PROXY."
    : "Check the base URL and the network, and that the server is running.";
}

export function brokenConnection({ choice }: Endpoint, error: unknown): ModelError {
  return new ModelError("transient", `The connection to ${choice.provider} broke (${errorCode(error) ?? "closed"}).`);
}

export function silence({ choice: { provider } }: Endpoint, setting: string, seconds: number): ModelError {
  const advice = `If the model is only slow, raise providers.${provider}.${setting}.`;
  return new ModelError("unresponsive", `${provider} sent nothing for ${seconds} s.`, { advice });
}

export function onlyKeepAlives({ choice: { provider, keepAliveSeconds } }: Endpoint): ModelError {
  const advice = `If the model is only slow, raise providers.${provider}.keep_alive_timeout_seconds.`;
  return new ModelError("unresponsive", `${provider} sent only keep-alives for ${keepAliveSeconds} s.`, { advice });
}
