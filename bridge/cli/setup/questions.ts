import { createInterface, type Interface } from "node:readline";
import { PassThrough, Writable } from "node:stream";
import { PalyraError } from "../../../core/base/errors.ts";
import { printable } from "../../../core/base/text.ts";
import { readLines } from "../read-input.ts";

/** A script that never gives a valid answer must not be asked for ever. */
const MAX_PIPED_ANSWERS = 1000;

/** A dialogue on stderr, answered a line at a time by a person or a script. */
export class Questions {
  readonly #readline: Interface;
  readonly #lines: AsyncIterator<string, undefined>;
  #echoes = true;
  #asked = 0;
  /** Whether the input has ended, as by Ctrl-D. */
  ended = false;

  constructor() {
    const { stdin, stderr } = process;
    const output = new Writable({
      write: (bytes: Buffer, _, done) => {
        if (this.#echoes) stderr.write(bytes);
        done();
      },
    });
    this.#readline = createInterface({
      input: stdin.isTTY ? stdin : new PassThrough(),
      output: Object.assign(output, { columns: stderr.columns }),
      terminal: stdin.isTTY,
      crlfDelay: Infinity,
      // The Up key must not bring a key back.
      historySize: 0,
    });
    this.#lines = stdin.isTTY ? this.#readline[Symbol.asyncIterator]() : readLines(stdin);
    this.#readline.on("close", () => (this.ended = true));
    this.#readline.on("SIGINT", () => {
      this.close();
      stderr.write("\n");
      process.kill(process.pid, "SIGINT");
    });
  }

  say(text: string): void {
    process.stderr.write(`${printable(text)}\n`);
  }

  /** Asks until there is an answer that is not empty. */
  async text(question: string): Promise<string> {
    return required(await this.#ask(`${question}: `)) || this.text(question);
  }

  async optional(question: string): Promise<string | undefined> {
    return required(await this.#ask(`${question}: `)) || undefined;
  }

  async secret(question: string): Promise<string> {
    return required(await this.#ask(`${question}: `, { hidden: true }));
  }

  /** Enter means `byDefault`, and the end of input no. */
  async confirm(question: string, byDefault = true): Promise<boolean> {
    const answer = await this.#ask(`${question} ${byDefault ? "[Y/n]" : "[y/N]"} `);
    if (answer === "") return byDefault;
    if (answer === undefined || /^no?$/i.test(answer)) return false;
    return /^(y|yes)$/i.test(answer) || this.confirm(question, byDefault);
  }

  async pick<Item extends { id: string; label: string }>(question: string, items: Item[]): Promise<Item> {
    this.say([question, ...items.map(({ label }, index) => `  ${index + 1}. ${label}`)].join("\n"));
    for (;;) {
      const answer = (await this.text(`Choose 1 to ${items.length}`)).toLowerCase();
      const picked = items[Number(answer) - 1] ?? items.find(({ id }) => id === answer);
      if (picked) return picked;
    }
  }

  close(): void {
    this.#readline.close();
    if (!process.stdin.isTTY) process.stdin.destroy();
  }

  async #ask(question: string, { hidden = false } = {}): Promise<string | undefined> {
    const { isTTY } = process.stdin;
    if (!isTTY && ++this.#asked > MAX_PIPED_ANSWERS) {
      throw new PalyraError("invalid", `The input is over the limit of ${MAX_PIPED_ANSWERS} answers.`);
    }
    this.#readline.setPrompt(printable(question));
    if (isTTY && !this.ended) this.#readline.prompt();
    else process.stderr.write(printable(question));
    this.#echoes = !hidden;
    const { value } = await this.#lines.next();
    this.#echoes = true;
    if (hidden || !isTTY || value === undefined) process.stderr.write("\n");
    return value?.trim();
  }
}

function required(answer: string | undefined): string {
  if (answer !== undefined) return answer;
  throw new PalyraError("invalid", "The input ended before setup did. From a script, use palyra auth login.");
}
