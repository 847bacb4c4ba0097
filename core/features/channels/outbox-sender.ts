import { firstWhere } from "../../base/bisect.ts";
import { pause, timestamp } from "../../base/clock.ts";
import { toFailure } from "../../base/errors.ts";
import { sha256 } from "../../base/sha256.ts";
import { bookAttempt, type Delivery, recordFailure } from "../../platform/outbox/outbox.ts";
import type { Services } from "../../platform/services.ts";
import type { Block, Place, Platform, Post } from "../../schema/chat-platform.ts";
import { log } from "./log.ts";
import type { Recipient } from "./outbox.ts";

/** Short, since a person is waiting for the post. Twelve attempts cover over two hours of being connected. */
const FIRST_RETRY_MS = 2000;
/** For a message that a post no longer needs. */
const EMPTIED: Post = { blocks: [{ type: "plain", text: "…" }] };

interface Row extends Delivery {
  lane: string;
  next_at: string;
  progress: string | null;
}

/** A message on the platform, and a digest of what it says. */
interface Sent {
  id: string;
  digest: string;
}

/** Takes one channel's posts from the outbox to its platform: in order within a conversation, and at its pace. */
export class OutboxSender {
  readonly #services: Services;
  readonly #channel: string;
  readonly #platform: Platform;
  readonly #signal: AbortSignal;
  readonly #directs = new Map<string, Place>();

  constructor(services: Services, channel: string, platform: Platform, signal: AbortSignal) {
    this.#services = services;
    this.#channel = channel;
    this.#platform = platform;
    this.#signal = signal;
  }

  /** For each conversation, the post whose turn it is, if that is due. One that failed holds up the rest. */
  due(): Row[] {
    const { store, clock } = this.#services;
    const sql = `SELECT *, coalesce(destination ->> 'conversation', destination ->> 'user') AS lane FROM outbox
      WHERE channel = ? AND status = 'pending' ORDER BY attempts = 0, next_at, seq`;
    const firsts = new Map<string, Row>();
    for (const row of store.all<Row>(sql, this.#channel)) if (!firsts.has(row.lane)) firsts.set(row.lane, row);
    return [...firsts.values()].filter((row) => row.attempts === 0 || row.next_at <= timestamp(clock));
  }

  async deliver(row: Row): Promise<void> {
    const services = this.#services;
    bookAttempt(services, row, FIRST_RETRY_MS);
    try {
      await this.#bringUpToDate(row);
    } catch (error) {
      if (!this.#signal.aborted) this.#fail(row, error);
      return;
    }
    // If it was rewritten meanwhile, it takes its turn as of then: before the posts that were written after it.
    const sql = `UPDATE outbox SET error = NULL, status = iif(message = ?1, 'delivered', status),
      attempts = iif(message = ?1, attempts, 0), next_at = iif(message = ?1, NULL, posted_at) WHERE id = ?2`;
    services.store.run(sql, row.message, row.id);
    await this.#pace({ conversation: row.lane });
  }

  async #bringUpToDate({ id, destination, message, progress }: Row): Promise<void> {
    const place = await this.#placeOf(JSON.parse(destination) as Recipient);
    const sent = JSON.parse(progress ?? "[]") as Sent[];
    const pages = pagesOf(JSON.parse(message) as Post, (blocks) => this.#platform.fits(blocks));
    const changed = [...pages, ...sent.slice(pages.length).map(() => EMPTIED)]
      .map((page, index) => ({ page, index, digest: sha256(JSON.stringify(page)).slice(0, 16) }))
      .filter(({ index, digest }) => sent[index]?.digest !== digest);
    for (const [turn, { page, index, digest }] of changed.entries()) {
      if (turn > 0) await this.#pace(place);
      sent[index] = { id: await this.#show(place, page, sent[index]?.id, `${id} ${index}`), digest };
      this.#services.store.run("UPDATE outbox SET progress = ? WHERE id = ?", JSON.stringify(sent), id);
    }
  }

  /** Returns the message's id. If somebody has deleted the message, the page becomes a new one. */
  async #show(place: Place, page: Post, messageId: string | undefined, key: string): Promise<string> {
    if (messageId === undefined) return this.#platform.send(place, page, key);
    try {
      await this.#platform.edit(place, messageId, page);
      return messageId;
    } catch (error) {
      if (toFailure(error).kind !== "not_found") throw error;
      return page === EMPTIED ? messageId : this.#platform.send(place, page, `${key} ${messageId}`);
    }
  }

  async #placeOf(recipient: Recipient): Promise<Place> {
    if (!("user" in recipient)) return { conversation: recipient.conversation, thread: recipient.thread };
    const place = this.#directs.get(recipient.user) ?? (await this.#platform.directTo(recipient.user));
    this.#directs.set(recipient.user, place);
    return place;
  }

  #fail(row: Row, error: unknown): void {
    const { kind, message: reason } = toFailure(error);
    const isGivenUp = recordFailure(this.#services, row, error, kind === "denied" || kind === "not_found");
    if (!isGivenUp) return;
    const entry = { channel: this.#channel, key: `post ${row.id}`, place: { conversation: row.lane } };
    log(this.#services, { ...entry, outcome: "undelivered", reason });
  }

  #pace(place: Place): Promise<void> {
    return pause(this.#platform.paceMs(place), this.#signal, this.#services.clock);
  }
}

type Fits = (blocks: Block[]) => boolean;

/** More than any platform's message holds. */
const LONGEST_PIECE = 16_384;
const LENGTHS = Uint16Array.from({ length: LONGEST_PIECE }, (_, index) => index + 1);
/** The best first. */
const BREAKS = ["\n\n", "\n", " "];

/**
 * A post as messages that each fit, with its buttons on the last. Code that does not fit beside what precedes it starts
 * a message, and is cut only if it is longer than a whole one, between lines. Each piece is then a code block of its own.
 */
export function pagesOf({ blocks, buttons }: Post, fits: Fits): Post[] {
  const pages: Block[][] = [];
  let page: Block[] = [];
  for (let block of blocks) {
    while (block.text.trim() && !(block.text.length <= LONGEST_PIECE && fits([...page, block]))) {
      const [head, rest] = cut(block, page, fits);
      pages.push(head.trim() ? [...page, { ...block, text: head }] : page);
      [page, block] = [[], { ...block, text: rest }];
    }
    if (block.text.trim()) page.push(block);
  }
  const filled = [...pages, page].filter((some) => some.length > 0);
  return filled.map((some, index) => ({ blocks: some, ...(index === filled.length - 1 && { buttons }) }));
}

/** As much of the block as is best put on `page`, and the rest. */
function cut(block: Block, page: Block[], fits: Fits): [string, string] {
  const { type, text } = block;
  if (type === "code" && page.length > 0) return ["", text];
  const holds = (length: number): boolean => fits([...page, { ...block, text: text.slice(0, length) }]);
  const most = firstWhere(LENGTHS.subarray(0, text.length), (length) => !holds(length));

  for (const mark of type === "code" ? ["\n"] : BREAKS) {
    const at = text.lastIndexOf(mark, most);
    // Markup that is left open takes more room than when it is closed, so even a shorter text may not fit.
    if (at > (type === "code" ? 0 : most / 2) && holds(at)) return [text.slice(0, at), text.slice(at + mark.length)];
  }
  if (page.length > 0) return ["", text];
  const partsCharacter = (text.codePointAt(most - 1) ?? 0) > 0xffff;
  const at = Math.max(most - Number(partsCharacter), 1);
  return [text.slice(0, at), text.slice(at)];
}
