import { type Component, Editor, matchesKey } from "@earendil-works/pi-tui";
import { toFailure } from "../../core/base/errors.ts";
import { oneLine } from "../../core/base/text.ts";
import type { ApprovalRequest } from "../../core/schema/approval.ts";
import type { Prompt } from "../../core/schema/events.ts";
import { trimPrompt } from "../../core/schema/slash-commands.ts";
import { Picker, type PickerRequest } from "./input/picker.ts";
import { Question, type QuestionHost } from "./input/question.ts";
import { fit } from "./lines.ts";
import type { ScrollbackTui } from "./scrollback.ts";
import { drawStatus, type Status } from "./status.ts";
import { accent, bad, dim, LIST_THEME } from "./theme.ts";
import { Transcript } from "./transcript/transcript.ts";

const PASTE_START = "\u001b[200~";
const PASTE_END = "\u001b[201~";
const TAB_AS_SHOWN = "    ";

/** The library's editor turns pasted tabs into spaces and trims what it submits, and either would change a patch. */
class PromptEditor extends Editor {
  #pastes: string[] = [];
  #draft = "";

  override handleInput(key: string): void {
    if (key.startsWith(PASTE_START) && key.includes("\t")) {
      this.#pastes.push(key.slice(PASTE_START.length, key.indexOf(PASTE_END)).replace(/\r\n?/g, "\n"));
    }
    this.#draft = this.getExpandedText();
    super.handleInput(key);
  }

  /** The text that was just `submitted`, as it was entered. A paste that was edited since stays as it is shown. */
  asEntered(submitted: string): string {
    // Enter may also have completed a word.
    let text = this.#draft.trim() === submitted ? this.#draft : submitted;
    for (const paste of this.#pastes.splice(0).filter((each) => each.trim())) {
      text = text.replace(paste.replaceAll("\t", TAB_AS_SHOWN), () => paste);
    }
    return trimPrompt(text);
  }
}

/** What the user typed, and the prompt that it makes. */
export interface Message {
  text: string;
  prompt: Prompt;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 120;
/** Anything narrower is laid out at this width, and cut. */
const MIN_WIDTH = 12;

export interface Intents {
  submit(text: string): void;
  stop(): void;
  nextMode(): void;
  leave(): void;
}

/** What is drawn, from the transcript down to the status line, and where each key goes. */
export class Screen implements Component {
  readonly editor: PromptEditor;
  transcript = new Transcript("");
  status: Status | undefined;
  /** Messages for the run that the model has yet to read. */
  steering: string[] = [];
  /** Messages that the run would not read. They are sent when it has ended. */
  readonly held: Message[] = [];
  readonly #tui: ScrollbackTui;
  readonly #intents: Intents;
  #busy: { since: number; frames: NodeJS.Timeout } | undefined;
  #question: Question | undefined;
  #picker: Picker | undefined;
  #aboutToLeave = false;
  #closed = false;

  constructor(tui: ScrollbackTui, intents: Intents) {
    this.#tui = tui;
    this.#intents = intents;
    this.editor = new PromptEditor(
      tui,
      { borderColor: dim, selectList: LIST_THEME },
      { paddingX: 2, autocompleteMaxVisible: 10 },
    );
    this.editor.onSubmit = (text) => intents.submit(this.editor.asEntered(text));
  }

  redraw(): void {
    this.#tui.requestRender();
  }

  ring(): void {
    this.#tui.terminal.write("\u0007");
  }

  complain(error: unknown): void {
    this.transcript.note(toFailure(error).message, bad);
    this.redraw();
  }

  setBusy(busy: boolean): void {
    if (busy) this.#busy ??= { since: Date.now(), frames: setInterval(() => this.redraw(), FRAME_MS).unref() };
    else {
      clearInterval(this.#busy?.frames);
      this.#busy = undefined;
    }
    this.redraw();
  }

  ask(request: ApprovalRequest, answer: QuestionHost["answer"]): void {
    const hasDraft = (): boolean => this.editor.getText() !== "";
    this.#question = new Question(request, { hasDraft, redraw: () => this.redraw(), answer });
  }

  withdrawQuestion(): void {
    this.#question = undefined;
  }

  /** Resolves to undefined if the user picks nothing. */
  pick(request: PickerRequest): Promise<string | undefined> {
    return new Promise((resolve) => {
      const close = (value?: string): void => {
        this.#picker = undefined;
        resolve(value);
      };
      this.#picker = new Picker(request, { redraw: () => this.redraw(), close, fail: (error) => this.complain(error) });
    });
  }

  /** Leaves only the transcript, for the terminal's scrollback. */
  close(): void {
    this.#closed = true;
    this.setBusy(false);
    this.#tui.renderNow();
  }

  handleInput(key: string): void {
    const confirmed = this.#aboutToLeave;
    this.#aboutToLeave = false;
    if (this.#picker || this.editor.isShowingAutocomplete()) this.#question?.holdOff();
    else if (this.#question?.take(key)) return;

    if (this.#picker) this.#picker.take(key);
    else if (matchesKey(key, "ctrl+c")) this.#interrupt(confirmed);
    else if (matchesKey(key, "ctrl+d") && !this.editor.getText()) this.#intents.leave();
    else if (matchesKey(key, "escape") && !this.editor.isShowingAutocomplete()) this.#intents.stop();
    else if (matchesKey(key, "ctrl+o")) this.#toggleFolds();
    else if (matchesKey(key, "shift+tab")) this.#intents.nextMode();
    else this.editor.handleInput(key);
  }

  invalidate(): void {
    this.transcript.invalidate();
    this.editor.invalidate();
  }

  render(columns: number): string[] {
    const width = Math.max(columns, MIN_WIDTH);
    const lines = this.transcript.render(width).concat(this.#closed ? [] : fit(this.#drawControls(width), width));
    return width > columns ? fit(lines, columns) : lines;
  }

  #toggleFolds(): void {
    this.transcript.toggleFolds();
    this.#tui.renderAll();
  }

  #interrupt(confirmed: boolean): void {
    if (this.editor.getText()) this.editor.setText("");
    else if (this.#busy) this.#intents.stop();
    else if (confirmed) this.#intents.leave();
    else this.#aboutToLeave = true;
  }

  #drawControls(width: number): string[] {
    this.editor.focused = !this.#picker;
    return [
      "",
      ...[...this.steering, ...this.held.map(({ text }) => text)].map((text) =>
        dim(`› ${oneLine(text, Math.max(width - 12, 2))} (queued)`),
      ),
      ...(this.#question?.render(width) ?? [this.#activity()]),
      ...(this.#picker ?? this.editor).render(width),
      ...(this.status ? drawStatus(this.status, width) : []),
    ];
  }

  #activity(): string {
    if (this.#aboutToLeave) return dim("  Ctrl-C again leaves.");
    if (!this.#busy) return "";
    const elapsed = Date.now() - this.#busy.since;
    const frame = SPINNER.charAt(Math.floor(elapsed / FRAME_MS) % SPINNER.length);
    const { length } = this.transcript.running;
    const work = length > 1 ? `${length} calls running` : "Working";
    return `${accent(frame)} ${dim(`${work} · ${Math.floor(elapsed / 1000)} s · Esc stops`)}`;
  }
}
