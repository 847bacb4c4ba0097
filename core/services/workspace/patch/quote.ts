import { type Bytes, toText, withoutEnding } from "./lines.ts";

const LONGEST = 240;

/** A line for a message, cut to a readable length. */
export function excerpt(line: Bytes): string {
  const text = withoutEnding(line);
  if (text.length <= LONGEST) return toText(text);
  // The cut may fall among the bytes of one character.
  return `${toText(text.slice(0, LONGEST)).replace(/\ufffd$/, "")}…`;
}

/** With tabs and control characters made visible. */
export function quote(line: Bytes): string {
  return JSON.stringify(excerpt(line));
}
