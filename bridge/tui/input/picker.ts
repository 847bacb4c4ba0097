import { Input, matchesKey, type SelectItem, SelectList } from "@earendil-works/pi-tui";
import { oneLine } from "../../../core/base/text.ts";
import { bold, dim, LIST_THEME } from "../theme.ts";

const VISIBLE_ITEMS = 8;
const MAX_LABEL_LENGTH = 200;
const LAYOUT = { minPrimaryColumnWidth: 14, maxPrimaryColumnWidth: 52 };

export interface PickerRequest {
  title: string;
  /** The value in force. */
  current: string | null;
  find(query: string): SelectItem[] | Promise<SelectItem[]>;
}

export interface PickerHost {
  redraw(): void;
  close(value?: string): void;
  fail(error: unknown): void;
}

/** A list that narrows as the user types. */
export class Picker {
  readonly #request: PickerRequest;
  readonly #host: PickerHost;
  readonly #query = new Input({ prompt: "  ", placeholder: "Type to search", placeholderStyle: dim });
  #list: SelectList | undefined;
  /** Searches run in order, and Enter waits for them, so that it picks from the list for all that was typed. */
  #searched = Promise.resolve();

  constructor(request: PickerRequest, host: PickerHost) {
    this.#request = request;
    this.#host = host;
    this.#query.focused = true;
    this.#after(() => this.#search(""));
  }

  take(key: string): void {
    if (matchesKey(key, "escape") || matchesKey(key, "ctrl+c")) return this.#host.close();
    if (matchesKey(key, "up") || matchesKey(key, "down") || matchesKey(key, "enter")) {
      return this.#after(() => this.#list?.handleInput(key));
    }
    this.#query.handleInput(key);
    const query = this.#query.getValue().trim();
    this.#after(() => this.#search(query));
  }

  render(width: number): string[] {
    const rule = dim("─".repeat(width));
    const heading = `  ${bold(this.#request.title)}  ${dim("↑↓ choose · Enter confirms · Esc closes")}`;
    const items = this.#list?.render(width) ?? [dim("  Nothing matches.")];
    return [rule, heading, ...this.#query.render(width), "", ...items, rule];
  }

  #after(step: () => void | Promise<void>): void {
    this.#searched = this.#searched.then(step).then(
      () => this.#host.redraw(),
      (error: unknown) => this.#host.fail(error),
    );
  }

  async #search(query: string): Promise<void> {
    const { current } = this.#request;
    const items = (await this.#request.find(query)).map((item) => ({
      ...item,
      label: oneLine(item.label, MAX_LABEL_LENGTH) + (item.value === current ? " ✓" : ""),
    }));
    this.#list = items.length > 0 ? new SelectList(items, VISIBLE_ITEMS, LIST_THEME, LAYOUT) : undefined;
    if (!this.#list) return;
    if (!query) this.#list.setSelectedIndex(items.findIndex(({ value }) => value === current));
    this.#list.onSelect = ({ value }) => this.#host.close(value);
  }
}
