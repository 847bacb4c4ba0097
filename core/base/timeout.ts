const MOST_STEPS = 100;
const SHORTEST_STEP_MS = 250;
/** A step that ends later than this after its time was held up by a suspension. */
const LATE_MS = 1000;

/**
 * A timeout that leaves out the time in which this process was suspended, as by Ctrl-Z or a paused machine. A plain timer
 * fires as the process wakes, before it has read the answer that came meanwhile. It does not keep the process alive.
 */
export class Timeout {
  readonly #ms: number;
  readonly #onExpiry: () => void;
  #timer: NodeJS.Timeout | undefined;
  /** When it expires, unless the process is suspended first. */
  #deadline = 0;
  #restartedAt: number | undefined;
  #pausedWithMs = 0;

  constructor(ms: number, onExpiry: () => void) {
    this.#ms = ms;
    this.#onExpiry = onExpiry;
    this.#wait(ms);
  }

  /** A stream calls it for each event, so a timer that is set is left to notice. */
  restart(): void {
    if (this.#timer) this.#restartedAt = performance.now();
    else this.#wait(this.#ms);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  pause(): void {
    this.stop();
    this.#pausedWithMs = Math.max(
      0,
      (this.#restartedAt === undefined ? this.#deadline : this.#restartedAt + this.#ms) - performance.now(),
    );
  }

  resume(): void {
    this.#wait(this.#pausedWithMs);
  }

  #wait(leftMs: number): void {
    const stepMs = Math.min(leftMs, Math.max(SHORTEST_STEP_MS, this.#ms / MOST_STEPS));
    const start = performance.now();
    this.#deadline = start + leftMs;
    this.#restartedAt = undefined;
    this.#timer = setTimeout(() => {
      const now = performance.now();
      const passedMs = Math.max(stepMs, now - start);
      const restartedAt = this.#restartedAt;
      const [hadMs, usedMs] = restartedAt === undefined ? [leftMs, passedMs] : [this.#ms, now - restartedAt];
      this.#timer = undefined;
      if (passedMs > stepMs + LATE_MS) this.#wait(hadMs);
      else if (usedMs < hadMs) this.#wait(hadMs - usedMs);
      else this.#onExpiry();
    }, stepMs).unref();
  }
}

/** `AbortSignal.timeout`, as a `Timeout` counts. */
export function timeoutSignal(ms: number): AbortSignal {
  const abort = new AbortController();
  new Timeout(ms, () => abort.abort(new DOMException("The operation timed out.", "TimeoutError")));
  return abort.signal;
}
