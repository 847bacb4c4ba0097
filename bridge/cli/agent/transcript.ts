import { stripVTControlCharacters, styleText } from "node:util";
import { describeCompaction, isCompactionEvent } from "../../../core/agent/compaction/wording.ts";
import { oneLine, printable } from "../../../core/base/text.ts";
import { messageToUser } from "../../../core/schema/action.ts";
import { answerOf, type EventOf, type Update } from "../../../core/schema/events.ts";
import { renderDiff } from "../diff.ts";

const SUMMARY_LENGTH = 200;

/** A run as a person reads it: the answer on stdout, and the work around it on stderr. */
export class Transcript {
  readonly #root: string;
  readonly #answer: NodeJS.WriteStream | undefined;
  #openLine: { channel: string; stream: NodeJS.WriteStream } | undefined;
  #inSubagent = false;

  /** Without `answer`, only the work is shown. */
  constructor(root: string, answer?: NodeJS.WriteStream) {
    this.#root = root;
    this.#answer = answer;
  }

  show(update: Update): void {
    // A subagent's words are for its parent, and no part of the answer.
    const isTalk = update.type === "assistant.message" || (update.type === "delta" && update.channel !== "output");
    if (this.#inSubagent && isTalk) return;
    if (update.type === "subagent.started") this.#inSubagent = true;
    if (update.type === "subagent.finished") this.#inSubagent = false;
    // A reply may yet be retried. A person sees that happen, but a program must get only the one that is kept.
    const waitsForWhole = !this.#answer?.isTTY;
    if (update.type === "delta") {
      if (update.channel !== "text" || !waitsForWhole) this.#stream(update.channel, update.text);
      return;
    }
    if (update.type === "assistant.message" && update.incomplete !== "discarded" && waitsForWhole) {
      this.#stream("text", answerOf(update));
    }
    this.#endLine();
    if (update.type === "notice") this.#line("yellow", printable(update.text));
    if (isCompactionEvent(update)) this.#line("yellow", printable(describeCompaction(update)));
    if (update.type === "tool.proposed") this.#proposal(update);
    if (update.type === "tool.finished" && update.status !== "completed") {
      const summary = update.streamed ? update.output.slice(update.output.lastIndexOf("\n") + 1) : update.output;
      this.#line(
        "red",
        `  ${oneLine(update.status === "denied" ? withoutLastLine(update.output) : summary, SUMMARY_LENGTH)}`,
      );
    }
  }

  #proposal({ title, action }: EventOf<"tool.proposed">): void {
    const spoken = messageToUser(action);
    if (spoken && this.#answer) this.#stream("text", `${spoken}\n`);
    else if (spoken) this.#line("cyan", printable(spoken));
    if (action?.type === "question") return;
    const mark = this.#inSubagent ? "↳ " : "";
    if (action?.type === "command") return this.#line("cyan", `${mark}$ ${printable(action.command)}`);
    if (action?.type !== "edit") return this.#line("cyan", `${mark || "* "}${oneLine(title, SUMMARY_LENGTH)}`);
    process.stderr.write(`${mark}${renderDiff(action.files, this.#root, process.stderr)}\n`);
  }

  #stream(channel: string, text: string): void {
    const stream = channel === "text" ? this.#answer : process.stderr;
    if (!stream || !text || (channel === "thinking" && !stream.isTTY)) return;
    if (this.#openLine?.channel !== channel) this.#endLine();
    // A progress bar's carriage returns are better shown as lines than as escapes.
    const plain = channel === "output" ? stripVTControlCharacters(text).replace(/\r\n?/g, "\n") : text;
    stream.write(channel === "text" ? printable(plain) : styleText("dim", printable(plain), { stream }));
    this.#openLine = plain.endsWith("\n") ? undefined : { channel, stream };
  }

  #endLine(): void {
    this.#openLine?.stream.write("\n");
    this.#openLine = undefined;
  }

  #line(colour: "cyan" | "red" | "yellow", text: string): void {
    process.stderr.write(`${styleText(colour, text, { stream: process.stderr })}\n`);
  }
}

/** The last line of a denial is advice for the model. */
function withoutLastLine(text: string): string {
  return text.replace(/\n.*$/, "");
}
