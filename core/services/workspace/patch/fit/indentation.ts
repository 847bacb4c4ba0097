import { type Bytes, indentOf, isBlank, withoutBom } from "../lines.ts";

/** An author's indentation, with what the file has in its place. */
type Pair = [written: Bytes, real: Bytes];

const USUAL_WIDTH = 4;

/** Whether lines that match apart from indentation also nest alike. In Python or YAML, others are another program. */
export function keepsStructure(written: Bytes[], real: Bytes[]): boolean {
  const pairs = indentPairs(written, real);
  return pairs.every(([writtenIndent, realIndent], index) => {
    const previous = pairs[index - 1];
    if (!previous) return true;
    const deeper = (indent: Bytes, than: Bytes): number => Math.sign(columns(indent) - columns(than));
    return deeper(writtenIndent, previous[0]) === deeper(realIndent, previous[1]);
  });
}

/**
 * Learns from the lines that an edit quotes how its author's indentation differs from the file's, and returns the
 * function that corrects an added line. `around` are the file's lines near the edit.
 */
export function reindenter(written: Bytes[], real: Bytes[], added: Bytes[], around: Bytes[]): (line: Bytes) => Bytes {
  const pairs = indentPairs(written, real);
  const addedIndents = indentsOf(added);
  const nearby = indentsOf(around).filter((indent) => indent.length > 1 || indent === "\t");
  if (pairs.every(([a, b]) => a === b)) {
    // An author who quotes no indented line has not shown that they know of the tabs.
    const isBlind = pairs.every(([indent]) => indent === "") && nearby.length > 0 && nearby.every(isTabbed);
    if (!isBlind || !addedIndents.every((indent) => /^( {4})*$/.test(indent))) return (line) => line;
  }

  const writtenIndents = [...pairs.map(([indent]) => indent), ...addedIndents];
  const usesTabs = isTabbed(pairs.findLast(([, indent]) => indent !== "")?.[1] ?? nearby[0] ?? addedIndents.join(""));
  const realWidth = commonStep(indentsOf(around)) ?? smallestStep(writtenIndents) ?? USUAL_WIDTH;
  let writtenWidth = smallestStep(writtenIndents) ?? USUAL_WIDTH;
  if (!usesTabs && isShifted(pairs, realWidth / writtenWidth)) writtenWidth = realWidth;

  const known = new Map(pairs);
  const convert = (indent: Bytes): Bytes => {
    const [from, to] = pairs.findLast(([one]) => columns(one) <= columns(indent)) ?? pairs[0] ?? ["", ""];
    const [target, base] = [measure(indent, writtenWidth), measure(from, writtenWidth)];
    const origin = measure(to, usesTabs ? writtenWidth : realWidth);
    const levels = Math.max(0, origin.levels + target.levels - base.levels);
    const alignment = origin.alignment + target.alignment - base.alignment;
    if (usesTabs) return "\t".repeat(levels) + " ".repeat(Math.max(0, alignment));
    return " ".repeat(Math.max(0, levels * realWidth + alignment));
  };
  return (line) => {
    if (isBlankLine(line)) return line;
    const indent = indentOf(line);
    if (!known.has(indent)) known.set(indent, convert(indent));
    return known.get(indent) + line.slice(indent.length);
  };
}

/** Each different pair once, shallowest first. */
function indentPairs(written: Bytes[], real: Bytes[]): Pair[] {
  const pairs = new Map<string, Pair>();
  written.forEach((line, index) => {
    if (isBlankLine(line)) return;
    const pair: Pair = [indentOf(withoutBom(line)), indentOf(withoutBom(real[index] ?? ""))];
    pairs.set(pair.join("|"), pair);
  });
  return [...pairs.values()].sort((a, b) => columns(a[0]) - columns(b[0]));
}

/** Whether the author moved the block sideways, rather than using another width for each level. */
function isShifted(pairs: Pair[], scale: number): boolean {
  if (pairs.some(([written]) => isTabbed(written))) return false;
  const shifts = new Set(pairs.map(([written, real]) => real.length - written.length));
  return shifts.size === 1 && !pairs.every(([written, real]) => real.length === written.length * scale);
}

/** Spaces with no line ending after them are the indentation of a line that goes on beyond the edit. */
function isBlankLine(line: Bytes): boolean {
  return line.endsWith("\n") && isBlank(line);
}

function indentsOf(lines: Bytes[]): Bytes[] {
  return lines.filter((line) => !isBlankLine(line)).map(indentOf);
}

function isTabbed(indent: Bytes): boolean {
  return indent.startsWith("\t");
}

/** Whole levels, and the spaces left over, which align a line with the one above it. */
function measure(indent: Bytes, width: number): { levels: number; alignment: number } {
  const spaces = indent.replaceAll("\t", "").length;
  return { levels: indent.length - spaces + Math.floor(spaces / width), alignment: spaces % width };
}

function columns(indent: Bytes): number {
  const { levels, alignment } = measure(indent, USUAL_WIDTH);
  return levels * USUAL_WIDTH + alignment;
}

/** A step of one space aligns a comment's stars, and is no level. */
function stepsOf(widths: number[]): number[] {
  return widths.map((width, index) => Math.abs(width - (widths[index - 1] ?? width))).filter((step) => step > 1);
}

function spaceWidths(indents: Bytes[]): number[] {
  return indents.filter((indent) => !indent.includes("\t")).map((indent) => indent.length);
}

function smallestStep(indents: Bytes[]): number | undefined {
  const widths = new Set([0, ...spaceWidths(indents)]);
  const steps = stepsOf([...widths].filter((width) => !widths.has(width - 1)).sort((a, b) => a - b));
  return steps.length > 0 ? Math.min(USUAL_WIDTH, ...steps) : undefined;
}

function commonStep(indents: Bytes[]): number | undefined {
  const counts = new Map<number, number>();
  for (const step of stepsOf(spaceWidths(indents))) counts.set(step, (counts.get(step) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || a[0] - b[0])[0]?.[0];
}
