import { PalyraError } from "../../../../base/errors.ts";
import { type Bytes, lineExcerpt, quote, trimmed, withoutEnding } from "../lines.ts";
import { asRead, LOOSEST, normalise } from "./match-levels.ts";

const MOST_SHOWN = 30;
const MARGIN = 2;
const LONGEST_COMPARED = 1000;

/** Says that `wanted` is not in the file, and shows the real lines that come closest. Likeness never places an edit. */
export function mismatch(subject: string, lines: Bytes[], wanted: Bytes[], hint = 0): PalyraError {
  if (lines.length === 0) return new PalyraError("precondition", `${subject} does not match: the file is empty.`);
  const [texts, wantedTexts] = [lines.map(plain), wanted.map(plain)];
  const start = likeliestStart(texts, wantedTexts, hint);
  if (start === undefined) {
    const message = `${subject} does not match, and nothing in the file is like it. Check the path, and read the file again.`;
    return new PalyraError("precondition", `${message} ${show(lines, Math.min(hint, lines.length - 1), 5, "It has")}`);
  }

  let offset = wantedTexts.findIndex((text, index) => text !== texts[start + index]);
  if (offset < 0) {
    offset = wanted.findIndex((line, index) => withoutEnding(line) !== withoutEnding(lines[start + index] ?? ""));
  }
  const real = lines[start + offset];
  let problem = `${subject} does not match`;
  if (offset < 0) problem += " where its anchor or its mark for the end of the file puts it";
  else if (real === undefined) problem += `: the file has no line where it expects ${quote(wanted[offset] ?? "")}`;
  else problem += `: it expects ${quote(wanted[offset] ?? "")} where line ${start + offset + 1} is ${quote(real)}`;

  const first = Math.max(start, start + offset - MOST_SHOWN / 2) - MARGIN;
  const count = Math.min(MOST_SHOWN, start + wanted.length + MARGIN - first);
  return new PalyraError(
    "precondition",
    `${problem}. ${show(lines, first, count, "Copy from the nearest real lines")}`,
  );
}

/** Whether one line could be a slip of the pen for the other. */
export function resembles(a: Bytes, b: Bytes): boolean {
  return likenessTo(plain(a))(plain(b)) >= 0.4;
}

function plain(line: Bytes): Bytes {
  return trimmed(normalise(asRead(line), LOOSEST));
}

function show(lines: Bytes[], first: number, count: number, heading: string): string {
  const from = Math.max(first, 0);
  const numbered = lines.slice(from, first + count).map((line, index) => `${from + index + 1}| ${lineExcerpt(line)}`);
  return `${heading}:\n${numbered.join("\n")}`;
}

/** Each real line that equals a wanted one, or is like the longest missing one, votes for where the block starts. */
function likeliestStart(texts: Bytes[], wanted: Bytes[], hint: number): number | undefined {
  const offsets = new Map<Bytes, number[]>();
  wanted.forEach((text, offset) => offsets.set(text, [...(offsets.get(text) ?? []), offset].slice(0, 4)));
  const votes = new Float32Array(wanted.length + texts.length);
  const vote = (start: number, weight: number): void => {
    votes[wanted.length + start] = (votes[wanted.length + start] ?? 0) + weight;
  };

  const missing = new Set(wanted);
  texts.forEach((text, index) => {
    for (const offset of offsets.get(text) ?? []) vote(index - offset, text.length);
    missing.delete(text);
  });
  const longest = [...missing].reduce((best, text) => (text.length > best.length ? text : best), "");
  if (longest !== "") {
    const [likeness, offset] = [likenessTo(longest), wanted.indexOf(longest)];
    texts.forEach((text, index) => vote(index - offset, longest.length * likeness(text) ** 2));
  }

  let best = { start: 0, weight: 0 };
  votes.forEach((weight, slot) => {
    const start = slot - wanted.length;
    const isCloser = weight === best.weight && Math.abs(start - hint) < Math.abs(best.start - hint);
    if (weight > best.weight || isCloser) best = { start, weight };
  });
  return best.weight > 0 ? best.start : undefined;
}

/** From 0 to 1, by shared pairs of characters. The model may be part of a line, so extra length costs little. */
function likenessTo(model: Bytes): (text: Bytes) => number {
  const pairAt = (text: Bytes, index: number): number =>
    text.charCodeAt(index) * 256 + (text.charCodeAt(index + 1) || 0);
  const lastSeenIn = new Map<number, number>();
  for (let index = 0; index < Math.min(model.length, LONGEST_COMPARED); index++)
    lastSeenIn.set(pairAt(model, index), 0);
  let call = 0;
  return (text) => {
    call++;
    let shared = 0;
    for (let index = 0; index < text.length; index++) {
      const pair = pairAt(text, index);
      if ((lastSeenIn.get(pair) ?? call) === call) continue;
      lastSeenIn.set(pair, call);
      shared++;
    }
    return shared === 0 ? 0 : shared / (lastSeenIn.size + Math.max(0, text.length - model.length) / 8);
  };
}
