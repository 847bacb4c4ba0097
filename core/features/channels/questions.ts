import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Approval } from "../../schema/approval.ts";
import type { IncomingMessage } from "../../schema/chat-platform.ts";
import type { TriggerEvent } from "../../schema/trigger.ts";
import { closeAbandoned } from "../../services/approvals/decide.ts";
import { findApproval, getApproval, PENDING_APPROVALS } from "../../services/inbox/inbox.ts";
import { sessionById } from "../../services/sessions/sessions.ts";
import { approversOf, type Channel, lookUpChannel } from "./channel.ts";
import { queuePost, type Recipient } from "./outbox.ts";
import { questionOf } from "./question.ts";

interface Row {
  post_id: string;
  approval_id: string;
  channel: string;
  recipient: string;
}

/** Posts an approval, unless it is settled or posted there already. `reader` is whose direct chat that is. */
export function ask(services: Services, id: string, channel: string, to: Recipient, reader: string | null): void {
  const { store } = services;
  const approval = findApproval(store, id);
  if (approval?.status !== "pending") return;
  const postId = `${id} ${channel} ${reader ?? "group"}`;
  store.transaction(() => {
    const sql = `INSERT INTO channel_questions (post_id, approval_id, channel, recipient, reader)
      SELECT ?, ?, id, ?, ? FROM channels WHERE id = ? ON CONFLICT DO NOTHING`;
    if (store.run(sql, postId, id, JSON.stringify(to), reader, channel) === 0) return;
    queuePost(services, postId, channel, to, questionOf(approval, askerOf(store, approval)));
  });
}

/** Asks where the message that led to it was written, and also an approver if nobody there could answer. */
export function askAbout(
  services: Services,
  id: string,
  name: string,
  { place, inGroup, sender }: Pick<IncomingMessage, "place" | "inGroup" | "sender">,
): void {
  ask(services, id, name, place, inGroup ? null : sender.id);
  const channel = lookUpChannel(services.store, name);
  const approvers = channel ? approversOf(channel) : [];
  const [user] = approvers;
  if (user && !inGroup && !approvers.includes(sender.id)) ask(services, id, name, { user }, user);
}

/** Keeps the chats' questions up to date. It reads every pending approval, so it rests until there is a cause. */
export class QuestionPoster {
  readonly #services: Services;
  #storeVersion: string | undefined;
  #nextForwardAt = Infinity;

  constructor(services: Services) {
    this.#services = services;
  }

  look(channels: Channel[]): void {
    const services = this.#services;
    const { store, clock } = services;
    // Neither an owner's death nor a deadline writes to the store.
    if (store.get("SELECT 1 FROM channel_questions")) closeAbandoned(services);
    const version = store.version();
    if (version === this.#storeVersion && clock.now() < this.#nextForwardAt) return;
    askAboutTasks(services);
    this.#nextForwardAt = Math.min(...channels.map((channel) => forwardWaiting(services, channel)));
    updateSettled(services);
    this.#storeVersion = version;
  }
}

/** Asks about the approvals of each task in the chat where it was started. */
function askAboutTasks(services: Services): void {
  const { store } = services;
  const sql = `SELECT run_id, event -> 'chat' AS chat FROM executions
    WHERE status IN ('running', 'waiting') AND task_id IS NOT NULL AND event -> '$.chat.from' IS NOT NULL`;
  for (const row of store.all<{ run_id: string | null; chat: string }>(sql)) {
    const { channel, place, from } = JSON.parse(row.chat) as Required<NonNullable<TriggerEvent["chat"]>>;
    const unasked = `${PENDING_APPROVALS} AND run_id = ?
      AND id NOT IN (SELECT approval_id FROM channel_questions WHERE channel = ?)`;
    for (const { id } of store.all<{ id: string }>(unasked, row.run_id, channel)) {
      askAbout(services, id, channel, { place, ...from });
    }
  }
}

/** The model's questions that were posted where `heard` was written, each with the platform's ids of its messages. */
export function questionsPostedAt(
  store: Store,
  channel: string,
  { place, sender, inGroup }: IncomingMessage,
): { approval: Approval; messageIds: string[] }[] {
  const sql = `SELECT id, progress FROM outbox WHERE channel = ?1 AND id GLOB '* *' AND progress IS NOT NULL
    AND (destination ->> 'conversation' = ?2 OR destination ->> 'user' = ?3) ORDER BY seq`;
  const posts = store.all<{ id: string; progress: string }>(
    sql,
    channel,
    place.conversation,
    inGroup ? null : sender.id,
  );
  return posts.flatMap(({ id, progress }) => {
    const approval = findApproval(store, id.split(" ")[0] ?? "");
    if (approval?.plan.type !== "question") return [];
    return { approval, messageIds: (JSON.parse(progress) as { id: string }[]).map((sent) => sent.id) };
  });
}

export function isAskedOn(store: Store, channel: string, approvalId: string): boolean {
  const sql = "SELECT 1 FROM channel_questions WHERE channel = ? AND approval_id = ?";
  return store.get(sql, channel, approvalId) !== undefined;
}

/** Asks the channel's first approver about each approval, from anywhere, that has waited long enough. Returns when the next is due. */
function forwardWaiting(services: Services, channel: Channel): number {
  const { store, clock } = services;
  const [user] = approversOf(channel);
  if (channel.forward_after_ms === null || user === undefined) return Infinity;
  const sql = `${PENDING_APPROVALS} AND requested_at <= ?
    AND id NOT IN (SELECT approval_id FROM channel_questions WHERE channel = ? AND reader = ?) ORDER BY seq`;
  const since = new Date(Math.max(0, clock.now() - channel.forward_after_ms)).toISOString();
  const waiting = store.all<{ id: string }>(sql, since, channel.id, user);
  if (waiting.length > 0) closeAbandoned(services);
  for (const { id } of waiting) ask(services, id, channel.id, { user }, user);
  const next = store.get<{ id: string }>(
    `${PENDING_APPROVALS} AND requested_at > ? ORDER BY requested_at LIMIT 1`,
    since,
  );
  return next ? Date.parse(getApproval(store, next.id).requested_at) + channel.forward_after_ms : Infinity;
}

/** Has each posted approval say how it ended, wherever that was decided. */
function updateSettled(services: Services): void {
  const { store } = services;
  if (!store.get("SELECT 1 FROM channel_questions")) return;
  const sql = `SELECT * FROM channel_questions WHERE approval_id NOT IN (${PENDING_APPROVALS})`;
  for (const { post_id, approval_id, channel, recipient } of store.all<Row>(sql)) {
    const approval = findApproval(store, approval_id);
    const post = approval
      ? questionOf(approval, askerOf(store, approval))
      : { blocks: [{ type: "plain" as const, text: "This approval was deleted with its session." }] };
    store.transaction(() => {
      queuePost(services, post_id, channel, JSON.parse(recipient) as Recipient, post);
      store.run("DELETE FROM channel_questions WHERE post_id = ?", post_id);
    });
  }
}

/** A routine's folder is a clone, whose name says nothing. */
function askerOf(store: Store, { session_id, cwd }: Approval): string {
  const routineId = sessionById(store, session_id)?.routine_id ?? null;
  const sql = "SELECT iif(is_task, definition ->> 'name', name) AS name, is_task FROM routines WHERE id = ?";
  const routine = store.get<{ name: string; is_task: number }>(sql, routineId);
  if (routine) return `The ${routine.is_task ? "task" : "routine"} "${routine.name}"`;
  return cwd ? `Palyra in ${cwd}` : "Palyra";
}
