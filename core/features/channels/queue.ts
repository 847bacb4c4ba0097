import type { Store } from "../../platform/store/store.ts";
import type { IncomingMessage, Place } from "../../schema/chat-platform.ts";
import type { Outcome } from "./log.ts";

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
export function closeMessage(store: Store, seq: number, outcome: Outcome, reason?: string): boolean {
  const sql = `UPDATE channel_log SET outcome = ?, reason = coalesce(?, reason), heard = NULL
    WHERE seq = ? AND heard IS NOT NULL`;
  return store.run(sql, outcome, reason ?? null, seq) > 0;
}
