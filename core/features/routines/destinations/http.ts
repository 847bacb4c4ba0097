import { unescape } from "node:querystring";
import { Webhook } from "standardwebhooks";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import { proxiedFetch } from "../../../base/http/proxied-fetch.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import type { Services } from "../../../platform/services.ts";
import { secretNamed, signingSecretOf } from "../secrets.ts";
import { addressSecretOf, type DestinationOf } from "./destination.ts";
import type { Message } from "./outbox.ts";
import { bodyOf, headlineOf } from "./wording.ts";

const TIMEOUT_SECONDS = 10;
/** Slack's limit for the text of a section. */
const SECTION_LENGTH = 3000;
const MAX_SECTIONS = 10;

/** As the Standard Webhooks specification has it. */
export function postWebhook(
  services: Services,
  id: string,
  to: DestinationOf<"webhook">,
  message: Message,
): Promise<void> {
  const now = new Date(services.clock.now());
  const timestamp = message.wait?.since ?? message.finished_at;
  const body = JSON.stringify({ type: `execution.${message.status}`, timestamp, data: message });
  return post(services, to, body, {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(signingSecretOf(services, message.routine_id)).sign(id, now, body),
  });
}

/** In plain text blocks, so that a summary can neither ping anybody nor hide a link. */
export function postToSlack(services: Services, to: DestinationOf<"slack">, message: Message): Promise<void> {
  const plain = (text: string): object => ({ type: "plain_text", text: text.toWellFormed(), emoji: false });
  const parts = withoutMentions(bodyOf(message)).match(new RegExp(`.{1,${SECTION_LENGTH}}`, "gs")) ?? [];
  const shown = parts.length > MAX_SECTIONS ? [...parts.slice(0, MAX_SECTIONS - 2), "[…]", ...parts.slice(-1)] : parts;
  const body = {
    text: headlineOf(message).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
    blocks: [
      { type: "header", text: plain(withoutMentions(`${message.routine_name}: ${message.status}`)) },
      ...shown.map((part) => ({ type: "section", text: plain(part) })),
    ],
    unfurl_links: false,
    unfurl_media: false,
  };
  return post(services, to, JSON.stringify(body));
}

/** Slack does not promise to leave `<!channel>` alone in plain text. A word joiner breaks it, and does not show. */
function withoutMentions(text: string): string {
  return text.replace(/<(?=[!@])/g, "<\u2060");
}

async function post(
  services: Services,
  to: DestinationOf<"webhook" | "slack">,
  body: string,
  signature?: Record<string, string>,
): Promise<void> {
  const secret = addressSecretOf(to);
  const url = URL.parse(secret ? secretNamed(services, secret) : (to.url ?? ""));
  if (!url || !/^https?:$/.test(url.protocol))
    throw new PalyraError("invalid", `The secret ${secret} is not an http or https address.`);
  // Some services put the key in the host's name.
  const name = secret ? `the address in ${secret}` : url.host;
  const login =
    (url.username || url.password) && Buffer.from(unescape(`${url.username}:${url.password}`)).toString("base64");
  const headers = {
    "content-type": "application/json",
    ...signature,
    ...(login && { authorization: `Basic ${login}` }),
  };
  url.username = url.password = "";

  const signal = timeoutSignal(TIMEOUT_SECONDS * 1000);
  const response = await proxiedFetch(url, { method: "POST", headers, body, redirect: "manual", signal }).catch(
    (error: unknown) => {
      const cause = signal.aborted
        ? `no answer in ${TIMEOUT_SECONDS} s`
        : toFailure((error as Error).cause ?? error).message;
      throw new PalyraError(
        "connectivity",
        `Cannot reach ${name}: ${secret ? cause.replaceAll(url.hostname, "[hidden]") : cause}.`,
      );
    },
  );
  await response.body?.cancel();
  if (!response.ok) throw new PalyraError("connectivity", `HTTP ${response.status} from ${name}.`);
}
