import { SocketModeClient } from "@slack/socket-mode";
import {
  type Logger,
  LogLevel,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import { PalyraError } from "../../../core/base/errors.ts";
import type { Account, ChatListener, Person, Platform } from "../../../core/schema/chat-platform.ts";
import { type Call, type CallFailure, intercepted, unreachable, withRateLimitRetry } from "../call.ts";
import { boundedFetch } from "../fetch.ts";
import { stayConnected } from "../stay-connected.ts";
import { pastMessageOf, toButtonClick, toIncomingMessage } from "./incoming.ts";
import { fits, render } from "./render.ts";

const BAD_TOKEN = /^(invalid_auth|not_authed|account_inactive|token_revoked|token_expired|not_allowed_token_type)$/;
const TRANSIENT = /^(internal_error|fatal_error|service_unavailable|request_timeout|ratelimited|rate_limited)$/;

const HISTORY_LENGTH = 100;

const ignore = (): void => undefined;
const SILENT: Logger = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  setLevel: ignore,
  setName: ignore,
  getLevel: () => LogLevel.ERROR,
};

export function openSlack(account: Account, signal: AbortSignal): Platform {
  const clientOptions: WebClientOptions = {
    slackApiUrl: account.apiUrl,
    fetch: boundedFetch(signal),
    logger: SILENT,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
  };
  const web = new WebClient(account.token, clientOptions);
  const call = withRateLimitRetry(account, signal, (error) => explain(error, "bot token"));
  const callAsApp = withRateLimitRetry(account, signal, (error) => explain(error, "app token"));

  function appToken(): string {
    if (account.appToken) return account.appToken;
    throw new PalyraError("auth", "Slack needs an app token (xapp-…) as well as the bot token.");
  }

  async function botUser(): Promise<Person> {
    const { user_id, user } = await call(() => web.auth.test());
    const id = required(user_id, "the bot's id");
    return { id, name: user ?? id };
  }

  async function connect(chatListener: ChatListener): Promise<void> {
    const bot = await botUser();
    await holdSocket({
      appToken: appToken(),
      clientOptions,
      call: callAsApp,
      signal,
      connected: () => chatListener.connected(bot),
      receive: (payload) => receive(payload, bot, chatListener),
    });
  }

  function receive(payload: unknown, bot: Person, chatListener: ChatListener): void {
    const heard = toIncomingMessage(payload, bot);
    if (heard) chatListener.heard(heard);
    const pressed = toButtonClick(payload);
    const text = pressed && chatListener.pressed(pressed.press);
    if (!pressed || !text) return;
    const { press, place } = pressed;
    const target = { channel: place.conversation, thread_ts: place.thread, user: press.sender.id };
    // The press is stored, whether or not whoever clicked can be told.
    call(() => web.chat.postEphemeral({ ...target, ...render({ blocks: [{ type: "plain", text }] }) })).catch(ignore);
  }

  return {
    // `chat.update` takes 50 calls a minute.
    paceMs: () => 1200,
    fits,
    async identify() {
      const bot = await botUser();
      // With a wrong app token the bot could write and never hear. The address that this returns goes unused.
      const app = new WebClient(appToken(), clientOptions);
      await callAsApp(() => app.apps.connections.open());
      return bot;
    },
    listen: (chatListener) => stayConnected(chatListener, signal, () => connect(chatListener)),
    async history({ conversation: channel, thread }, since, bot) {
      const query = { channel, oldest: (since / 1000).toFixed(6), limit: HISTORY_LENGTH };
      const { messages = [] } = await call<{ messages?: { ts?: string }[] }>(() =>
        thread ? web.conversations.replies({ ...query, ts: thread }) : web.conversations.history(query),
      );
      // A thread's first message comes whatever its age.
      const past = messages.flatMap((message) => pastMessageOf(message, channel, bot) ?? []);
      return past.filter(({ writtenAt }) => writtenAt > since);
    },
    async directTo(userId) {
      const { channel } = await call(() => web.conversations.open({ users: userId }));
      return { conversation: required(channel?.id, "the conversation's id") };
    },
    async send({ conversation, thread }, post) {
      const message = { channel: conversation, thread_ts: thread, ...render(post) };
      const { ts } = await call(() => web.chat.postMessage({ ...message, unfurl_links: false, unfurl_media: false }));
      return required(ts, "the message's id");
    },
    async edit({ conversation }, messageId, post) {
      await call(() => web.chat.update({ channel: conversation, ts: messageId, ...render(post) }));
    },
  };
}

/** The library's types have every field of an answer as optional. */
function required(value: string | undefined, what: string): string {
  if (value === undefined) throw new PalyraError("denied", `Slack's answer lacks ${what}.`);
  return value;
}

/** `tokenName` says which of the app's two tokens the request carried. */
function explain(error: unknown, tokenName: string): CallFailure {
  if (error instanceof WebAPIRateLimitedError) return { waitMs: error.retryAfter * 1000 };
  if (error instanceof WebAPIRequestError) return unreachable("Slack", error.original);
  if (!(error instanceof WebAPIPlatformError)) return unreachable("Slack", error);

  const code = error.data.error;
  // The library passes on a body that is not JSON as the code.
  if (!/^\w+$/.test(code)) return intercepted("Slack");
  if (TRANSIENT.test(code)) return { kind: "connectivity", message: `Slack failed: ${code}` };
  if (BAD_TOKEN.test(code)) {
    return {
      kind: "auth",
      message: `Slack refused the ${tokenName} (${code}). Copy it again from the app's settings.`,
    };
  }
  if (code === "missing_scope" && "needed" in error.data) {
    const scope = String(error.data.needed);
    return { kind: "denied", message: `Slack's ${tokenName} lacks the scope ${scope}. Add it, and reinstall the app.` };
  }
  return { kind: code === "message_not_found" ? "not_found" : "denied", message: `Slack refused: ${code}` };
}

interface Envelope {
  body: unknown;
  ack(): Promise<void>;
}

export interface SocketOptions {
  appToken: string;
  clientOptions: WebClientOptions;
  call: Call;
  signal: AbortSignal;
  connected(): void;
  /** Its envelope is acknowledged once this has returned. */
  receive(payload: unknown): void;
}

/** Holds one Socket Mode connection, and throws why it ended. */
async function holdSocket(options: SocketOptions): Promise<void> {
  const { appToken, clientOptions, call, signal } = options;
  // The library's own reconnection ends in an unhandled rejection when the network is down.
  const client = new SocketModeClient({
    appToken,
    clientOptions,
    logger: clientOptions.logger,
    autoReconnectEnabled: false,
  });
  let stop = (): void => undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      const orFail = (step: () => void): void => {
        try {
          step();
        } catch (error) {
          reject(error);
        }
      };
      stop = resolve;
      signal.addEventListener("abort", stop);
      client.on("connected", () => orFail(() => options.connected()));
      client.on("disconnected", () => reject(new PalyraError("connectivity", "The connection to Slack closed.")));
      client.on("slack_event", (envelope: Envelope) =>
        orFail(() => {
          options.receive(envelope.body);
          envelope.ack().catch(reject);
        }),
      );
      call(() => client.start()).catch(reject);
    });
  } finally {
    signal.removeEventListener("abort", stop);
    client.removeAllListeners("slack_event");
    await client.disconnect();
  }
}
