import { stripVTControlCharacters, styleText } from "node:util";
import { oneLine, printable } from "../../../core/base/text.ts";
import { messageToUser } from "../../../core/schema/action.ts";
import type { Update } from "../../../core/schema/events.ts";
import { type CallItem, isShownByDiff, threadMark, TranscriptReducer } from "../../../core/schema/transcript.ts";
import { renderDiff } from "../diff.ts";

const SUMMARY_LENGTH = 200;

/** A run as a person reads it: the answer on stdout, and the work around it on stderr. */
export class Transcript {
  readonly #root: string;
  readonly #answer: NodeJS.WriteStream | undefined;
  readonly #reducer = new TranscriptReducer();
  /** The call whose lines were printed last. */
  #lastCall: CallItem | undefined;
  #openLine: { channel: string; stream: NodeJS.WriteStream } | undefined;

  /** Without `answer`, only the work is shown. */
  constructor(root: string, answer?: NodeJS.WriteStream) {
    this.#root = root;
    this.#answer = answer;
  }

  show(update: Update): void {
    const change = this.#reducer.apply(update);
    const item = change?.item;
    if (item?.type === "reply" && item.thread) return;
    // A reply may yet be retried. A person sees that happen, but a program must get only the one that is kept.
    const waitsForWhole = !this.#answer?.isTTY;
    if (item?.type === "call" && (update.type === "delta" || item.problem)) this.#returnTo(item);
    if (update.type === "delta") {
      if (update.channel !== "text" || !waitsForWhole) this.#stream(update.channel, update.text);
      return;
    }
    if (item?.type === "reply" && item.status !== "discarded" && waitsForWhole) this.#stream("text", item.text);
    // Another call's events must not break a line of output that goes on.
    if (item && (item.type !== "call" || item === this.#lastCall || change?.isNew)) this.#endLine();
    if (item?.type === "notice" || item?.type === "compaction") this.#line("yellow", printable(item.text));
    if (change?.type === "tool.proposed") this.#proposal(change.item);
    if (item?.type === "subagent" && item.agent === "explore" && item.status === "completed") {
      this.#lastCall = undefined;
      this.#line("cyan", `↳ [${printable(item.name)}] Done.`);
    }
    if (item?.type === "call" && item.problem) this.#line("red", `  ${oneLine(item.problem, SUMMARY_LENGTH)}`);
  }

  /** Calls that run together print in turns, so each turn begins by naming its call. */
  #returnTo(call: CallItem): void {
    if (call === this.#lastCall) return;
    this.#lastCall = call;
    this.#endLine();
    this.#line("cyan", `… ${oneLine(threadMark(call) + call.text, SUMMARY_LENGTH)}`);
  }

  #proposal(call: CallItem): void {
    this.#lastCall = call;
    const { action } = call.proposal;
    const spoken = messageToUser(action);
    if (spoken && this.#answer) this.#stream("text", `${spoken}\n`);
    else if (spoken) this.#line("cyan", printable(spoken));
    if (action?.type === "question") return;
    const mark = printable(threadMark(call));
    if (action?.type === "command") return this.#line("cyan", `${mark}$ ${printable(action.command)}`);
    if (!isShownByDiff(call)) this.#line("cyan", `${mark || "* "}${oneLine(call.text, SUMMARY_LENGTH)}`);
    if (action?.type !== "edit" || action.files.length === 0) return;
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
