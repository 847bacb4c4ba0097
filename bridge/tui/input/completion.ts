import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import {
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  fuzzyFilter,
  type SlashCommand,
} from "@earendil-works/pi-tui";
import { printable } from "../../../core/base/text.ts";
import type { PromptPart } from "../../../core/schema/events.ts";

const MAX_SUGGESTIONS = 30;
const MENTION = /(?<!\S)@(?:"([^"]+)"|(\S+))/g;
const OPEN_MENTION = /(?<!\S)@(?:"([^"]*)|([^\s"]*))$/;

interface Sources {
  commands(): Promise<SlashCommand[]>;
  files(): Promise<string[]>;
}

/** Completes commands, paths and `@` mentions. The library's own search for mentions needs `fd`. */
export class Completion extends CombinedAutocompleteProvider {
  readonly #sources: Sources;
  /** The library reads this array, which is filled again while a command is typed, so that a new command shows at once. */
  readonly #commands: SlashCommand[];
  /** Listed once for each mention. */
  #files: Promise<string[]> | undefined;

  constructor(root: string, sources: Sources) {
    const commands: SlashCommand[] = [];
    super(commands, root);
    this.#commands = commands;
    this.#sources = sources;
  }

  override async getSuggestions(
    lines: string[],
    row: number,
    column: number,
    options: { signal: AbortSignal; force?: boolean },
  ): Promise<AutocompleteSuggestions | null> {
    const typed = lines[row]?.slice(0, column) ?? "";
    if (/^\s*\/[^\s/]*$/.test(typed)) this.#commands.splice(0, Infinity, ...(await this.#sources.commands()));
    const mention = OPEN_MENTION.exec(typed);
    const found = mention ? await this.#mentioned(mention) : await super.getSuggestions(lines, row, column, options);
    const items = found?.items.filter(({ value }) => value === printable(value) && !value.includes("\n")) ?? [];
    return found && items.length > 0 ? { ...found, items } : null;
  }

  override applyCompletion(
    ...completion: Parameters<CombinedAutocompleteProvider["applyCompletion"]>
  ): ReturnType<CombinedAutocompleteProvider["applyCompletion"]> {
    const [lines, cursorLine, cursorCol, , prefix] = completion;
    // Fast typing outruns the menu, whose items are then for text that is no longer there.
    if (!lines[cursorLine]?.slice(0, cursorCol).endsWith(prefix)) return { lines, cursorLine, cursorCol };
    this.#files = undefined;
    return super.applyCompletion(...completion);
  }

  async #mentioned([prefix, quoted, bare]: RegExpExecArray): Promise<AutocompleteSuggestions> {
    if (prefix === "@" || !this.#files) this.#files = this.#sources.files();
    const paths = fuzzyFilter(await this.#files, quoted ?? bare ?? "", (path) => path).slice(0, MAX_SUGGESTIONS);
    return {
      prefix,
      items: paths.map((path) => ({ label: path, value: /\s/.test(path) ? `@"${path}"` : `@${path}` })),
    };
  }
}

/** A link for each `@path` in `text` that exists. Punctuation may follow it. */
export function linksIn(text: string, root: string): PromptPart[] {
  const names = Array.from(text.matchAll(MENTION)).flatMap(([, quoted, bare = ""]) => {
    const spellings = quoted ? [quoted] : [bare, bare.replace(/[.,;:!?)]+$/, "")];
    return spellings.find((name) => name && existsSync(resolve(root, name))) ?? [];
  });
  return [...new Set(names)].map((name) => ({ type: "link", name, uri: pathToFileURL(resolve(root, name)).href }));
}
