import { listTree } from "../../core/base/file-tree/list.ts";
import { openTree } from "../../core/base/file-tree/tree.ts";
import { withSafePath } from "../../core/base/paths.ts";

const MOST_MATCHES = 30;
/** After this long in a tree this large, the best matches so far are worth more than better ones later. */
const PATIENCE = { ms: 600, files: 10_000 };

export interface Match {
  root: string;
  /** Relative to `root`, with forward slashes. */
  path: string;
}

export interface FileSearch {
  ripgrep: string;
  /** Among equal matches, those of an earlier root come first. */
  roots: string[];
  query: string;
  signal: AbortSignal;
}

/** The files that match best. It streams the tree and keeps only those, so the tree's size costs no memory. */
export async function searchFiles({ ripgrep, roots, query, signal }: FileSearch): Promise<Match[]> {
  const rank = ranking(query);
  const best: (Match & { cost: number })[] = [];
  const enough = new AbortController();
  let isLate = false;
  let seen = 0;
  const timer = setTimeout(() => (isLate = true), PATIENCE.ms);

  const scan = (root: string, rootIndex: number): Promise<void> =>
    listFiles(ripgrep, root, AbortSignal.any([signal, enough.signal]), (path) => {
      if (++seen > PATIENCE.files && isLate && best.length > 0) return enough.abort();
      const cost = rank(path) + rootIndex * COST.laterRoot;
      if (cost >= (best[MOST_MATCHES - 1]?.cost ?? Infinity)) return;
      best.splice(best.findLastIndex((match) => match.cost <= cost) + 1, 0, { root, path, cost });
      best.length = Math.min(best.length, MOST_MATCHES);
    });
  try {
    await Promise.all(roots.map(scan));
  } finally {
    clearTimeout(timer);
  }
  return best.map(({ root, path }) => ({ root, path }));
}

/** A path's length breaks ties, and no path is as long as these steps. */
const COST = { laterRoot: 1e4, tier: 1e6 };

/** Gives each path a cost: the lower, the better it matches, and Infinity if it does not. */
export function ranking(query: string): (path: string) => number {
  const wanted = fold(query.trim()).replaceAll("\\", "/").replace(/^\.\//, "");
  const letters = wanted.replaceAll(" ", "");
  return (path) => {
    const whole = fold(path);
    if (!hasInOrder(whole, letters)) return Infinity;
    const name = whole.slice(whole.lastIndexOf("/") + 1);
    const tiers = [
      name === wanted || whole === wanted,
      name.startsWith(wanted),
      name.includes(wanted),
      whole.includes(wanted),
      hasInOrder(name, letters),
      true,
    ];
    return tiers.indexOf(true) * COST.tier + path.length;
  };
}

/** macOS may store an accent apart from its letter, and keyboards type them as one. */
function fold(text: string): string {
  return text.normalize().toLowerCase();
}

function hasInOrder(text: string, letters: string): boolean {
  let next = 0;
  for (const letter of letters) {
    next = text.indexOf(letter, next) + 1;
    if (next === 0) return false;
  }
  return true;
}

async function listFiles(
  ripgrep: string,
  root: string,
  signal: AbortSignal,
  onPath: (path: string) => void,
): Promise<void> {
  try {
    await listTree(await openTree({ ripgrep, root, env: withSafePath(process.env, root), signal }), onPath);
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
