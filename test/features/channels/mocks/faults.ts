import { Refusal } from "./server.ts";

/** Timers may fire a little before the clock says that they are due. */
const TIMER_SLACK_MS = 20;

/** The failures that a test has ordered for the bot's next posts and edits. */
export class Faults {
  #ordered = [];
  #limitedUntil = 0;

  get left() {
    return this.#ordered.length;
  }

  add(fault) {
    this.#ordered.push(fault);
  }

  /** Answers with `write`, or with the platform's own `tooMany(seconds)` or `broken` response. */
  around(write, { tooMany, broken }) {
    const leftMs = this.#limitedUntil - performance.now();
    if (leftMs > TIMER_SLACK_MS)
      throw new Refusal("did not wait out the rate limit", tooMany(Math.ceil(leftMs / 1000)));
    const fault = this.#ordered.shift();
    if (!fault) return write();
    if (fault.seconds !== undefined) {
      this.#limitedUntil = performance.now() + fault.seconds * 1000;
      return tooMany(fault.saidSeconds);
    }
    if (fault.afterStoring) write();
    return broken;
  }
}
