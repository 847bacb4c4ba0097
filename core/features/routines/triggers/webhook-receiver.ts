import { createHmac, timingSafeEqual } from "node:crypto";
import * as z from "zod";
import { PalyraError, toFailure, validate } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";
import type { Services } from "../../../platform/services.ts";
import { hookNameOf, type TriggerEvent } from "../../../schema/trigger.ts";
import { whyQueueIsFull } from "../executions/queue.ts";
import type { Routine } from "../routine.ts";
import { liveRoutine } from "../routines.ts";
import { signingSecretOf } from "../secrets.ts";
import { alertEvent } from "./alerts.ts";
import { noteIgnoredWriter, offer } from "./fire.ts";

const WINDOW_MS = 60_000;
const FULL_QUEUE_RETRY_SECONDS = 60;

const Deployment = z.looseObject({ environment: z.string(), status: z.string(), service: z.string().optional() });
/** What a webhook destination sends. */
const OwnDelivery = z.object({ data: z.object({ id: z.string(), routine_id: z.string() }) });

export interface Delivery {
  routineId: string;
  /** What follows the routine's id in the address. */
  hook: string;
  headers: Headers;
  body: Buffer;
}

export type Receipt =
  | { status: "accepted" | "duplicate"; execution_id: string }
  /** No trigger's filters let it through. */
  | { status: "ignored"; reason?: string }
  | Limited;

interface Limited {
  status: "limited";
  retry_after_seconds: number;
  message: string;
}

/** Takes in the events that come over HTTP. Whatever it calls accepted is on the disk. */
export class WebhookReceiver {
  readonly #services: Services;
  readonly #windows = new Map<string, { end: number; taken: number }>();

  constructor(services: Services) {
    this.#services = services;
  }

  async receive({ routineId, hook, headers, body }: Delivery): Promise<Receipt> {
    const services = this.#services;
    const routine = liveRoutine(services.store, routineId);
    if (!routine?.triggers.some((trigger) => hookNameOf(trigger) === hook)) {
      throw new PalyraError("not_found", "No routine has this address. palyra routines show gives a routine's.");
    }
    const secret = signingSecretOf(services, routine.id);
    const identity = hook === "alert" ? verifyToken(secret, headers) : await verifySignature(secret, headers, body);

    const event = await eventOf(hook, headers, parse(body));
    // Counted only now, or a stranger could use up the sender's share. Nothing is awaited from here to the count.
    const limited = this.#limit(routine, hook);
    if (limited) return limited;
    const dedupe_key = `${hook} ${identity ?? sha256(event?.dedupe_key ?? "")}`;
    if (hook === "alert") forgetIfSkipped(services, routine.id, dedupe_key);
    const stored = event && offer(services, routine, { ...event, dedupe_key });
    if (!stored) return { status: "ignored", reason: event && noteIgnoredWriter(services, routine, event) };
    if (!stored.duplicate) this.#window(routine.id).taken++;
    return { status: stored.duplicate ? "duplicate" : "accepted", execution_id: stored.id };
  }

  #limit(routine: Routine, hook: string): Limited | undefined {
    const { store, clock } = this.#services;
    // GitHub never retries, so it is refused only by a routine that the user has disabled.
    if (hook === "github" && (routine.enabled || routine.paused_reason !== null)) return undefined;
    const { max_waiting, webhooks_per_minute } = limitsOf(this.#services);
    const full = whyQueueIsFull(store, routine, max_waiting);
    if (full) return { status: "limited", retry_after_seconds: FULL_QUEUE_RETRY_SECONDS, message: full };
    const { taken, end } = this.#window(routine.id);
    if (taken < webhooks_per_minute) return undefined;
    const message = `The routine takes ${webhooks_per_minute} a minute (routines.webhooks_per_minute).`;
    return { status: "limited", retry_after_seconds: Math.ceil((end - clock.now()) / 1000), message };
  }

  #window(routineId: string): { end: number; taken: number } {
    const now = this.#services.clock.now();
    const known = this.#windows.get(routineId);
    const window =
      known && now < known.end && known.end <= now + WINDOW_MS ? known : { end: now + WINDOW_MS, taken: 0 };
    this.#windows.set(routineId, window);
    return window;
  }
}

/** Broken settings are no fault of the sender's, who must hear that trying again is worth it. */
function limitsOf(services: Services): { max_waiting: number; webhooks_per_minute: number } {
  try {
    return services.settings().routines;
  } catch (error) {
    throw new PalyraError("internal", toFailure(error).message);
  }
}

/** An alert that a policy skipped was never looked into, so its next reminder is news. */
function forgetIfSkipped({ store }: Services, routineId: string, key: string): void {
  const sql = "UPDATE executions SET dedupe_key = NULL WHERE routine_id = ? AND dedupe_key = ? AND status = 'skipped'";
  store.run(sql, routineId, key);
}

async function eventOf(hook: string, headers: Headers, payload: unknown): Promise<TriggerEvent | undefined> {
  if (hook === "alert") return alertEvent(payload);
  if (hook === "github") {
    const name = headers["x-github-event"];
    if (!name) throw new PalyraError("invalid", "The header x-github-event must name the event.");
    return (await import("../github/events.ts")).githubEvent(name, payload);
  }
  if (hook === "deployment") {
    const { environment, status, service } = validate(Deployment, payload, "The deployment");
    const facets = { environments: [environment], statuses: [status], services: service ? [service] : [] };
    return { type: "deployment", reason: `Deployment to ${environment}: ${status}`, facets, payload };
  }
  const [, name] = hook.split("/");
  const origin = OwnDelivery.safeParse(payload).data?.data.id;
  return { type: "webhook", name, reason: name ? `The webhook ${name}` : "A webhook", payload, origin };
}

function parse(body: Buffer): unknown {
  const text = new TextDecoder().decode(body).trim();
  // Unless it is told otherwise, GitHub sends its JSON as the one field of a form.
  const json = text.startsWith("payload=") ? new URLSearchParams(text).get("payload") : text;
  try {
    return JSON.parse(json || "{}");
  } catch (error) {
    throw new PalyraError(
      "invalid",
      `The body is not JSON (${toFailure(error).message}). Send it as application/json.`,
    );
  }
}

/** Names are in lower case. */
export type Headers = Record<string, string | undefined>;

/** Returns what tells this delivery from any other. That is always something signed, so a replay cannot change it. */
async function verifySignature(secret: string, headers: Headers, body: Buffer): Promise<string> {
  const hub = headers["x-hub-signature-256"];
  if (hub !== undefined) {
    const expected = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
    if (isSame(hub.trim().toLowerCase(), expected)) return sha256(body);
    throw new PalyraError("auth", "The signature does not match the body and the routine's secret.");
  }
  if (headers["webhook-signature"] === undefined) {
    throw new PalyraError("auth", "The request is not signed. Send webhook-signature or x-hub-signature-256.");
  }
  const { Webhook } = await import("standardwebhooks");
  try {
    new Webhook(secret).verify(body, headers as Record<string, string>, { jsonParse: false });
  } catch (error) {
    throw new PalyraError("auth", `The signature is not valid: ${toFailure(error).message}.`);
  }
  return sha256(headers["webhook-id"] ?? "");
}

/** Monitoring systems cannot sign. They send the secret itself, as a bearer token or as a password. */
function verifyToken(secret: string, { authorization = "" }: Headers): void {
  const [, scheme = "", value = ""] = /^(\S+) +(\S+)/.exec(authorization) ?? [];
  const token =
    scheme.toLowerCase() === "basic"
      ? Buffer.from(value, "base64")
          .toString()
          .replace(/^[^:]*:/, "")
      : value;
  if (!isSame(token, secret))
    throw new PalyraError("auth", "Send the routine's secret as a bearer token, or as a password.");
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(expected)));
}
