import { createHash } from "node:crypto";
import {
  API,
  type APIGatewayBotInfo,
  type APIInteraction,
  GatewayDispatchEvents,
  type GatewayDispatchPayload,
  type GatewayMessageCreateDispatchData,
  type GatewayMessageCreateDispatchData as Message,
  MessageFlags,
  Routes,
} from "@discordjs/core/http-only";
import { REST, type RESTOptions } from "@discordjs/rest";
import { toFailure } from "../../../core/base/errors.ts";
import type {
  Account,
  ChatListener,
  IncomingMessage,
  PastMessage,
  Person,
  Place,
  Platform,
} from "../../../core/schema/chat-platform.ts";
import { type Call, withRateLimitRetry } from "../call.ts";
import { boundedFetch } from "../fetch.ts";
import { stayConnected } from "../stay-connected.ts";
import { explain } from "./explain.ts";
import { holdGateway } from "./gateway.ts";
import { isSpokenTo, personOf, placeOf, toButtonClick, toIncomingMessage } from "./incoming.ts";
import { fits, render } from "./render.ts";

const MAX_NONCE_LENGTH = 25;
const HISTORY_LENGTH = 100;

export function openDiscord(account: Account, signal: AbortSignal): Platform {
  const { token } = account;
  const rest = new REST({
    api: account.apiUrl?.replace(/\/$/, "") ?? "https://discord.com/api",
    makeRequest: boundedFetch(signal) as RESTOptions["makeRequest"],
    retries: 0,
    // The library's own wait cannot be aborted, and its sweepers would keep it alive after the channel has closed.
    rejectOnRateLimit: () => true,
    hashSweepInterval: 0,
    handlerSweepInterval: 0,
  });
  const api = new API(rest);
  const patiently = withRateLimitRetry(account, signal, explain);
  const call: Call = (request) => {
    // The library forgets a token that was refused, and would then fail with another error.
    rest.setToken(token);
    return patiently(request);
  };
  const identify = async (): Promise<Person> => personOf(await call(() => api.users.getCurrent()));
  const directory = new Directory(api, call);

  async function connect(chatListener: ChatListener): Promise<void> {
    const bot = await identify();
    const gatewayInformation = (await call(() => rest.get(Routes.gatewayBot()))) as APIGatewayBotInfo;
    await holdGateway({
      token,
      gatewayInformation,
      bot,
      chatListener,
      signal,
      receive: (event) => receive(event, bot, chatListener),
    });
  }

  async function receive(
    { t: type, d: data }: GatewayDispatchPayload,
    bot: Person,
    chatListener: ChatListener,
  ): Promise<void> {
    if (type === GatewayDispatchEvents.InteractionCreate) answer(data, chatListener);
    if (type !== GatewayDispatchEvents.MessageCreate || !isSpokenTo(bot, data)) return;
    chatListener.heard(await hear(data, bot));
  }

  async function hear(message: GatewayMessageCreateDispatchData, bot: Person): Promise<IncomingMessage> {
    return toIncomingMessage(message, await directory.placeOf(message), bot, await directory.ownRoleIn(message, bot));
  }

  async function history({ conversation, thread }: Place, since: number, bot: Person): Promise<PastMessage[]> {
    const id = thread ?? conversation;
    const latest = await call(() => api.channels.getMessages(id, { limit: HISTORY_LENGTH }));
    const messages = latest.filter((message) => Date.parse(message.timestamp) > since && isSpokenTo(bot, message));
    if (messages.length === 0) return [];
    // Unlike the gateway's messages, these do not name their guild.
    const channel = await call(() => api.channels.get(id));
    const guild_id = "guild_id" in channel ? channel.guild_id : undefined;
    const past: PastMessage[] = [];
    for (const message of messages.reverse()) {
      past.push({ ...(await hear({ ...message, guild_id }, bot)), writtenAt: Date.parse(message.timestamp) });
    }
    return past;
  }

  function answer(interaction: APIInteraction, chatListener: ChatListener): void {
    const press = toButtonClick(interaction);
    if (!press) return;
    const text = chatListener.pressed(press);
    const respond = async (): Promise<unknown> => {
      if (!text) return api.interactions.deferMessageUpdate(interaction.id, interaction.token);
      const notice = render({ blocks: [{ type: "plain", text }] });
      const flags = notice.flags | MessageFlags.Ephemeral;
      return api.interactions.reply(interaction.id, interaction.token, { ...notice, flags });
    };
    // The press is stored. Discord refuses an answer after three seconds, and then nobody is waiting for it.
    call(respond).catch(() => undefined);
  }

  return {
    // A channel takes five messages in five seconds.
    paceMs: () => 1000,
    fits,
    identify,
    listen: (chatListener) => stayConnected(chatListener, signal, () => connect(chatListener)),
    history,
    directTo: async (userId) => ({ conversation: (await call(() => api.users.createDM(userId))).id }),
    async send({ conversation, thread }, post, key) {
      const nonce = createHash("sha256").update(key).digest("base64url").slice(0, MAX_NONCE_LENGTH);
      const message = { ...render(post), nonce, enforce_nonce: true };
      return (await call(() => api.channels.createMessage(thread ?? conversation, message))).id;
    },
    async edit({ conversation, thread }, messageId, post) {
      await call(() => api.channels.editMessage(thread ?? conversation, messageId, render(post)));
    },
  };
}

/** Looks up what a message does not say. A new session is told it, but one that is resumed is not told it again. */
export class Directory {
  readonly #api: API;
  readonly #call: Call;
  readonly #places = new Map<string, Place>();
  /** For each role that is known, the bot that Discord made it for. */
  readonly #roleBots = new Map<string, string | undefined>();

  constructor(api: API, call: Call) {
    this.#api = api;
    this.#call = call;
  }

  async placeOf({ guild_id, channel_id }: Message): Promise<Place> {
    if (guild_id && !this.#places.has(channel_id)) {
      const channel = await this.#unlessRefused(() => this.#api.channels.get(channel_id));
      if (channel) this.#places.set(channel_id, placeOf(channel));
    }
    return this.#places.get(channel_id) ?? { conversation: channel_id };
  }

  /** The bot's own role, if the message names it. It has the bot's name, so people pick it when they mean the bot. */
  async ownRoleIn({ guild_id, mention_roles }: Message, bot: Person): Promise<string | undefined> {
    if (guild_id && mention_roles.some((id) => !this.#roleBots.has(id))) {
      const roles = await this.#unlessRefused(() => this.#api.guilds.getRoles(guild_id));
      for (const { id, tags } of roles ?? []) this.#roleBots.set(id, tags?.bot_id);
    }
    return mention_roles.find((id) => this.#roleBots.get(id) === bot.id);
  }

  /** What was deleted since must not hold up the messages after it. */
  async #unlessRefused<Result>(request: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await this.#call(request);
    } catch (error) {
      if (toFailure(error).kind === "denied") return undefined;
      throw error;
    }
  }
}
