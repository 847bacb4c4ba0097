import { randomUUID } from "node:crypto";
import { timestamp } from "../../base/clock.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Place, Post } from "../../schema/chat-platform.ts";

const KEPT_MS = 24 * 60 * 60 * 1000;

/** A place, or a user's direct chat, which only the platform can find. */
export type Recipient = Place | { user: string };

/** Queues a post. If there is one with that `id`, its messages are edited to match. */
export function queuePost(services: Services, id: string, channel: string, to: Recipient, post: Post): void {
  const sql = `INSERT INTO outbox (id, channel, status, next_at, posted_at, destination, message)
    SELECT ?1, id, 'pending', ?3, ?3, ?4, ?5 FROM channels WHERE id = ?2
    ON CONFLICT (id) DO UPDATE SET message = ?5, posted_at = ?3, status = 'pending',
      attempts = iif(status = 'pending', attempts, 0), next_at = coalesce(next_at, ?3)
    WHERE message <> ?5`;
  const texts = [JSON.stringify({ type: "channel", ...to }), JSON.stringify(redactor(services)(post))];
  services.store.run(sql, id, channel, timestamp(services.clock), ...texts);
}

/** Queues a plain message from Palyra itself. */
export function queueText(services: Services, channel: string, place: Place, text: string): void {
  queuePost(services, randomUUID(), channel, place, { blocks: [{ type: "plain", text }] });
}

export function abandonPosts(store: Store, channel: string): void {
  store.run("DELETE FROM outbox WHERE channel = ? AND execution_id IS NULL", channel);
  const sql = `UPDATE outbox SET status = 'failed', next_at = NULL, error = 'The channel was removed.'
    WHERE channel = ? AND status = 'pending'`;
  store.run(sql, channel);
}

/** A post that may yet be edited is kept, since it knows its messages. A routine's goes with its execution. */
export function prunePosts({ store, clock }: Services): void {
  const sql = `DELETE FROM outbox WHERE channel IS NOT NULL AND status <> 'pending' AND execution_id IS NULL
    AND posted_at < ? AND id NOT IN (SELECT post_id FROM channel_questions)
    AND NOT EXISTS (SELECT 1 FROM channel_log WHERE heard IS NOT NULL AND outbox.id LIKE run_id || ' %')`;
  store.run(sql, new Date(clock.now() - KEPT_MS).toISOString());
}
