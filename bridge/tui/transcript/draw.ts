import { stripVTControlCharacters } from "node:util";
import { Markdown } from "@earendil-works/pi-tui";
import { nameOf } from "../../../core/base/http/address.ts";
import { count, oneLine, printable, startOf } from "../../../core/base/text.ts";
import type { PlanStep } from "../../../core/schema/action.ts";
import type { Prompt } from "../../../core/schema/events.ts";
import type { ReplyPart } from "../../../core/schema/model.ts";
import { OWN_OUTPUT_URI } from "../../../core/schema/run-request.ts";
import { type CallItem, isOpen, isShownByDiff } from "../../../core/schema/transcript.ts";
import { renderDiff } from "../../cli/diff.ts";
import { hang } from "../lines.ts";
import { accent, bad, bold, dim, good, MARKDOWN_THEME, plain } from "../theme.ts";
import type { Entry, OwnCommand } from "./entry.ts";
import { withTimeLimit } from "./time-limit.ts";

const FOLDED_OUTPUT_LINES = 5;
/** Once it has ended: a window that scrolls while taller than the terminal would redraw the whole screen. */
const FOLDED_OWN_OUTPUT_LINES = 40;
const FOLDED_DIFF_LINES = 40;
const MAX_LINE_LENGTH = 500;
const MARKDOWN_LIMIT_MS = 1000;

/** Where the title of a fetch or a note is cut, the question has the whole. */
const SAID_BY_TITLE = new Set(["read", "exit_plan", "budget", "routine", "verify", "fetch", "remember"]);

/** The parser of each answer, or `plain` where it has failed. */
const parsers = new WeakMap<ReplyPart, Markdown | "plain">();

export interface View {
  root: string;
  width: number;
  unfolded: boolean;
  /** The calls of each explorer, by the call that started it. */
  explored: Map<CallItem, Set<CallItem>>;
  /** The calls that have run beside another. */
  together: Set<CallItem>;
}

export function drawEntry(entry: Entry, view: View): readonly string[] {
  switch (entry.type) {
    case "prompt":
      return drawPrompt(entry.prompt, view.width);
    case "reply": {
      const parts = entry.parts.map((part) => drawPart(part, view)).filter((lines) => lines.length > 0);
      return parts.flatMap((lines, index) => (index > 0 ? ["", ...lines] : lines));
    }
    case "note":
      return hang("  ", printable(entry.text), view.width).map(entry.paint);
    case "own":
      return [...hang(accent("! "), bold(printable(entry.text)), view.width), ...drawResult(entry, view)];
    case "call": {
      const indent = entry.thread ? "  " : "";
      const inner = { ...view, width: view.width - indent.length };
      const lines = [drawAction, drawExplored, drawResult].flatMap((draw) => draw(entry, inner));
      return lines.map((line) => indent + line);
    }
  }
}

export function typedText(prompt: Prompt): string {
  return printable(prompt.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"));
}

function drawPart(part: ReplyPart, { width, unfolded }: View): readonly string[] {
  if (part.channel === "text") return drawAnswer(part, width);
  return unfolded ? hang("∴ ", printable(part.text.trim()), width).map(dim) : [dim("∴ Thinking (Ctrl-O unfolds)")];
}

function drawAnswer(part: ReplyPart, width: number): readonly string[] {
  const text = printable(part.text);
  const markdown = parsers.get(part) ?? new Markdown("", 2, 0, MARKDOWN_THEME, undefined, { renderLatex: false });
  if (markdown === "plain") return hang("  ", text, width);
  parsers.set(part, markdown);
  try {
    markdown.setText(text);
    return withTimeLimit(MARKDOWN_LIMIT_MS, () => markdown.render(width));
  } catch (error) {
    // Deep nesting overflows the parser's stack, and thousands of unclosed marks keep it busy for minutes.
    if (!(error instanceof RangeError)) throw error;
    parsers.set(part, "plain");
    return hang("  ", text, width);
  }
}

function drawPrompt(prompt: Prompt, width: number): string[] {
  const attached = prompt.flatMap((part) => {
    if (part.type === "image") return "an image";
    if (part.type !== "resource") return [];
    return part.uri === OWN_OUTPUT_URI ? "a command's output" : oneLine(part.uri, MAX_LINE_LENGTH);
  });
  return [...hang(accent("› "), bold(typedText(prompt)), width), ...attached.map((name) => dim(`  with ${name}`))];
}

function drawAction(call: CallItem, { root, width, unfolded, together }: View): string[] {
  const { title, input, action, approval_required } = call.proposal;
  // A call that runs alone is the last on the screen. Among several, each must say whether it has ended.
  const state = call.status === "running" && together.has(call) ? dim(" · running") : "";
  if (action?.type === "command") return hang(accent("$ "), printable(action.command) + state, width);
  if (action?.type === "connect") {
    return hang(accent("• "), `Connect to ${bold(nameOf(action))} for: ${printable(action.command)}`, width);
  }
  if (action?.type === "question") return [];
  if (action?.type === "plan") return [`${accent("•")} Plan`, ...action.steps.flatMap((step) => drawStep(step, width))];
  const heading = isShownByDiff(call) ? [] : hang(accent("• "), oneLine(title, MAX_LINE_LENGTH) + state, width);
  if (action?.type !== "edit") {
    if (!approval_required || (action && SAID_BY_TITLE.has(action.type))) return heading;
    // A title may leave out part of what would be approved.
    return [...heading, ...hang("  ", printable(JSON.stringify(input, null, 2)), width)];
  }

  const diff = action.files.flatMap((file) => {
    const lines = renderDiff([file], root, process.stdout).split("\n");
    return lines.map((text, index) => ({ mark: index === 0 ? accent("• ") : "  ", text }));
  });
  // Nobody is asked to approve lines that they were not shown.
  const shown = unfolded || approval_required ? diff : diff.slice(0, FOLDED_DIFF_LINES);
  const lines = [...heading, ...shown.flatMap(({ mark, text }) => hang(mark, text, width))];
  return shown.length < diff.length ? [...lines, dim(`  ${folded(diff.length - shown.length)}`)] : lines;
}

/** Folded, an explorer shows what it does now, so that eight of them fit on the screen. */
function drawExplored(call: CallItem, view: View): readonly string[] {
  const calls = [...(view.explored.get(call) ?? [])];
  if (view.unfolded) return calls.flatMap((inner) => drawEntry(inner, view));
  const latest = calls.at(-1);
  if (!latest) return [];
  const total = `  ${count(calls.length, "call")}`;
  if (!isOpen(call)) return [dim(`${total} (Ctrl-O unfolds)`)];
  const waiting = calls.find(({ status }) => status === "waiting");
  if (waiting) return [dim(`${total} · waits for your answer:`), ...drawEntry(waiting, view)];
  return [dim(`${total} · ${oneLine(latest.text, MAX_LINE_LENGTH)}`)];
}

function drawStep({ text, status }: PlanStep, width: number): string[] {
  const [mark, paint] = {
    completed: [good("✓"), dim] as const,
    in_progress: [accent("▸"), bold] as const,
    pending: [dim("○"), plain] as const,
  }[status];
  return hang(`  ${mark} `, paint(oneLine(text, MAX_LINE_LENGTH)), width);
}

function drawResult(entry: CallItem | OwnCommand, view: View): string[] {
  const problem = entry.problem ? hang("  ✗ ", oneLine(entry.problem, MAX_LINE_LENGTH), view.width) : [];
  return [...drawOutput(entry, view), ...problem.map(bad)];
}

function drawOutput({ type, status, output }: CallItem | OwnCommand, { width, unfolded }: View): string[] {
  const text = stripVTControlCharacters(output).trimEnd();
  if (!text) return [];
  const lines = text.split(/\r*\n/);
  const most = type === "own" && status !== "running" ? FOLDED_OWN_OUTPUT_LINES : FOLDED_OUTPUT_LINES;
  const shown = unfolded ? lines : lines.slice(-most);
  const rows = shown.flatMap((line) => {
    // A progress bar overwrites itself, so only its last state counts.
    const last = printable(line.slice(line.lastIndexOf("\r") + 1));
    return unfolded ? hang("", last, width - 4) : startOf(last, MAX_LINE_LENGTH).replaceAll("\t", "   ");
  });
  if (shown.length < lines.length) rows.unshift(folded(lines.length - shown.length));
  return rows.map((row) => dim(`  │ ${row}`));
}

function folded(lines: number): string {
  return `… ${count(lines, "more line")} (Ctrl-O unfolds)`;
}
