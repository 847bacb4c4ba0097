import type { API, GatewayMessageCreateDispatchData as Message } from "@discordjs/core/http-only";
import { toFailure } from "../../../core/base/errors.ts";
import type { Person, Place } from "../../../core/schema/chat-platform.ts";
import type { Call } from "../call.ts";
import { placeOf } from "./hear.ts";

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
