import type { IncomingMessage } from "node:http";
import { describeOperation, listOperations } from "../../core/app/describe.ts";
import type { Gateway } from "../../core/app/gateway.ts";
import { PalyraError } from "../../core/base/errors.ts";
import { readUpTo } from "../../core/base/read-up-to.ts";
import type { WebhookReceiver } from "../../core/features/routines/index.ts";
import { MAX_EVENT_BYTES } from "../../core/schema/trigger.ts";
import { STATUSES } from "./statuses.ts";

export interface HttpReply {
  code: number;
  body: string;
  headers?: Record<string, string>;
}

/** `POST /v1/hooks/ROUTINE/HOOK`. */
export async function answerHook(
  request: IncomingMessage,
  hooks: WebhookReceiver,
  routineId: string,
  hook: string,
): Promise<HttpReply> {
  if (request.method !== "POST") return json(405, { kind: "invalid", message: "Use POST." }, { allow: "POST" });
  const body = await readUpTo(request.iterator({ destroyOnReturn: false }), MAX_EVENT_BYTES);
  if (body.length > MAX_EVENT_BYTES) {
    request.resume();
    return json(413, { kind: "invalid", message: "The body is over the limit of 1 MiB." });
  }
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, value?.toString()]));
  return hooks.receive({ routineId, hook, headers, body }).then((receipt) => {
    if (receipt.status !== "limited") return json(receipt.status === "accepted" ? 202 : 200, receipt);
    // Alertmanager and Datadog retry only after a 5xx.
    return json(hook === "alert" ? 503 : 429, receipt, { "retry-after": String(receipt.retry_after_seconds) });
  }, toRefusal);
}

/** `GET /v1/public/automations/PART`: what a routine can be made of, which is the same for every user. */
export async function answerCatalogue(request: IncomingMessage, gateway: Gateway, part: string): Promise<HttpReply> {
  if (request.method !== "GET") return json(405, { kind: "invalid", message: "Use GET." }, { allow: "GET" });
  return partOfCatalogue(gateway, part).then((value) => json(200, value), toRefusal);
}

async function partOfCatalogue(gateway: Gateway, part: string): Promise<unknown> {
  if (part === "templates") return gateway.call("automations.templates", {});
  if (part === "operations") return { items: await listOperations(), next: null };
  if (part.startsWith("operations/")) return describeOperation(part.slice("operations/".length));
  const catalogue = await gateway.call("automations.catalog", {});
  if (part === "" || part === "catalog") return catalogue;
  if (part === "triggers" || part === "actions" || part === "destinations")
    return { items: catalogue[part], next: null };
  throw new PalyraError("not_found", "Here are catalog, triggers, actions, destinations, templates and operations.");
}

/** A fault of the gateway's own is for its log, and not for a stranger. */
function toRefusal(error: unknown): HttpReply {
  if (!(error instanceof PalyraError) || error.kind === "internal") throw error;
  return json(STATUSES[error.kind], { kind: error.kind, message: error.message });
}

function json(code: number, value: unknown, headers?: Record<string, string>): HttpReply {
  return { code, body: `${JSON.stringify(value)}\n`, headers: { "content-type": "application/json", ...headers } };
}
