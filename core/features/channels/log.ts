import * as z from "zod";
import { timestamp } from "../../base/clock.ts";
import { type Page, toPage } from "../../base/page.ts";
import { excerpt } from "../../base/text.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import { allOf, type Store } from "../../platform/store/store.ts";
import type { IncomingMessage, Person, Place } from "../../schema/chat-platform.ts";
import { RunOutcome } from "../../schema/events.ts";

const KEPT_MS = 30 * 24 * 60 * 60 * 1000;
/** Strangers can make any number of these. */
const MOST_TURNED_AWAY = 1000;

export const MessageOutcome = z.enum([
  "ignored",
  "refused",
  "command",
  "routine",
  "queued",
  "running",
  ...RunOutcome.shape.status.options,
  "decided",
  "undelivered",
]);
export type MessageOutcome = z.infer<typeof MessageOutcome>;

export const LogEntry = z.object({
  seq: z.number(),
  channel: z.string(),
  at: z.string(),
  sender: z.string().nullable(),
  sender_name: z.string().nullable(),
  conversation: z.string().nullable(),
  thread: z.string().nullable(),
  outcome: MessageOutcome,
  reason: z.string(),
  session_id: z.string().nullable(),
  run_id: z.string().nullable(),
});
export type LogEntry = z.infer<typeof LogEntry>;

interface NewEntry {
  channel: string;
  /** The log takes one entry with each. */
  key: string;
  sender?: Person;
  place?: Place;
  outcome: MessageOutcome;
  reason: string;
  /** A message that is to wait for its turn. */
  heard?: IncomingMessage;
}

export function keyOf({ id }: IncomingMessage): string {
  return `message ${id}`;
}

export function isLogged(store: Store, channel: string, key: string): boolean {
  return store.get("SELECT 1 FROM channel_log WHERE channel = ? AND key = ?", channel, key) !== undefined;
}

export function log(services: Services, { channel, key, sender, place, outcome, reason, heard }: NewEntry): void {
  services.store.run(
    `INSERT INTO channel_log (channel, key, at, sender, sender_name, conversation, thread, outcome, reason, heard)
      SELECT id, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM channels WHERE id = ? ON CONFLICT DO NOTHING`,
    key,
    timestamp(services.clock),
    sender?.id ?? null,
    sender ? excerpt(sender.name, 80) : null,
    place?.conversation ?? null,
    place?.thread ?? null,
    outcome,
    redactor(services)(reason),
    heard ? JSON.stringify(heard) : null,
    channel,
  );
}

/** The latest first. */
export function readLog(store: Store, query: { channel?: string; limit: number; after?: number }): Page<LogEntry> {
  const { where, values } = allOf([
    ["channel = ?", query.channel],
    ["seq < ?", query.after],
  ]);
  const rows = store.all(
    `SELECT * FROM channel_log WHERE ${where} ORDER BY seq DESC LIMIT ?`,
    ...values,
    query.limit + 1,
  );
  return toPage(z.array(LogEntry).parse(rows), query.limit, ({ seq }) => String(seq));
}

export function pruneLog({ store, clock }: Services): void {
  const turnedAway = "SELECT seq FROM channel_log WHERE outcome IN ('ignored', 'refused') ORDER BY seq DESC";
  const sql = `DELETE FROM channel_log
    WHERE (at < ? AND heard IS NULL) OR seq IN (${turnedAway} LIMIT -1 OFFSET ${MOST_TURNED_AWAY})`;
  store.run(sql, new Date(clock.now() - KEPT_MS).toISOString());
}

/** An entry of the log whose message is queued, or running. */
export interface OpenMessage {
  seq: number;
  channel: string;
  heard: IncomingMessage;
  run?: ChatRun;
}

export interface ChatRun {
  sessionId: string;
  runId: string;
  afterSeq: number;
}

interface Row extends Pick<OpenMessage, "seq" | "channel"> {
  heard: string;
  session_id: string;
  run_id: string | null;
  after_seq: number;
}

/** The oldest first. */
export function openMessages(store: Store): OpenMessage[] {
  return store.all<Row>("SELECT * FROM channel_log WHERE heard IS NOT NULL ORDER BY seq").map((row) => ({
    seq: row.seq,
    channel: row.channel,
    heard: JSON.parse(row.heard) as IncomingMessage,
    run: row.run_id === null ? undefined : { sessionId: row.session_id, runId: row.run_id, afterSeq: row.after_seq },
  }));
}

export function openMessagesAt(store: Store, channel: string, place: Place): OpenMessage[] {
  return openMessages(store).filter((open) => laneOf(open.channel, open.heard.place) === laneOf(channel, place));
}

/** The messages of one lane run one after another. */
export function laneOf(channel: string, { conversation, thread = "" }: Place): string {
  return `${channel} ${conversation} ${thread}`;
}

/** Returns false if it is no longer queued. */
export function markRunning(store: Store, seq: number, run: ChatRun, reason: string): boolean {
  const sql = `UPDATE channel_log SET outcome = 'running', reason = ?, session_id = ?, run_id = ?, after_seq = ?
    WHERE seq = ? AND outcome = 'queued'`;
  return store.run(sql, reason, run.sessionId, run.runId, run.afterSeq, seq) > 0;
}

/** Returns false if it was closed already. */
export function closeMessage(store: Store, seq: number, outcome: MessageOutcome, reason?: string): boolean {
  const sql = `UPDATE channel_log SET outcome = ?, reason = coalesce(?, reason), heard = NULL
    WHERE seq = ? AND heard IS NOT NULL`;
  return store.run(sql, outcome, reason ?? null, seq) > 0;
}
