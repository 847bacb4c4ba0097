/** `prose` is a model's Markdown, with no fenced code in it. `plain` and `code` are shown just as they are. */
export type Block = { type: "prose" | "plain"; text: string } | { type: "code"; text: string; language?: string };

export interface Button {
  /** At most 40 characters. */
  label: string;
  /** At most 64 bytes. */
  value: string;
  style?: "primary" | "danger";
}

/** Something to say in a chat, on any platform. No block is blank, and there are at most five buttons. */
export interface Post {
  blocks: Block[];
  buttons?: Button[];
}

export const PROVIDERS = ["discord", "slack", "telegram"] as const;
export type Provider = (typeof PROVIDERS)[number];

/** What a bot needs to reach its platform. */
export interface Account {
  provider: Provider;
  token: string;
  /** Slack's second token, for Socket Mode. */
  appToken?: string;
  /** In the place of the platform's own API address. */
  apiUrl?: string;
}

/** A direct chat, a group or a thread in one. Each has a session of its own. */
export interface Place {
  conversation: string;
  thread?: string;
}

export interface Person {
  /** The platform's stable id. It alone decides anything, since people choose their own names. */
  id: string;
  name: string;
}

/** A new message from anybody but the bot itself. Edits, joins and the like are none. */
export interface IncomingMessage {
  /** Unique among all of the bot's conversations, and the same however often it is delivered. */
  id: string;
  /** Where the answer belongs. */
  place: Place;
  sender: Person;
  /** Also a webhook, or somebody who writes as a group or a channel. */
  fromBot: boolean;
  inGroup: boolean;
  /** It names the bot, or replies to it. */
  mentioned: boolean;
  /** The message that it replies to, by the id that `send` gives. */
  repliesTo?: string;
  /** As it was typed, less the mention of the bot. */
  text: string;
  hasAttachment: boolean;
}

export interface PastMessage extends IncomingMessage {
  /** By the platform's clock, in milliseconds. */
  writtenAt: number;
}

export interface ButtonClick {
  /** The same however often it is delivered. */
  id: string;
  conversation: string;
  sender: Person;
  /** The button's own. */
  value: string;
}

/** Its calls store what they are given before they return. If one throws, the platform must not be acknowledged. */
export interface ChatListener {
  connected(bot: Person): void;
  /** The adapter is connecting again by itself. */
  disconnected(reason: string): void;
  heard(message: IncomingMessage): void;
  /** Returns what to tell whoever clicked, and nobody else, if anything. */
  pressed(press: ButtonClick): string | undefined;
  /** What the adapter needs in order to go on after a restart where it left off. */
  bookmark: string | undefined;
}

/**
 * One bot on one platform. Nothing that it posts pings anybody or unfurls a link. Its calls wait out a rate limit, and
 * otherwise try once: they throw a `PalyraError` of the kind `connectivity` where another try may help, `auth` for a
 * token that is refused, `not_found` for a message to edit that is gone, and `denied` for any other refusal.
 */
export interface Platform {
  /** How long to leave between two posts or edits in that conversation. */
  paceMs(place: Place): number;
  /** Whether one message can hold these. */
  fits(blocks: Block[]): boolean;
  identify(): Promise<Person>;
  /** Until the platform's `signal` aborts. It throws where it cannot go on by itself. */
  listen(chatListener: ChatListener): Promise<void>;
  /**
   * Up to a hundred messages that were written there after `since`, in any order. Only a platform that gives up on
   * delivering a message soon has it.
   */
  history?(place: Place, since: number, bot: Person): Promise<PastMessage[]>;
  /** The conversation between the bot and this user alone. */
  directTo(userId: string): Promise<Place>;
  /** Returns the message's id. `key` is the same in every try, for a platform that can drop a repeat. */
  send(place: Place, post: Post, key: string): Promise<string>;
  /** Replaces all of a message, its buttons too. */
  edit(place: Place, messageId: string, post: Post): Promise<void>;
}
