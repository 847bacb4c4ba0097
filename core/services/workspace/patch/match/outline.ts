import { firstWhere } from "../../../../base/bisect.ts";
import { type Bytes, indentOf, isBlank, type Span, trimmed } from "../lines.ts";
import { LOOSEST, normalise } from "./match-levels.ts";

const WORD = /[\w\x80-\xFF]+/g;

/** Finds the parts of a file that a hunk's anchors name. */
export class Outline {
  readonly #lines: Bytes[];
  readonly #texts: Bytes[];
  readonly #blockEnds: Int32Array;
  readonly #linesByWord = new Map<Bytes, number[]>();
  readonly #blocksByAnchor = new Map<Bytes, Span[]>();
  readonly #covers = new WeakMap<Span[], Span[]>();

  constructor(lines: Bytes[]) {
    this.#lines = lines;
    this.#texts = lines.map(plain);
    this.#blockEnds = blockEnds(lines);
    this.#texts.forEach((text, index) => {
      for (const word of wordsOf(text)) {
        const places = this.#linesByWord.get(word);
        if (!places) this.#linesByWord.set(word, [index]);
        else if (places.at(-1) !== index) places.push(index);
      }
    });
  }

  /** The blocks that the last anchor heads, under those before it. An anchor that the file lacks narrows nothing. */
  blocks(anchors: Bytes[]): Span[] {
    let outer: Span[] = [];
    for (const anchor of anchors) {
      const found = this.headedBy(anchor);
      const firstAfter = (line: number): number => firstWhere(found, ({ start }) => start > line);
      const inside = this.cover(outer).flatMap(({ start, end }) => found.slice(firstAfter(start), firstAfter(end - 1)));
      if (inside.length > 0) outer = inside;
      else if (!outer[0]) outer = found;
      else if (firstAfter(outer[0].start) < found.length) outer = found.slice(firstAfter(outer[0].start));
    }
    return outer;
  }

  /** Whether lines are indented under a block's heading, so that its end is no guess. */
  hasBody({ start, end }: Span): boolean {
    const depthOf = (index: number): number => indentOf(this.#lines[index] ?? "").length;
    let first = start + 1;
    while (this.#texts[first] === "" || this.#texts[first] === "{") first++;
    return first < end && depthOf(first) > depthOf(start);
  }

  /** The lines that some blocks take up, as spans that do not overlap. */
  cover(blocks: Span[]): Span[] {
    const known = this.#covers.get(blocks);
    if (known) return known;
    const spans: Span[] = [];
    for (const { start, end } of blocks) {
      const last = spans.at(-1);
      if (last && start < last.end) last.end = Math.max(last.end, end);
      else spans.push({ start, end });
    }
    this.#covers.set(blocks, spans);
    return spans;
  }

  /** The blocks under the lines that equal an anchor or, failing that, hold it as whole words. */
  headedBy(anchor: Bytes): Span[] {
    const wanted = plain(anchor);
    const known = this.#blocksByAnchor.get(wanted);
    if (known) return known;
    const words = wordsOf(wanted);
    const rarest = words.map((word) => this.#linesByWord.get(word) ?? []).sort((a, b) => a.length - b.length)[0] ?? [];
    let places = rarest.filter((index) => this.#texts[index] === wanted);
    if (places.length === 0) places = rarest.filter((index) => holdsWords(this.#texts[index] ?? "", wanted));
    const blocks = places.map((start) => ({ start, end: this.#blockEnds[start] ?? start }));
    this.#blocksByAnchor.set(wanted, blocks);
    return blocks;
  }
}

function plain(line: Bytes): Bytes {
  return trimmed(normalise(line, LOOSEST));
}

function wordsOf(text: Bytes): Bytes[] {
  return text.match(WORD) ?? (text === "" ? [] : [text]);
}

function holdsWords(text: Bytes, part: Bytes): boolean {
  const start = text.indexOf(part);
  return start >= 0 && !splitsWord(text, start) && !splitsWord(text, start + part.length);
}

export function splitsWord(text: Bytes, offset: number): boolean {
  return offset > 0 && /^\w\w$/.test(text.slice(offset - 1, offset + 1));
}

/**
 * Where the block that each line heads ends. That is after the lines indented under it and their closing bracket or,
 * where there are none, as under "[section]" or "## Title", at the next line that starts the same way.
 */
function blockEnds(lines: Bytes[]): Int32Array {
  const ends = new Int32Array(lines.length);
  const below: { index: number; depth: number }[] = [];
  const nextByOpening = new Map<Bytes, number>();
  for (let index = lines.length - 1; index >= 0; index--) {
    const line = lines[index] ?? "";
    // A brace on a line of its own, or the end of a list of parameters, continues the heading above it.
    if (isBlank(line) || /^[ \t]*(\{[ \t\r]*\n|\).*[{:][ \t\r]*\n)/.test(line)) continue;
    const depth = indentOf(line).length;
    const hasBody = (below.at(-1)?.depth ?? 0) > depth;
    while ((below.at(-1)?.depth ?? 0) > depth) below.pop();
    const next = below.at(-1)?.index ?? lines.length;
    const opening = /^[ \t]*(\w+|#+|[^])/.exec(line)?.[0] ?? "";
    const closes = /^[ \t]*([}\])]|end\b)/.test(lines[next] ?? "");
    ends[index] = hasBody ? next + Number(closes) : (nextByOpening.get(opening) ?? lines.length);
    nextByOpening.set(opening, index);
    below.push({ index, depth });
  }
  return ends;
}
