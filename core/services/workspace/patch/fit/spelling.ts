import { align } from "../align.ts";
import { type Bytes, indentOf, splitLines, trimmed, withoutBom } from "../lines.ts";
import { WIDE_CHARACTER } from "../match/match-levels.ts";

const TOKEN = new RegExp(`\\w+|${WIDE_CHARACTER}|[^]`, "g");

/** A line that an edit removes, as its author quoted it and as the file has it. */
export interface Quotation {
  written: Bytes;
  real: Bytes;
}

/**
 * An author who types " for “, or U+FFFD for a byte that is not UTF-8, does so in the new lines too. This gives the
 * parts of `added` that were carried over from the removed lines their real bytes back.
 */
export function restoreSpelling(removed: Quotation[], added: Bytes[]): Bytes[] {
  const texts = removed.map(({ written, real }) => ({ written: textOf(written), real: textOf(real) }));
  if (added.length === 0 || texts.every(({ written, real }) => written === real)) return added;

  const written = texts.flatMap((text) => tokensOf(`${text.written}\n`));
  const real = texts.flatMap((text) => tokensOf(`${text.real}\n`));
  const tokens = added.flatMap((line) => tokensOf(`${textOf(line)}\n`));
  if (written.length !== real.length) return added;
  let restored = "";
  let next = 0;
  for (const { before, after } of align(written, tokens)) {
    restored += real.slice(next, before.start).join("") + tokens.slice(after.start, after.end).join("");
    next = before.end;
  }
  const restoredTexts = splitLines(restored + real.slice(next).join(""));

  // A line that only moved may have been aligned with another.
  const moved = new Map<Bytes, Bytes | undefined>();
  for (const text of texts) {
    moved.set(text.written, moved.has(text.written) && moved.get(text.written) !== text.real ? undefined : text.real);
  }
  return added.map((line, index) => {
    const text = textOf(line);
    const start = line.length - withoutBom(line).length + indentOf(withoutBom(line)).length;
    const spelled = moved.get(text) ?? restoredTexts[index]?.slice(0, -1) ?? text;
    return line.slice(0, start) + spelled + line.slice(start + text.length);
  });
}

function textOf(line: Bytes): Bytes {
  return trimmed(withoutBom(line));
}

function tokensOf(text: Bytes): Bytes[] {
  return text.match(TOKEN) ?? [];
}
