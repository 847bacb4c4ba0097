import { type Dirent, lstatSync, readdirSync, type Stats } from "node:fs";
import { join } from "node:path";
import { isSettled } from "../workspace/disk.ts";

/** Large, and filled from public packages or by git. Each is tested by name, and not entered. */
const NOT_ENTERED = new Set([".git", "node_modules", "site-packages", "__pycache__"]);

/** Its answers are kept for as long as the function is, so it must depend on nothing but its arguments. */
export type PathTest = (path: string, entry: Dirent) => boolean;

interface Listing {
  /** The folder's change time, unless that was so recent that a further change might not have moved it. */
  changedAt?: number;
  /** Undefined if the folder cannot be entered. */
  entries?: Dirent[];
  results: WeakMap<PathTest, { matches: string[]; subfolders: string[] }>;
  checkedIn: number;
}

/** Searches folders before and after each command. A folder is read again only once it has changed. */
export class Survey {
  readonly #listings = new Map<string, Listing>();
  #round = 0;

  /** The next search looks at the disk again. Until then, searches share what they have seen. */
  refresh(): void {
    this.#round += 1;
  }

  /**
   * The paths below `root` that pass the test, without what is inside them. A `closed` folder cannot be entered, so
   * anything may be in it. Links are not followed.
   */
  find(root: string, test: PathTest): { matches: string[]; closed: string[] } {
    const matches: string[] = [];
    const closed: string[] = [];
    const folders = [root];
    for (const folder of folders) {
      const { entries, results } = this.#listingOf(folder);
      if (!entries) closed.push(folder);
      const result = results.get(test) ?? applyTest(folder, entries ?? [], test);
      results.set(test, result);
      for (const path of result.matches) matches.push(path);
      for (const path of result.subfolders) folders.push(path);
    }
    return { matches, closed };
  }

  #listingOf(folder: string): Listing {
    const known = this.#listings.get(folder);
    if (known?.checkedIn === this.#round) return known;
    const listing = readListing(folder, known);
    listing.checkedIn = this.#round;
    this.#listings.set(folder, listing);
    return listing;
  }
}

function readListing(folder: string, known: Listing | undefined): Listing {
  const listing: Listing = { results: new WeakMap(), checkedIn: 0 };
  try {
    const stats = lstatSync(folder, { throwIfNoEntry: false });
    if (!stats?.isDirectory()) return { ...listing, entries: [] };
    if (known?.changedAt === stats.ctimeMs) return known;
    if (!canEnter(stats)) return listing;
    const changedAt = isSettled(stats, Date.now()) ? stats.ctimeMs : undefined;
    return { ...listing, changedAt, entries: readdirSync(folder, { withFileTypes: true }) };
  } catch {
    return listing;
  }
}

/** Root has no special rights in the sandbox. For anybody else, reading another user's folder fails by itself. */
function canEnter({ uid, mode }: Stats): boolean {
  const own = process.getuid?.();
  if (uid === own) return (mode & 0o500) === 0o500;
  return own !== 0 || (mode & 0o005) === 0o005;
}

function applyTest(folder: string, entries: Dirent[], test: PathTest): { matches: string[]; subfolders: string[] } {
  const matches: string[] = [];
  const subfolders: string[] = [];
  for (const entry of entries) {
    const path = join(folder, entry.name);
    if (test(path, entry)) matches.push(path);
    else if (entry.isDirectory() && !NOT_ENTERED.has(entry.name)) subfolders.push(path);
  }
  return { matches, subfolders };
}
