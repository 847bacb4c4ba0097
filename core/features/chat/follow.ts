import type { Services } from "../../platform/services.ts";
import { describeOutcome } from "../../schema/run-outcome.ts";
import { hasRun } from "../../services/sessions/runs/records.ts";
import { watchSession } from "../../services/sessions/watch.ts";
import { queuePost } from "../channels/outbox.ts";
import { type ChatRun, closeMessage, type OpenMessage } from "../channels/queue.ts";
import { askAbout } from "./questions.ts";
import { Reply } from "./reply.ts";

/** No platform shows edits faster. */
const STREAM_MS = 300;

/** Posts a run's answer as it comes, to the run's end. After a restart it starts over, and only what is new goes out. */
export async function follow(services: Services, open: OpenMessage, run: ChatRun, signal: AbortSignal): Promise<void> {
  const { store } = services;
  const { seq, channel, heard } = open;
  const { place } = heard;
  if (!hasRun(store, run.runId)) return void closeMessage(store, seq, "interrupted", "Its session was deleted.");

  const reply = new Reply();
  const approvals: string[] = [];
  const failed = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const post = (): void => {
    for (const [number, changed] of reply.changes())
      queuePost(services, `${run.runId} ${number}`, channel, place, changed);
    for (const id of approvals.splice(0)) askAbout(services, id, channel, heard);
  };
  // A timer cannot fire while the journal is replayed, so no post is ever taken back to an earlier state.
  const postSoon = (): void => {
    timer ??= setTimeout(() => {
      timer = undefined;
      try {
        store.transaction(post);
      } catch (error) {
        failed.abort(error);
      }
    }, STREAM_MS);
  };

  const request = { session_id: run.sessionId, after: { seq: run.afterSeq, offset: 0 }, follow: true };
  const updates = watchSession(services, request, AbortSignal.any([signal, failed.signal]));
  try {
    for await (const update of updates) {
      reply.take(update);
      if (update.type === "approval.requested") approvals.push(update.approval_id);
      postSoon();
      if (update.type !== "run.finished") continue;
      const reason = update.error && describeOutcome(update);
      return store.transaction(() => {
        post();
        closeMessage(store, seq, update.status, reason);
      });
    }
    failed.signal.throwIfAborted();
  } finally {
    clearTimeout(timer);
  }
}
