import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { endOf, startOf } from "../../base/text.ts";
import { maskerOf, type WorkContext } from "../../services/workspace/workspace.ts";

const HEAD_LENGTH = 8000;
const TAIL_LENGTH = 22_000;
const MAX_SHOWN_LENGTH = 256 * 1024;
const MAX_SAVED_BYTES = 15 * 1024 * 1024;
const KEPT_FOR_MS = 7 * 24 * 60 * 60 * 1000;

/** A command's output in flat memory: live for the user, both ends for the model, and whole in a file once it is long. */
export class CommandOutput {
  readonly #folder: string;
  readonly #show: (text: string) => void;
  #head = "";
  #tail = "";
  #length = 0;
  #saved: { file: string; bytes: number; complete: boolean } | undefined;

  constructor(folder: string, show: (text: string) => void = () => {}) {
    this.#folder = folder;
    this.#show = show;
  }

  add(text: string): void {
    const showable = MAX_SHOWN_LENGTH - this.#length;
    if (showable >= text.length) this.#show(text);
    else if (showable >= 0) this.#show(`${startOf(text, showable)}\n[Live output ends here; the command goes on.]\n`);

    this.#length += text.length;
    if (this.#length > HEAD_LENGTH + TAIL_LENGTH) this.#save(this.#saved ? text : this.#head + this.#tail + text);
    const start = this.#tail ? "" : startOf(text, HEAD_LENGTH - this.#head.length);
    this.#head += start;
    this.#tail = endOf(this.#tail + text.slice(start.length), HEAD_LENGTH + TAIL_LENGTH - this.#head.length);
  }

  forModel(): string {
    if (!this.#saved) return stripVTControlCharacters(this.#head + this.#tail);
    const { file, bytes, complete } = this.#saved;
    const kept = `${complete ? "All the output is" : `Its first ${bytes} bytes are`} in ${file}: use search or read_file.`;
    const advice = bytes > 0 ? kept : "Run it again through grep, head or tail to see them.";
    const cut = `[${this.#length - this.#head.length - this.#tail.length} characters cut. ${advice}]`;
    return stripVTControlCharacters(`${this.#head}\n${cut}\n${this.#tail}`);
  }

  #save(text: string): void {
    const saved = (this.#saved ??= { file: join(this.#folder, `${randomUUID()}.log`), bytes: 0, complete: true });
    saved.complete &&= saved.bytes < MAX_SAVED_BYTES;
    if (!saved.complete) return;
    try {
      if (saved.bytes === 0) prepareFolder(this.#folder);
      appendFileSync(saved.file, text);
      saved.bytes += Buffer.byteLength(text);
    } catch {
      // A full disk must not end the command. The result says how much was kept.
      saved.complete = false;
    }
  }
}

/** Text that has come all at once, masked, cut and kept as a command's output is. */
export async function bounded(text: string, context: WorkContext): Promise<string> {
  const output = new CommandOutput(context.outputFolder);
  output.add((await maskerOf(context)).mask(text));
  return output.forModel();
}

/** Creates a session's folder, and removes those of sessions that have saved nothing for a week. */
function prepareFolder(folder: string): void {
  mkdirSync(dirname(folder), { recursive: true, mode: 0o700 });
  for (const name of readdirSync(dirname(folder))) {
    const sibling = join(dirname(folder), name);
    if (Date.now() - statSync(sibling).mtimeMs > KEPT_FOR_MS) rmSync(sibling, { recursive: true, force: true });
  }
  mkdirSync(folder, { recursive: true });
}
