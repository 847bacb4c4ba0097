import { Editor } from "@earendil-works/pi-tui";
import { trimPrompt } from "../../../core/schema/slash-commands.ts";

const PASTE_START = "\u001b[200~";
const PASTE_END = "\u001b[201~";
const TAB_AS_SHOWN = "    ";

/** The library's editor turns pasted tabs into spaces and trims what it submits, and either would change a patch. */
export class PromptEditor extends Editor {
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
