import { firstWhere } from "../../../../base/bisect.ts";
import type { Bytes } from "../lines.ts";

/** The first line, at or after `from`, where a block starts. */
export type Finder = (from: number) => number | undefined;

/** Where each run of so many lines starts, grouped by the run's hash and in order within a group. */
interface Table {
  groupStarts: Int32Array;
  positions: Int32Array;
}

const BASE = 0x9e3779b1;
const FEW_PLACES = 16;

/**
 * Finds blocks of lines without reading the file once for each. A block is looked up by its rarest line or, in a file
 * so repetitive that all its lines are common, by its rarest long run of lines.
 */
export class LineIndex {
  readonly #lines: Bytes[];
  readonly #hashes: Int32Array;
  readonly #groupBits: number;
  readonly #tables = new Map<number, Table>();

  constructor(lines: Bytes[]) {
    this.#lines = lines;
    this.#hashes = prefixHashes(lines);
    this.#groupBits = Math.max(1, 31 - Math.clz32(lines.length));
  }

  finder(block: Bytes[]): Finder {
    if (block.length > this.#lines.length) return () => undefined;
    const hashes = prefixHashes(block);
    let rarest = this.#rarestRun(hashes, 1);
    if (rarest.places.length > FEW_PLACES) rarest = this.#rarestRun(hashes, 2 ** (31 - Math.clz32(block.length)));
    const { places, offset } = rarest;
    const hashAt = runHasher(this.#hashes, block.length);
    return (from) => {
      for (const place of places.subarray(firstWhere(places, (one) => one - offset >= from))) {
        const start = place - offset;
        if (hashAt(start) !== hashes[block.length]) continue;
        if (block.every((line, index) => line === this.#lines[start + index])) return start;
      }
      return undefined;
    };
  }

  #rarestRun(hashes: Int32Array, length: number): { places: Int32Array; offset: number } {
    const { groupStarts, positions } = this.#table(length);
    const hashAt = runHasher(hashes, length);
    let best = { start: 0, end: Infinity, offset: 0 };
    for (let offset = 0; offset + length < hashes.length; offset++) {
      const group = this.#groupOf(hashAt(offset));
      const [start, end] = [groupStarts[group] ?? 0, groupStarts[group + 1] ?? 0];
      if (end - start < best.end - best.start) best = { start, end, offset };
    }
    return { places: positions.subarray(best.start, best.end), offset: best.offset };
  }

  #table(length: number): Table {
    const known = this.#tables.get(length);
    if (known) return known;
    const hashAt = runHasher(this.#hashes, length);
    const groups = new Int32Array(this.#lines.length - length + 1).map((_, start) => this.#groupOf(hashAt(start)));
    // A counting sort: each group's count becomes its end, and filling it backwards leaves its start.
    const groupStarts = new Int32Array(2 ** this.#groupBits + 1);
    for (const group of groups) groupStarts[group] = (groupStarts[group] ?? 0) + 1;
    let total = 0;
    groupStarts.forEach((count, group) => (groupStarts[group] = total += count));
    const positions = new Int32Array(groups.length);
    for (let start = groups.length - 1; start >= 0; start--) {
      const group = groups[start] ?? 0;
      const slot = (groupStarts[group] ?? 0) - 1;
      groupStarts[group] = slot;
      positions[slot] = start;
    }
    const table = { groupStarts, positions };
    this.#tables.set(length, table);
    return table;
  }

  #groupOf(hash: number): number {
    return Math.imul(hash ^ (hash >>> 15), BASE) >>> (32 - this.#groupBits);
  }
}

/** Item `n` is the polynomial hash of the first `n` lines, from which that of any run follows in one step. */
function prefixHashes(lines: Bytes[]): Int32Array {
  const hashes = new Int32Array(lines.length + 1);
  lines.forEach((line, index) => {
    let hash = 0x811c9dc5;
    for (let column = 0; column < line.length; column++) hash = Math.imul(hash ^ line.charCodeAt(column), 0x01000193);
    hashes[index + 1] = Math.imul(hashes[index] ?? 0, BASE) + (hash ^ (hash >>> 13));
  });
  return hashes;
}

function runHasher(hashes: Int32Array, length: number): (start: number) => number {
  let power = 1;
  for (let count = 0; count < length; count++) power = Math.imul(power, BASE);
  return (start) => ((hashes[start + length] ?? 0) - Math.imul(hashes[start] ?? 0, power)) | 0;
}
