import { stripVTControlCharacters } from "node:util";
import { endOf, formatCount, startOf } from "../../base/text.ts";
import { isFailureLine } from "../../schema/verification-wording.ts";

/** Most runners end with what failed, and most compilers start with it. */
const HEAD_LENGTH = 2000;
const TAIL_LENGTH = 10_000;
/** Others, such as TAP's, report a failure where it happens, among thousands of passes. */
const FAILURES_LENGTH = 6000;
const LINES_PER_FAILURE = 12;
const LINE_LENGTH = 300;

/** What is kept of a check's output of any length: its start, its end, and the failures between them. */
export class CheckOutput {
  #head = "";
  #failures = "";
  #tail = "";
  #middleLength = 0;
  /** The middle's last line, which has not ended yet. */
  #line = "";
  #linesToKeep = 0;

  add(text: string): void {
    const start = this.#tail ? "" : startOf(text, HEAD_LENGTH - this.#head.length);
    this.#head += start;
    const rest = this.#tail + text.slice(start.length);
    this.#tail = endOf(rest, TAIL_LENGTH);
    this.#addToMiddle(rest.slice(0, rest.length - this.#tail.length));
  }

  text(): string {
    const kept = this.#failures ? `, apart from these lines:]\n${this.#failures}[The end of the output:]` : ".]";
    const middle = this.#middleLength > 0 ? `\n[${formatCount(this.#middleLength)} characters cut${kept}\n` : "";
    return stripVTControlCharacters(this.#head + middle + this.#tail).trimEnd();
  }

  #addToMiddle(text: string): void {
    this.#middleLength += text.length;
    if (this.#failures.length >= FAILURES_LENGTH) return;
    const lines = (this.#line + text).split("\n").map((line) => startOf(line, LINE_LENGTH));
    this.#line = lines.pop() ?? "";
    for (const line of lines) {
      if (isFailureLine(stripVTControlCharacters(line))) this.#linesToKeep = LINES_PER_FAILURE;
      if (this.#linesToKeep-- > 0 && this.#failures.length < FAILURES_LENGTH) this.#failures += `${line}\n`;
    }
  }
}
