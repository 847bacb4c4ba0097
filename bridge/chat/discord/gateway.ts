import { once } from "node:events";
import {
  type APIGatewayBotInfo,
  GatewayDispatchEvents,
  type GatewayDispatchPayload,
  GatewayIntentBits,
} from "@discordjs/core/http-only";
import {
  CloseCodes,
  DefaultWebSocketManagerOptions,
  type IContextFetchingStrategy,
  type SessionInfo,
  WebSocketShard,
  type WebSocketShardDestroyOptions,
  WebSocketShardDestroyRecovery,
  WebSocketShardEvents,
} from "@discordjs/ws";
import * as z from "zod";
import type { ChatListener, Person } from "../../../core/schema/chat-platform.ts";
import { explainClose } from "./explain.ts";

const Bookmark = z.object({ botId: z.string(), sessionId: z.string(), resumeURL: z.url(), sequence: z.number() });

const { Guilds, GuildMessages, DirectMessages, MessageContent } = GatewayIntentBits;
const INTENTS = Guilds | GuildMessages | DirectMessages | MessageContent;

export interface GatewayOptions {
  token: string;
  gatewayInformation: APIGatewayBotInfo;
  bot: Person;
  chatListener: ChatListener;
  signal: AbortSignal;
  /** The bookmark moves past an event once this has resolved. */
  receive(event: GatewayDispatchPayload): Promise<void>;
}

/** Holds one connection to Discord's gateway, resuming the bookmarked session if it can, and throws why it ended. */
export async function holdGateway(options: GatewayOptions): Promise<void> {
  const { token, gatewayInformation, bot, chatListener, signal } = options;
  signal.throwIfAborted();
  let session: SessionInfo | null = readBookmark(chatListener.bookmark, bot);
  const context: IContextFetchingStrategy = {
    options: { ...DefaultWebSocketManagerOptions, token, gatewayInformation, intents: INTENTS, shardCount: 1 },
    retrieveSessionInfo: () => session,
    updateSessionInfo: (_, latest) => void (session = latest ?? session),
    waitForIdentify: async () => undefined,
  };

  const ended = new AbortController();
  let isSessionLost = false;
  const shard = new SingleUseShard(context, ({ code, recover }) => {
    isSessionLost = recover === WebSocketShardDestroyRecovery.Reconnect;
    ended.abort(explainClose(code, recover === undefined));
  });

  async function handle(event: GatewayDispatchPayload): Promise<void> {
    const isGreeting = event.t === GatewayDispatchEvents.Ready || event.t === GatewayDispatchEvents.Resumed;
    if (isGreeting) chatListener.connected(bot);
    else await options.receive(event);
    if (session && event.s) chatListener.bookmark = writeBookmark({ ...session, sequence: event.s }, bot);
  }

  // One at a time and none after a failure, so that the bookmark never passes an event that was not stored.
  let handled = Promise.resolve();
  shard.on(WebSocketShardEvents.Dispatch, (event) => {
    if (ended.signal.aborted) return;
    handled = handled.then(() => handle(event));
    handled.catch((error: unknown) => ended.abort(error));
  });

  const stop = (): void => ended.abort();
  signal.addEventListener("abort", stop);
  shard.connect().catch((error: unknown) => ended.abort(error));
  await once(ended.signal, "abort");
  signal.removeEventListener("abort", stop);
  shard.close();
  await handled;
  if (isSessionLost) chatListener.bookmark = undefined;
  throw ended.signal.reason;
}

function writeBookmark({ sessionId, resumeURL, sequence }: SessionInfo, bot: Person): string {
  return JSON.stringify({ botId: bot.id, sessionId, resumeURL, sequence });
}

/** The session to resume, if the bookmark holds one of this bot's. */
function readBookmark(text: string | undefined, bot: Person): SessionInfo | null {
  try {
    const { botId, ...session } = Bookmark.parse(JSON.parse(text ?? ""));
    return botId === bot.id ? { ...session, shardId: 0, shardCount: 1 } : null;
  } catch {
    return null;
  }
}

/**
 * A shard that reports its end and stays closed. Left to itself, the library connects again twice a second, cannot be
 * stopped between two tries, and gives up the session, and so the missed messages, if the network is down for one.
 */
class SingleUseShard extends WebSocketShard {
  readonly #ended: (how: WebSocketShardDestroyOptions) => void;
  #hasEnded = false;
  #isShakingHands = true;

  constructor(context: IContextFetchingStrategy, ended: (how: WebSocketShardDestroyOptions) => void) {
    super(context, 0);
    this.#ended = ended;
    // Each error is followed by `destroy`, with its code.
    this.on(WebSocketShardEvents.Error, () => undefined);
    this.on(WebSocketShardEvents.Hello, () => (this.#isShakingHands = false));
    this.on(WebSocketShardEvents.Closed, () => (this.#isShakingHands = false));
  }

  override async destroy(how: WebSocketShardDestroyOptions = {}): Promise<void> {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#ended(how);
    // Discord would end the session at the usual code, 1000.
    await super.destroy({ code: CloseCodes.Resuming });
  }

  /** The library would abandon a socket that is still opening, and leave its errors unhandled. */
  close(): void {
    const destroy = (): void => void this.destroy();
    if (!this.#isShakingHands) return destroy();
    this.once(WebSocketShardEvents.Hello, () => setImmediate(destroy));
  }
}
