import { backoff, pause } from "../../base/clock.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import type { ButtonClick, ChatListener, Person, Platform } from "../../schema/chat-platform.ts";
import { decideApproval } from "../../services/approvals/decide.ts";
import { findApproval } from "../../services/inbox/inbox.ts";
import { accountOf, withPlatform } from "../channels/account.ts";
import { approversOf, type Channel, CONNECTING, findChannel, type LinkState } from "../channels/channel.ts";
import { isLogged, log } from "../channels/log.ts";
import { OutboxSender } from "../channels/outbox-sender.ts";
import type { FeatureEngine } from "../engine.ts";
import { catchUp } from "./missed.ts";
import { decisionOf, endingOf } from "../channels/question.ts";
import { isAskedOn } from "../channels/questions.ts";
import { receive } from "./receive.ts";
import { callerOf } from "./start.ts";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
/** Platforms ban those who keep trying what they have refused. `channels enable` tries at once. */
const REFUSED_RETRY_MS = 600_000;

export interface LinkListener {
  /** Something has been stored that may be work to do. */
  onNews(): void;
  onFault(error: unknown): void;
}

/** One channel's connection, kept up until it is closed. */
export class ChannelLink {
  /** Only while it is connected, so that being offline uses up no attempts. */
  outboxSender: OutboxSender | undefined;
  readonly #engine: FeatureEngine;
  readonly #services: Services;
  readonly #id: string;
  readonly #revision: string;
  readonly #listener: LinkListener;
  readonly #closing = new AbortController();
  #failures = 0;
  #caughtUp = Promise.resolve();

  constructor(engine: FeatureEngine, { id, revision }: { id: string; revision: string }, listener: LinkListener) {
    this.#engine = engine;
    this.#services = engine.services();
    this.#id = id;
    this.#revision = revision;
    this.#listener = listener;
  }

  async run(): Promise<void> {
    const { signal } = this.#closing;
    this.#report(CONNECTING);
    while (!signal.aborted) {
      try {
        const account = accountOf(this.#services, this.#channel());
        await withPlatform(
          this.#engine,
          account,
          (platform, open) => platform.listen(this.#chatListener(platform, open)),
          signal,
        );
      } catch (error) {
        this.outboxSender = undefined;
        if (!signal.aborted) await this.#waitOut(error);
      }
    }
    await this.#caughtUp;
  }

  close(): void {
    this.outboxSender = undefined;
    this.#closing.abort();
  }

  #chatListener(platform: Platform, signal: AbortSignal): ChatListener {
    const { store } = this.#services;
    const outboxSender = new OutboxSender(this.#services, this.#id, platform, signal);
    const [id, revision] = [this.#id, this.#revision];
    const withNews = <Result>(work: (channel: Channel) => Result): Result => {
      try {
        signal.throwIfAborted();
        return work(this.#channel());
      } finally {
        this.#listener.onNews();
      }
    };
    return {
      connected: (bot) => {
        [this.outboxSender, this.#failures] = [outboxSender, 0];
        this.#report({ status: "connected", problem: null, bot: bot.name });
        this.#listener.onNews();
        this.#caughtUp = this.#caughtUp.then(() => this.#catchUp(platform, bot, signal));
      },
      disconnected: (problem) => {
        this.outboxSender = undefined;
        this.#report({ status: "connecting", problem, bot: null });
      },
      heard: (message) => withNews((channel) => receive(this.#services, channel, message)),
      pressed: (press) => withNews((channel) => handleClick(this.#engine, channel, press)),
      get bookmark(): string | undefined {
        return (
          store.get<{ bookmark?: string }>("SELECT bookmark FROM channels WHERE id = ?", id)?.bookmark ?? undefined
        );
      },
      set bookmark(bookmark: string | undefined) {
        if (signal.aborted) return;
        store.run("UPDATE channels SET bookmark = ? WHERE id = ? AND revision = ?", bookmark ?? null, id, revision);
      },
    };
  }

  /** After a failure, the next connection looks at the same time again. */
  async #catchUp(platform: Platform, bot: Person, signal: AbortSignal): Promise<void> {
    try {
      await catchUp(this.#services, this.#id, platform, bot);
    } catch (error) {
      if (!signal.aborted) this.#listener.onFault(error);
    }
  }

  async #waitOut(error: unknown): Promise<void> {
    const { kind, message } = toFailure(error);
    this.#report({ status: "failed", problem: message, bot: null });
    this.#listener.onFault(new Error(`${this.#id}: ${redactor(this.#services)(message)}`));
    const backoffMs = backoff(FIRST_RETRY_MS, this.#failures++, LONGEST_RETRY_MS);
    const ms = kind === "auth" ? REFUSED_RETRY_MS : backoffMs;
    await pause(ms, this.#closing.signal, this.#services.clock);
  }

  /** Read anew each time, so that a change to who is allowed holds from the next message on. */
  #channel(): Channel {
    return findChannel(this.#services.store, this.#id);
  }

  #report(state: LinkState): void {
    if (this.#closing.signal.aborted) return;
    const sql = `UPDATE channels SET link = json_set(?, '$.checked_at', link ->> 'checked_at')
      WHERE id = ? AND revision = ?`;
    try {
      this.#services.store.run(sql, JSON.stringify(redactor(this.#services)(state)), this.#id, this.#revision);
    } catch (error) {
      this.#listener.onFault(error);
    }
  }
}

/** Decides an approval in the name of whoever clicked, if they may. Returns what to tell them where it does not. */
function handleClick(engine: FeatureEngine, channel: Channel, press: ButtonClick): string | undefined {
  const services = engine.services();
  const { id, sender, conversation } = press;
  const entry = { channel: channel.id, key: `press ${id}`, sender, place: { conversation } };
  if (isLogged(services.store, channel.id, entry.key)) return undefined;
  try {
    log(services, { ...entry, outcome: "decided", reason: decideBy(engine, channel, press) });
    return undefined;
  } catch (error) {
    if (!(error instanceof PalyraError) || error.kind === "internal") throw error;
    log(services, { ...entry, outcome: "refused", reason: `A button was pressed. ${error.message}` });
    return error.message;
  }
}

function decideBy(engine: FeatureEngine, channel: Channel, { sender, value }: ButtonClick): string {
  const { store } = engine.services();
  if (!channel.enabled || !approversOf(channel).includes(sender.id)) {
    throw new PalyraError("denied", "You may not answer approvals here.");
  }
  // A client can send any value, so it must name a button that this channel was really given.
  const [id = "", button = ""] = value.split(":");
  const approval = findApproval(store, id);
  if (approval && approval.status !== "pending")
    throw new PalyraError("precondition", `Too late. ${endingOf(approval)}`);
  const choice = approval && isAskedOn(store, channel.id, id) && decisionOf(approval, button);
  if (!choice) throw new PalyraError("not_found", "That button no longer stands for anything.");

  const { status, scope } = decideApproval(engine.contextOf(callerOf(channel, sender)), { id, ...choice });
  return `The approval ${id.slice(0, 8)} was ${status}, scope ${scope}.`;
}
