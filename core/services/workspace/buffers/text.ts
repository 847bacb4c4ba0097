import { isUtf8 } from "node:buffer";
import { isText } from "../../../base/text.ts";

const BOM = "\ufeff";

/** UTF-8 with one kind of line ending: what an editor can carry without changing it. */
export function isPlainText(content: Buffer): boolean {
  if (!isText(content) || !isUtf8(content)) return false;
  const bytes = content.toString("latin1");
  return !bytes.includes("\r") || !/\r(?!\n)|(?<!\r)\n/.test(bytes);
}

/** Text without what editors change in reading it: the BOM and the kind of line ending. */
function bare(text: Buffer | string): string {
  const decoded = text.toString();
  return (decoded.startsWith(BOM) ? decoded.slice(1) : decoded).replace(/\r\n?/g, "\n");
}

/** Whether an editor that says `text` may be showing `content`. Bytes that are not UTF-8 it may show as anything. */
export function shows(text: string, content: Buffer): boolean {
  const [shown, stored] = [bare(text), bare(content)];
  if (shown === stored || isUtf8(content)) return shown === stored;
  const [shownLines, storedLines] = [shown.split("\n"), stored.split("\n")];
  return (
    shownLines.length === storedLines.length &&
    storedLines.every((line, index) => line === shownLines[index] || /\P{ASCII}/u.test(line))
  );
}

/** An editor that keeps a buffer as a list of lines may read it out without the last line's ending. */
export function isReadOf(text: string, content: Buffer): boolean {
  return shows(text, content) || (text !== "" && !text.endsWith("\n") && shows(`${text}\n`, content));
}

/** `text` with the BOM and the line endings that `model` has. */
export function styledLike(model: Buffer | string, text: Buffer | string): string {
  const example = model.toString();
  const body = example.includes("\r\n") ? bare(text).replaceAll("\n", "\r\n") : bare(text);
  return example.startsWith(BOM) ? BOM + body : body;
}

/** Whether `text` was edited from `after` and not from `before`, going by the lines that only one of them has. */
export function buildsOn(text: string, before: Buffer, after: Buffer): boolean {
  const linesOf = (content: Buffer | string): Set<string> => new Set(bare(content).split("\n"));
  const [lines, oldLines, newLines] = [linesOf(text), linesOf(before), linesOf(after)];
  const added = [...newLines].filter((line) => !oldLines.has(line));
  const removed = [...oldLines].filter((line) => !newLines.has(line));
  const hasNew = added.some((line) => lines.has(line));
  return added.length > 0 ? hasNew : !removed.some((line) => lines.has(line));
}
