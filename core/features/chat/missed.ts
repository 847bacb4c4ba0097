import { DAY_MS } from "../../base/clock.ts";
import { toFailure } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { PastMessage, Person, Place, Platform } from "../../schema/chat-platform.ts";
import { type Channel, findChannel } from "../channels/channel.ts";
import { isLogged, keyOf, laneOf, log } from "../channels/log.ts";
import { queueText } from "../channels/outbox.ts";
import { receive } from "./receive.ts";
import { decide } from "./router.ts";

/** Well within what the log keeps, which is how a message that was heard is told from one that was missed. */
const LOOK_BACK_MS = 14 * DAY_MS;
/** An older request may no longer be wanted, and an older `!undo` may by now mean another run. */
const STILL_WANTED_MS = 10 * 60_000;
const MOST_RECENT_PLACES = 50;
const QUOTE_LENGTH = 80;

const NOT_CONNECTED = "I was not connected when this was written, and have not acted on it.";

/** Looks for messages that the platform gave up delivering. Each one runs, or its sender is told that it did not. */
export async function catchUp(services: Services, id: string, platform: Platform, bot: Person): Promise<void> {
  if (!platform.history) return;
  const { store, clock } = services;
  const now = clock.now();
  const sql = "SELECT link ->> 'checked_at' AS checkedAt FROM channels WHERE id = ?";
  const since = Math.max(store.get<{ checkedAt: number | null }>(sql, id)?.checkedAt ?? now, now - LOOK_BACK_MS);

  for (const place of await placesToCheck(store, findChannel(store, id), platform)) {
    const messages = (await platform.history(place, since, bot).catch(ignoreRefusal)) ?? [];
    messages.sort((a, b) => a.writtenAt - b.writtenAt);
    store.transaction(() => takeMissed(services, findChannel(store, id), messages));
  }
  store.run("UPDATE channels SET link = json_set(link, '$.checked_at', ?) WHERE id = ?", now, id);
}

/** The direct chat of each user who is allowed, and the places where the bot was last spoken to. */
async function placesToCheck(store: Store, { id, allow_from }: Channel, platform: Platform): Promise<Place[]> {
  const places: Place[] = [];
  for (const user of allow_from) {
    const direct = await platform.directTo(user).catch(ignoreRefusal);
    if (direct) places.push(direct);
  }
  const sql = `SELECT conversation, thread FROM channel_log
    WHERE channel = ? AND sender IS NOT NULL AND outcome NOT IN ('ignored', 'refused')
    GROUP BY conversation, thread ORDER BY max(seq) DESC LIMIT ${MOST_RECENT_PLACES}`;
  for (const { conversation, thread } of store.all<{ conversation: string; thread: string | null }>(sql, id)) {
    places.push({ conversation }, { conversation, thread: thread ?? undefined });
  }
  return [...new Map(places.map((place) => [laneOf(id, place), place])).values()];
}

function takeMissed(services: Services, channel: Channel, messages: PastMessage[]): void {
  const missed = messages.filter(
    (message) =>
      !isLogged(services.store, channel.id, keyOf(message)) && decide(services, channel, message).outcome !== "ignored",
  );
  const isRecent = ({ writtenAt }: PastMessage): boolean => services.clock.now() - writtenAt < STILL_WANTED_MS;
  const old = missed.filter((message) => !isRecent(message));
  if (old.length > 0) refuse(services, channel, old);
  for (const message of missed.filter(isRecent)) receive(services, channel, message);
}

/** One answer for each place. */
function refuse(services: Services, { id }: Channel, messages: PastMessage[]): void {
  const answers = new Map<string, { place: Place; lines: string[] }>();
  for (const message of messages) {
    const { sender, place, text } = message;
    log(services, { channel: id, key: keyOf(message), sender, place, outcome: "refused", reason: NOT_CONNECTED });
    const answer = answers.get(laneOf(id, place)) ?? { place, lines: [] };
    answer.lines.push(`• ${oneLine(redactor(services)(text), QUOTE_LENGTH) || "An attachment"}`);
    answers.set(laneOf(id, place), answer);
  }
  for (const { place, lines } of answers.values()) {
    queueText(services, id, place, [`${NOT_CONNECTED} Send again what you still want:`, ...lines].join("\n"));
  }
}

/** A user who has left, or a conversation that the bot may not read, must not hold up the others. */
function ignoreRefusal(error: unknown): undefined {
  const { kind } = toFailure(error);
  if (kind !== "denied" && kind !== "not_found") throw error;
}
