import { MAX_NOTE_LENGTH } from "../../schema/note.ts";

/** Where a long text is best cut, in falling order. */
const BREAKS = ["\n\n", "\n", ". ", "。", " "];
/** A heading that follows another at once stays with it. */
const BEFORE_HEADING = /\n\n(?=#{1,6} )(?<!^#{1,6} .{0,200}\n\n)/m;

/** Cuts a text into notes: at each Markdown heading, and wherever a section is too long for one. */
export function passagesOf(text: string): string[] {
  return text
    .replace(/\n{3,}/g, "\n\n")
    .split(BEFORE_HEADING)
    .flatMap(cutToLength)
    .map((passage) => passage.trim())
    .filter((passage) => passage !== "");
}

function cutToLength(section: string): string[] {
  const passages: string[] = [];
  let rest = section;
  while (rest.length > MAX_NOTE_LENGTH) {
    const end = lastBreakIn(rest.slice(0, MAX_NOTE_LENGTH));
    passages.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return [...passages, rest];
}

function lastBreakIn(start: string): number {
  const mark = BREAKS.find((candidate) => start.lastIndexOf(candidate) > start.length / 3);
  if (mark) return start.lastIndexOf(mark) + mark.length;
  return start.isWellFormed() ? start.length : start.length - 1;
}
