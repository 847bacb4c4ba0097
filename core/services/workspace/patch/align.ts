import { diffArrays } from "diff/lib/diff/array.js";
import { firstWhere } from "../../../base/bisect.ts";
import type { Span } from "./lines.ts";

/** Items of the old sequence that give way to items of the new one. Either side may be empty. */
export interface Change {
  before: Span;
  after: Span;
}

type Pair = [before: number, after: number];

/** Reports that two items, given by their indexes, are the same one. */
type Link = (left: number, right: number) => void;

const STEPS_PER_ITEM = 200;
const STEPS_FOR_BIG_INPUT = 4_000_000;

/**
 * The differences between two sequences, in order. Effort is counted in steps, not time, so the answer is the same on
 * every machine. Where it runs out, a stretch is reported as one change.
 */
export function align(before: readonly string[], after: readonly string[]): Change[] {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  const changes: Change[] = [];
  let [oldStart, newStart] = [head, head];
  const resumeAt = (oldEnd: number, newEnd: number): void => {
    if (oldEnd > oldStart || newEnd > newStart) {
      changes.push({ before: { start: oldStart, end: oldEnd }, after: { start: newStart, end: newEnd } });
    }
    oldStart = oldEnd + 1;
    newStart = newEnd + 1;
  };

  const [left, right] = sharedItems(before.slice(head, before.length - tail), after.slice(head, after.length - tail));
  const link: Link = (a, b) => resumeAt(head + (left.positions[a] ?? 0), head + (right.positions[b] ?? 0));
  if (!linkByShortestEdit(left.ids, right.ids, 1, link)) linkAroundLandmarks(left.ids, right.ids, link);
  resumeAt(before.length - tail, after.length - tail);
  return changes;
}

interface Items {
  ids: number[];
  positions: number[];
}

/** An item that only one side has can be linked to nothing, and leaving it out makes most comparisons trivial. */
function sharedItems(before: string[], after: string[]): [Items, Items] {
  const idsByValue = new Map<string, number>();
  const allIds = before.map((value) => {
    const id = idsByValue.get(value) ?? idsByValue.size;
    if (id === idsByValue.size) idsByValue.set(value, id);
    return id;
  });
  const right = itemsOf(after, (value) => idsByValue.get(value));
  const isShared = new Uint8Array(idsByValue.size);
  for (const id of right.ids) isShared[id] = 1;
  return [itemsOf(allIds, (id) => (isShared[id] ? id : undefined)), right];
}

function itemsOf<Value>(values: Value[], idOf: (value: Value) => number | undefined): Items {
  const items: Items = { ids: [], positions: [] };
  values.forEach((value, position) => {
    const id = idOf(value);
    if (id === undefined) return;
    items.ids.push(id);
    items.positions.push(position);
  });
  return items;
}

/** False if that takes too much effort. `share` is the part of the whole input that these items are. */
function linkByShortestEdit(left: number[], right: number[], share: number, link: Link): boolean {
  if (left.length === 0 || right.length === 0) return true;
  const size = left.length + right.length;
  const steps = Math.min(STEPS_PER_ITEM * size, STEPS_FOR_BIG_INPUT * share + size);
  let taken = 0;
  const parts = diffArrays(left, right, {
    comparator: (a, b) => taken++ < steps && a === b,
    maxEditLength: Math.ceil(Math.sqrt(Math.min(steps, STEPS_FOR_BIG_INPUT))),
  });

  let [leftIndex, rightIndex] = [0, 0];
  for (const { added, removed, count } of parts ?? []) {
    if (added) rightIndex += count;
    else if (removed) leftIndex += count;
    else for (let done = 0; done < count; done++) link(leftIndex++, rightIndex++);
  }
  return parts !== undefined;
}

/** Splits a hard comparison into small ones, at items that each side has exactly once. */
function linkAroundLandmarks(left: number[], right: number[], link: Link): void {
  const onceRight = soleIndexes(right);
  const candidates: Pair[] = [];
  for (const [id, leftIndex] of soleIndexes(left)) {
    const rightIndex = onceRight.get(id);
    if (leftIndex !== undefined && rightIndex !== undefined) candidates.push([leftIndex, rightIndex]);
  }
  if (candidates.length === 0) return;

  let [leftStart, rightStart] = [0, 0];
  const ends: Pair[] = [...longestRisingRun(candidates), [left.length, right.length]];
  for (const [leftEnd, rightEnd] of ends) {
    const [leftGap, rightGap] = [left.slice(leftStart, leftEnd), right.slice(rightStart, rightEnd)];
    const share = (leftGap.length + rightGap.length) / (left.length + right.length);
    linkByShortestEdit(leftGap, rightGap, share, (a, b) => link(leftStart + a, rightStart + b));
    if (leftEnd < left.length) link(leftEnd, rightEnd);
    [leftStart, rightStart] = [leftEnd + 1, rightEnd + 1];
  }
}

/** The index of each id that occurs once. */
function soleIndexes(ids: number[]): Map<number, number | undefined> {
  const indexes = new Map<number, number | undefined>();
  ids.forEach((id, index) => indexes.set(id, indexes.has(id) ? undefined : index));
  return indexes;
}

/** The most pairs that are in order on both sides, by patience sorting. */
function longestRisingRun(pairs: Pair[]): Pair[] {
  interface Run {
    last: Pair;
    rest: Run | undefined;
  }
  const best: Run[] = [];
  for (const pair of pairs) {
    const length = firstWhere(best, (run) => run.last[1] > pair[1]);
    best[length] = { last: pair, rest: best[length - 1] };
  }
  const result: Pair[] = [];
  for (let run = best.at(-1); run; run = run.rest) result.push(run.last);
  return result.reverse();
}
