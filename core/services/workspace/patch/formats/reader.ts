import { type ErrorKind, PalyraError } from "../../../../base/errors.ts";
import { type Bytes, isBlank, quote } from "../lines.ts";

export const ENVELOPE_FILE = /^\*{3} *(add|update|delete) +file *:(.*)/is;
export const ENVELOPE_BEGIN = /^\*{3} *begin +patch\b/i;
export const ENVELOPE_END = /^\*{3} *end +patch\b/i;
export const END_OF_FILE = /^\*{3} *end +of +file\b/i;
export const MOVE_TO = /^\*{3} *move +to *:(.*)/is;
export const FENCE = /^(```|~~~)/;

/** A position in a patch's lines, which have lost their "\n" and kept any "\r". */
export class PatchReader {
  readonly endsWithNewline: boolean;
  readonly #lines: Bytes[];
  #index = 0;

  constructor(lines: Bytes[], endsWithNewline: boolean) {
    this.#lines = lines;
    this.endsWithNewline = endsWithNewline;
  }

  get done(): boolean {
    return this.#index >= this.#lines.length;
  }

  get lineNumber(): number {
    return this.#index + 1;
  }

  has(ahead: number): boolean {
    return this.#index + ahead < this.#lines.length;
  }

  /** Empty outside the patch. */
  peek(ahead = 0): Bytes {
    return this.#lines[this.#index + ahead] ?? "";
  }

  take(): Bytes {
    return this.#lines[this.#index++] ?? "";
  }

  skipBlankLines(): void {
    while (!this.done && isBlank(this.peek())) this.#index++;
  }

  /** Whether "---" and "+++" lines start here. Inside a hunk they may be a removed line and an added one. */
  atSides(ahead = 0): boolean {
    return this.peek(ahead).startsWith("--- ") && this.peek(ahead + 1).startsWith("+++ ");
  }

  /** Whether "---", "+++" and "@@" lines start here. */
  atNamePair(ahead = 0): boolean {
    return this.atSides(ahead) && (this.peek(ahead + 2) || this.peek(ahead + 3)).startsWith("@@");
  }

  error(problem: string, lineNumber = this.lineNumber, kind: ErrorKind = "invalid"): PalyraError {
    return new PalyraError(kind, `Line ${lineNumber} of the patch: ${problem}`);
  }

  /** An error about the current line, which it quotes. */
  unexpected(problem: string, kind?: ErrorKind): PalyraError {
    return this.error(`${quote(this.peek())} ${problem}`, this.lineNumber, kind);
  }
}
