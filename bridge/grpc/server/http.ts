import { createServer, type IncomingMessage, type RequestListener, type Server } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { toFailure } from "../../../core/base/errors.ts";
import { answerCatalogue, answerHook, type HttpReply } from "../../http/routines.ts";
import { OverLimit } from "../status.ts";
import type { Identity } from "./identity.ts";
import type { ServerParts } from "./service.ts";

const ANYBODY = { principal: "anybody", surface: "http", access: "viewer", remote: true } as const;

/** `/healthz`, for anybody, `/metrics`, for any token but a worker's, and the routines' addresses under `/v1/`. */
export function httpServer(parts: ServerParts, identity: Identity | undefined): Server {
  const listener: RequestListener = (request, response) => {
    void replyTo(request, parts)
      .catch((error: unknown) => toReply(error, parts))
      .then(({ code, body, headers }) => {
        response.writeHead(code, { "content-type": "text/plain; charset=utf-8", ...headers }).end(body);
      });
  };
  return identity ? createSecureServer(identity, listener) : createServer(listener);
}

async function replyTo(request: IncomingMessage, { host, logins, metrics }: ServerParts): Promise<HttpReply> {
  const [path = ""] = (request.url ?? "").replace(/\/(?=$|\?)/, "").split("?");
  const [, routineId, hook] = /^\/v1\/hooks\/([^/]+)\/(.+)/.exec(path) ?? [];
  if (routineId && hook) return answerHook(request, host.hooks, routineId, hook.toLowerCase());
  const [isCatalogue, part = ""] = /^\/v1\/public\/automations(?:\/(.+))?$/.exec(path) ?? [];
  if (isCatalogue) return answerCatalogue(request, host.gatewayFor(ANYBODY), part);
  if (path !== "/healthz" && path !== "/metrics")
    return { code: 404, body: "This port has /healthz, /metrics, /v1/hooks/ and /v1/public/automations/.\n" };
  if (request.method !== "GET" && request.method !== "HEAD") {
    return { code: 405, body: "Use GET.\n", headers: { allow: "GET, HEAD" } };
  }
  const { status, runs } = host.status();
  if (path === "/healthz")
    return status === "serving" ? { code: 200, body: "ok\n" } : { code: 503, body: "draining\n" };

  const caller = logins.admit(request.headers.authorization, request.socket.remoteAddress ?? "");
  if (caller.access === "worker") return { code: 403, body: "A worker's token reaches only its runs.\n" };
  metrics.runs.set(runs);
  return {
    code: 200,
    body: await metrics.registry.metrics(),
    headers: { "content-type": metrics.registry.contentType },
  };
}

function toReply(error: unknown, { log }: ServerParts): HttpReply {
  const { kind, message } = toFailure(error);
  if (error instanceof OverLimit) return { code: 429, body: `${message}\n` };
  if (kind === "auth") return { code: 401, body: `${message}\n`, headers: { "www-authenticate": "Bearer" } };
  log("error", "http.failed", { message });
  return { code: 500, body: "The gateway has a fault. Its log names it.\n" };
}
