import { sharedAbort, Tasks } from "../../base/tasks.ts";
import type { Services } from "../../platform/services.ts";
import { describeOutcome } from "../../schema/run-outcome.ts";
import { hasRun } from "../../services/sessions/runs/records.ts";
import { watchSession } from "../../services/sessions/watch.ts";
import { listChannels } from "../channels/channel.ts";
import { type ChatRun, closeMessage, laneOf, type OpenMessage, openMessages, pruneLog } from "../channels/log.ts";
import { prunePosts, queuePost } from "../channels/outbox.ts";
import type { FeatureEngine } from "../engine.ts";
import { ChannelLink } from "./link.ts";
import { askAbout, QuestionPoster } from "../channels/questions.ts";
import { ChatReply } from "./reply.ts";
import { startMessage } from "./start.ts";

const LOOK_MS = 250;
const IDLE_LOOK_MS = 1000;
const PRUNE_MS = 60_000;
/** How long the last words of interrupted runs have to get out. What is left goes out after the next start. */
const FAREWELL_MS = 5000;

/** Moves a gateway's chats along. All that it knows is in the store, so a restart goes on where it was. */
export class ChatHub {
  readonly #engine: FeatureEngine;
  readonly #services: Services;
  readonly #onFault: (error: unknown) => void;
  readonly #draining: AbortSignal;
  readonly #closing = sharedAbort();
  /** By revision. */
  readonly #links = new Map<string, { id: string; link: ChannelLink; ended: Promise<void> }>();
  readonly #tasks: Tasks;
  readonly #questions: QuestionPoster;
  readonly #served: Promise<void>;
  #wake = new AbortController();
  #prunedAt = -Infinity;

  /** Once `draining` aborts, approvals can still be answered, and messages are kept for the next start. */
  constructor(engine: FeatureEngine, draining: AbortSignal, onFault: (error: unknown) => void) {
    this.#engine = engine;
    this.#services = engine.services();
    this.#onFault = onFault;
    this.#draining = draining;
    this.#tasks = new Tasks(onFault);
    this.#questions = new QuestionPoster(this.#services);
    this.#served = this.#serve();
  }

  /** Call it once the runs have ended. */
  async close(): Promise<void> {
    const { clock } = this.#services;
    const deadline = clock.now() + FAREWELL_MS;
    // So that an approval which the stop has just ended loses its buttons.
    this.#look();
    while (this.#tasks.size > 0 && clock.now() < deadline) {
      await clock.sleep(50);
      this.#look();
    }
    this.#closing.abort();
    this.#wake.abort();
    await this.#served;
    for (const { link } of this.#links.values()) link.close();
    await Promise.all([this.#tasks.ended(), ...[...this.#links.values()].map(({ ended }) => ended)]);
  }

  async #serve(): Promise<void> {
    while (!this.#closing.signal.aborted) {
      this.#look();
      await this.#services.clock
        .sleep(this.#links.size > 0 ? LOOK_MS : IDLE_LOOK_MS, this.#wake.signal)
        .catch(() => {});
      if (this.#wake.signal.aborted) this.#wake = new AbortController();
    }
  }

  #look(): void {
    try {
      this.#relink();
      if (this.#links.size > 0) this.#advance();
    } catch (error) {
      this.#onFault(error);
    }
  }

  #relink(): void {
    const sql = "SELECT id, revision FROM channels WHERE enabled";
    const wanted = this.#services.store.all<{ id: string; revision: string }>(sql);
    for (const [revision, { link, ended }] of this.#links) {
      if (wanted.some((channel) => channel.revision === revision)) continue;
      link.close();
      this.#links.delete(revision);
      this.#tasks.spawn(`unlink ${revision}`, () => ended);
    }
    for (const channel of wanted) {
      if (this.#links.has(channel.revision)) continue;
      const link = new ChannelLink(this.#engine, channel, { onNews: () => this.#wake.abort(), onFault: this.#onFault });
      this.#links.set(channel.revision, { id: channel.id, link, ended: link.run().catch(this.#onFault) });
    }
  }

  #advance(): void {
    const services = this.#services;
    const channels = listChannels(services.store).filter(({ enabled }) => enabled);
    this.#runMessages(channels.map(({ id }) => id));
    this.#questions.look(channels);
    for (const { id, link } of this.#links.values()) {
      const { outboxSender } = link;
      for (const row of outboxSender?.due() ?? [])
        this.#spawn(`post ${id} ${row.lane}`, async () => outboxSender?.deliver(row));
    }
    if (Math.abs(services.clock.now() - this.#prunedAt) < PRUNE_MS) return;
    this.#prunedAt = services.clock.now();
    pruneLog(services);
    prunePosts(services);
  }

  /** A lane has one task, so only its oldest message is started or followed. */
  #runMessages(enabled: string[]): void {
    for (const open of openMessages(this.#services.store)) {
      const { channel, heard, run } = open;
      const lane = `run ${laneOf(channel, heard.place)}`;
      if (run) this.#spawn(lane, () => follow(this.#services, open, run, this.#closing.signal));
      else if (enabled.includes(channel) && !this.#draining.aborted) {
        this.#spawn(lane, () => startMessage(this.#engine, open));
      }
    }
  }

  /** What ends well may have made way for more. What fails waits for the next look, or it would spin. */
  #spawn(name: string, task: () => Promise<void>): void {
    this.#tasks.spawn(name, task, (isDone) => isDone && this.#wake.abort());
  }
}

/** No platform shows edits faster. */
const STREAM_MS = 300;

/** Posts a run's answer as it comes, to the run's end. After a restart it starts over, and only what is new goes out. */
export async function follow(services: Services, open: OpenMessage, run: ChatRun, signal: AbortSignal): Promise<void> {
  const { store } = services;
  const { seq, channel, heard } = open;
  const { place } = heard;
  if (!hasRun(store, run.runId)) return void closeMessage(store, seq, "interrupted", "Its session was deleted.");

  const reply = new ChatReply();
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
