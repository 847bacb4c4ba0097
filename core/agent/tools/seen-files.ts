import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { unlessItFails } from "../../base/errors.ts";
import { realLocation, resolvePath } from "../../base/paths.ts";
import { sha256 } from "../../base/sha256.ts";
import type { Action } from "../../schema/action.ts";
import type { EditedText, StoredEvent } from "../../schema/events.ts";
import { type ViewEntry, viewOf } from "../../services/sessions/compacted-view.ts";
import { MAX_LINE_LENGTH, parseNumberedLines } from "./read-file.ts";

/** How `readLinked` introduces the lines of a file that a prompt mentions. */
const MENTION = /^The user points at ([^\n]+):\n(.*)$/s;

interface SeenFile {
  /** Of the last text that the model knew whole. */
  digest?: string;
  /** What it has read since it last edited the file. A line that it has not read is undefined. */
  lines?: (string | undefined)[];
}

/** Identifies a text as a model sees it, which is without its BOM and the kind of its line endings. */
export function textDigest(content: Buffer | string): string {
  return sha256(bareText(content));
}

/**
 * What the model knows of files' contents. It is worked out from the conversation as the model is sent it, so it is
 * the same in every process, and leaves out what a reset, a rewind, a compaction or a subagent keeps from the model.
 */
export class SeenFiles {
  readonly #root: string;
  readonly #files = new Map<string, SeenFile>();
  readonly #wholeTexts = new Set<string>();
  /** Each command, with the digest of its output, until the model learns more of a file that it names. */
  #printed: { command: string; digest: string }[] = [];

  constructor(root: string, history: StoredEvent[]) {
    this.#root = root;
    const actions = new Map(
      history.flatMap((event) => (event.type === "tool.proposed" ? [[event.call_id, event.action]] : [])),
    );
    const view = viewOf(history);
    // The model wrote all the calls of its last reply before it had the result of any.
    const lastReply = view.findLastIndex(({ type }) => type === "assistant.message");
    for (const [index, entry] of view.entries()) {
      if (entry.type === "tool.finished") this.#addEdits(entry.edited ?? []);
      if (index < lastReply)
        this.#addShown(entry, entry.type === "tool.finished" ? actions.get(entry.call_id) : undefined);
    }
  }

  /** Why the model may not replace `content`, with what it can do instead. Undefined if it has seen all of it. */
  objection(path: string, content: Buffer): string | undefined {
    const current = bareText(content).split("\n");
    const digest = textDigest(content);
    const file = this.#files.get(path) ?? {};
    if (digest === file.digest || digest === textDigest("") || this.#wasPrinted(path, content)) return undefined;

    const wayOut = "Read it with read_file and write it in a later reply, or change a part of it with edit_file.";
    const unread = file.lines?.length === current.length ? file.lines.indexOf(undefined) : -1;
    if (!file.digest && !file.lines) return `it exists, and you have not read it. ${wayOut}`;
    if (unread < 0) return `it has changed since you last saw it. ${wayOut}`;
    if ((current[unread]?.length ?? 0) > MAX_LINE_LENGTH) {
      return `line ${unread + 1} is too long to be read whole. Change the file with edit_file, or print it with cat first.`;
    }
    return `you have read only part of it. Read the rest with read_file, from offset=${unread + 1}, or use edit_file.`;
  }

  #addShown(entry: ViewEntry, action: Action | undefined): void {
    if (entry.type === "tool.finished" && entry.status === "completed") {
      if (action?.type === "read" && action.how === "file") this.#addLines(action.path, entry.output);
      if (action?.type === "command") this.#addOutput(action.command, entry.output);
    }
    if (entry.type === "context") {
      const [, name, lines] = MENTION.exec(entry.text) ?? [];
      if (name && lines) this.#addLines(resolvePath(this.#root, name), lines);
    }
    for (const part of entry.type === "user.message" ? entry.prompt : []) {
      const path = part.type === "resource" && wholeFileAt(part.uri);
      if (path) this.#set(realLocation(path), { digest: textDigest(part.text) });
    }
  }

  #addLines(spelled: string, output: string): void {
    const shown = parseNumberedLines(output);
    if (!shown) return;
    const path = realLocation(spelled);
    const earlier = this.#files.get(path);
    const isSameLength = earlier?.lines?.length === shown.total;
    const lines = (isSameLength && earlier.lines) || Array.from<string | undefined>({ length: shown.total });
    for (const [index, line] of shown.lines.entries()) lines[shown.first - 1 + index] = line;
    this.#set(path, { lines, digest: lines.includes(undefined) ? earlier?.digest : sha256(lines.join("\n")) });
  }

  #addOutput(command: string, output: string): void {
    const digest = textDigest(output);
    this.#printed.push({ command, digest });
    this.#wholeTexts.add(digest);
  }

  /** The model knows the result of its own edit if it knew the text that the edit started from. */
  #addEdits(edits: EditedText[]): void {
    for (const { path, before, after } of edits) {
      if (before === null || this.#wholeTexts.has(before)) this.#set(path, { digest: after });
    }
  }

  #set(path: string, file: SeenFile): void {
    this.#files.set(path, file);
    if (!file.digest) return;
    this.#wholeTexts.add(file.digest);
    this.#printed = this.#printed.filter(({ command }) => !command.includes(basename(path)));
  }

  /** As by `cat`, which is also the only way to see a very long line. */
  #wasPrinted(path: string, content: Buffer): boolean {
    const digest = textDigest(content.toString().trimEnd());
    return this.#printed.some((printed) => printed.digest === digest && printed.command.includes(basename(path)));
  }
}

function bareText(content: Buffer | string): string {
  const text = content.toString().replaceAll("\r\n", "\n");
  return text.slice(text.startsWith("\ufeff") ? 1 : 0, text.endsWith("\n") ? -1 : undefined);
}

/** The path of a `file:` address, unless the address names only some lines. */
function wholeFileAt(uri: string): string | undefined {
  return unlessItFails(() => (new URL(uri).hash ? undefined : fileURLToPath(uri)));
}
