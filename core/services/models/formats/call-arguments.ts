import { isJsonObject } from "../history.ts";

/** Nested arguments may seem to start over once or twice. Past this, appending would only cost memory. */
const MOST_CHANCE_RESTARTS = 8;

/**
 * A call's arguments as they stream. Each fragment should follow the one before, but some servers send all that they
 * have so far, each time or once more at the end. Only the finished text shows which it was, so both readings are kept.
 */
export class CallArguments {
  #appended = "";
  #restarted = "";
  #restarts = 0;

  add(fragment: string): void {
    const startsOver = this.#isResentIn(fragment);
    if (startsOver) this.#restarts++;
    this.#restarted = startsOver ? fragment : this.#restarted + fragment;
    this.#appended = this.#restarts > MOST_CHANCE_RESTARTS ? this.#restarted : this.#appended + fragment;
  }

  get text(): string {
    return this.#restarts === 0 || isJsonObject(this.#appended) ? this.#appended : this.#restarted;
  }

  /** Some servers close the unfinished JSON each time, so what closes it is left out of the comparison. */
  #isResentIn(fragment: string): boolean {
    if (this.#restarted === "" || !fragment.trimStart().startsWith("{")) return false;
    return fragment.startsWith(this.#restarted.replace(/["\]}]{1,8}$/, ""));
  }
}
