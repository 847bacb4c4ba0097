import { Input, matchesKey } from "@earendil-works/pi-tui";
import type { InputOf } from "../../../core/app/operations.ts";
import { printable } from "../../../core/base/text.ts";
import type { ApprovalRequest } from "../../../core/schema/approval.ts";
import { choicesFor } from "../../../core/schema/choices.ts";
import { hang } from "../lines.ts";
import { accent, bold, dim, plain, warning } from "../theme.ts";

/** Enter counts only after the keyboard has been still for this long with the question in view. */
const STILL_MS = 500;

type Answer = InputOf<"approvals.decide">;

export interface QuestionHost {
  hasDraft(): boolean;
  redraw(): void;
  answer(answer: Answer): void;
}

/**
 * An approval prompt. No letter answers it: whatever is typed goes on into the editor, and so does Enter while there
 * is a draft. So nothing that was meant for the editor can decide.
 */
export class Question {
  readonly #request: ApprovalRequest;
  readonly #host: QuestionHost;
  /** The one with no answer asks for a reason. */
  readonly #options: { label: string; answer?: Answer }[];
  readonly #stillness: NodeJS.Timeout;
  #selected = 0;
  #still = false;
  #leftDraft = false;
  #reason: Input | undefined;

  constructor(request: ApprovalRequest, host: QuestionHost) {
    this.#request = request;
    this.#host = host;
    const id = request.approval_id;
    const choices = choicesFor(request.offers).map(({ label, decision, scope }) => ({
      label,
      answer: { id, decision, scope },
    }));
    this.#options = [...choices, { label: "Deny, and say why" }];
    this.#stillness = setTimeout(() => {
      this.#still = true;
      host.redraw();
    }, STILL_MS).unref();
  }

  /** Returns whether the key was for the question. */
  take(key: string): boolean {
    if (this.#reason && !matchesKey(key, "ctrl+c")) {
      this.#reason.handleInput(key);
      return true;
    }
    const step = Number(matchesKey(key, "down")) - Number(matchesKey(key, "up"));
    if (this.#hasKeys() && step !== 0) {
      this.#selected = (this.#selected + step + this.#options.length) % this.#options.length;
      return true;
    }
    if (this.#hasKeys() && matchesKey(key, "enter")) {
      if (this.#still) this.#choose();
      else this.#stillness.refresh();
      return true;
    }
    this.holdOff();
    return (this.#leftDraft = matchesKey(key, "tab"));
  }

  /** For a key that went elsewhere. */
  holdOff(): void {
    this.#still = false;
    this.#leftDraft = false;
    this.#stillness.refresh();
  }

  render(width: number): string[] {
    const { summary, cause } = this.#request;
    const inner = width - 2;
    const heading = [...hang("", bold(printable(summary)), inner), ...hang("", printable(cause), inner).map(dim)];
    const body = this.#reason?.render(inner) ?? this.#drawOptions(inner);
    const lines = [...heading, "", ...body, "", dim(this.#hint())];
    return lines.map((line) => `${warning("┃")} ${line}`);
  }

  #hasKeys(): boolean {
    return this.#leftDraft || !this.#host.hasDraft();
  }

  #drawOptions(width: number): string[] {
    const ready = this.#still && this.#hasKeys();
    return this.#options.flatMap(({ label }, index) => {
      const selected = index === this.#selected && this.#hasKeys();
      const paint = selected ? accent : plain;
      return hang(selected ? "→ " : "  ", printable(label), width).map(ready ? paint : dim);
    });
  }

  #hint(): string {
    if (this.#reason) return "Enter denies · Esc goes back";
    if (!this.#hasKeys()) return "Tab comes here, and keeps your draft";
    return this.#still ? "↑↓ choose · Enter confirms · Esc stops the run" : "↑↓ choose";
  }

  #choose(): void {
    const answer = this.#options[this.#selected]?.answer;
    if (answer) return this.#host.answer(answer);
    this.#reason = new Input({ prompt: "Why? " });
    this.#reason.focused = true;
    this.#reason.onEscape = () => (this.#reason = undefined);
    this.#reason.onSubmit = (reason) => this.#host.answer({ id: this.#request.approval_id, decision: "deny", reason });
  }
}
