const POLL_MS = 50;

/** Tells one reader that its topic may have changed since it last looked. */
class Subscription {
  #changed = false;
  #failure: unknown;
  #wake: (() => void) | undefined;
  readonly close: () => void;

  constructor(close: () => void) {
    this.close = close;
  }

  /** Resolves at once for a change made since the last call, so none can slip between a read and this wait. */
  async next(signal: AbortSignal): Promise<void> {
    if (!this.#changed && !signal.aborted) {
      const wake = (): void => this.#wake?.();
      signal.addEventListener("abort", wake);
      await new Promise<void>((resolve) => (this.#wake = resolve));
      signal.removeEventListener("abort", wake);
    }
    this.#changed = false;
    if (this.#failure) throw this.#failure;
  }

  mark(failure?: unknown): void {
    this.#changed = true;
    this.#failure ??= failure;
    this.#wake?.();
  }
}

/** Wakes readers: by topic for this process's writes, and all of them for another's, which only polling can see. */
export class Changes {
  readonly #topics = new Map<string, Set<Subscription>>();
  readonly #dataVersion: () => number;
  #poller: NodeJS.Timeout | undefined;

  constructor(dataVersion: () => number) {
    this.#dataVersion = dataVersion;
  }

  subscribe(topic: string): Subscription {
    const subscriptions = this.#topics.get(topic) ?? new Set();
    const subscription = new Subscription(() => {
      if (subscriptions.delete(subscription) && subscriptions.size === 0) this.#topics.delete(topic);
      if (this.#topics.size === 0) this.stop();
    });
    this.#poller ??= this.#poll();
    this.#topics.set(topic, subscriptions.add(subscription));
    return subscription;
  }

  /** Whether anybody in this process follows the topic. */
  hasReaders(topic: string): boolean {
    return this.#topics.has(topic);
  }

  /** With a `failure`, the topic's readers throw it: what they wait for could not be written. */
  notify(topic: string, failure?: unknown): void {
    for (const subscription of this.#topics.get(topic) ?? []) subscription.mark(failure);
  }

  stop(): void {
    clearInterval(this.#poller);
    this.#poller = undefined;
  }

  #poll(): NodeJS.Timeout {
    let seen = this.#dataVersion();
    const notifyAll = (failure?: unknown): void => this.#topics.forEach((_, topic) => this.notify(topic, failure));
    return setInterval(() => {
      try {
        const version = this.#dataVersion();
        if (version !== seen) notifyAll();
        seen = version;
      } catch (error) {
        notifyAll(error);
      }
    }, POLL_MS);
  }
}
