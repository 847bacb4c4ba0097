import { absolute, exists, type Listings, statOf } from "../../base/disk.ts";

// A glob here is shell text whose quoted characters carry a backslash.

/** Stands where a quote began. No command holds a NUL. */
export const QUOTE_MARK = "\0";
const MAX_WORDS = 5000;
const MAX_LENGTH = 1000;
/** More stars in one name make a regular expression slow. */
const MAX_STARS = 4;
const TOKEN = /\\.|\[[!^]?\]?[^\]]*\]|./gsu;

export function escapeGlob(text: string): string {
  return text.replace(/[^\w/]/gu, "\\$&");
}

export function unescapeGlob(glob: string): string {
  return glob.replaceAll(QUOTE_MARK, "").replace(/\\(.)/gsu, "$1");
}

/** Blanks out quoted characters, and keeps every position. */
function unquotedOnly(glob: string): string {
  return glob.replace(/\\./gs, "__");
}

export function hasWildcard(glob: string): boolean {
  return /[*?]|^[^[]*\[.*\]/s.test(unquotedOnly(glob));
}

/** Expands `{a,b}` and `{1..3}`. Undefined for too many words, and for nested or unbalanced braces. */
export function expandBraces(glob: string): string[] | undefined {
  const bare = unquotedOnly(glob);
  const between = /^[^{]*\{(.*)\}/s.exec(bare)?.[1] ?? "";
  if (!/,|\.\./.test(between)) return [glob];
  if (glob.length > MAX_LENGTH || /[{}]/.test(bare.replace(/\{[^{}]*\}/g, ""))) return undefined;
  let words = [""];
  for (const { 0: piece, index } of bare.matchAll(/\{[^{}]*\}|[^{}]+/g)) {
    const text = glob.slice(index, index + piece.length);
    const choices = piece.startsWith("{") ? braceChoices(text, piece) : [text];
    if (!choices || words.length * choices.length > MAX_WORDS) return undefined;
    words = words.flatMap((word) => choices.map((choice) => word + choice));
  }
  return words.filter((word) => word !== "");
}

function braceChoices(group: string, bare: string): string[] | undefined {
  if (bare.includes(",")) {
    const starts = [...bare.matchAll(/[{,]/g)].map(({ index }) => index + 1);
    return starts.map((start, nth) => group.slice(start, (starts[nth + 1] ?? group.length) - 1));
  }
  if (!bare.includes("..")) return [group];
  const [, first, last] = /^\{(0|[1-9]\d{0,3})\.\.(0|[1-9]\d{0,3})\}$/.exec(group)?.map(Number) ?? [];
  if (first === undefined || last === undefined) return undefined;
  const step = first <= last ? 1 : -1;
  return Array.from({ length: Math.abs(last - first) + 1 }, (_, nth) => String(first + nth * step));
}

/** The source of a regular expression for one file name. Undefined for syntax that is not supported. */
export function nameSource(glob: string): string | undefined {
  if (glob.length > MAX_LENGTH) return undefined;
  const tokens = glob.replace(/\\.|\*+/gs, (text) => (text.startsWith("*") ? "*" : text)).match(TOKEN) ?? [];
  if (tokens.filter((token) => token === "*").length > MAX_STARS) return undefined;
  const sources = tokens.map(tokenSource);
  return sources.includes(undefined) ? undefined : sources.join("");
}

function tokenSource(token: string): string | undefined {
  if (token === "*") return "[^/]*";
  if (token === "?") return "[^/]";
  if (!/^\[./s.test(token)) return unescapeGlob(token).replace(/[$()*+.?[\\\]^{|}]/, "\\$&");
  const [, negated, members] = /^\[([!^]?)((?:\w-\w|[\w.])+)\]$/.exec(token) ?? [];
  const backwards = members?.match(/\w-\w/g)?.some((range) => range.charAt(0) > range.charAt(2));
  return members === undefined || backwards ? undefined : `[${negated ? "^" : ""}${members}]`;
}

/** The words that bash makes of a glob. `onList` hears of each folder that it looks into. Undefined if not known. */
export function expandGlob(
  glob: string,
  cwd: string | undefined,
  listings: Listings,
  onList: (folder: string) => void,
): string[] | undefined {
  const unmarked = glob.replaceAll(QUOTE_MARK, "");
  const segments = unmarked.replace(/\\./gs, (pair) => (pair === "\\/" ? "/" : pair)).split("/");
  let paths = [""];
  for (const [nth, segment] of segments.entries()) {
    const slash = nth < segments.length - 1 ? "/" : "";
    const found: string[] = [];
    for (const path of paths) {
      const names = hasWildcard(segment) ? namesIn(path, segment) : [unescapeGlob(segment)];
      if (!names || found.length + names.length > MAX_WORDS) return undefined;
      found.push(...names.map((name) => path + name + slash));
    }
    paths = found;
  }
  const existing = paths.filter((path) => exists(absolute(cwd, path) ?? path));
  return existing.length > 0 ? existing.sort() : [unescapeGlob(glob)];

  function namesIn(path: string, segment: string): string[] | undefined {
    const folder = absolute(cwd, path);
    if (folder === undefined) return undefined;
    if (!statOf(folder)?.isDirectory()) return [];
    onList(path || ".");
    return matchingNames(
      segment,
      listings.of(folder)?.map(({ name }) => name),
    );
  }
}

function matchingNames(segment: string, names: string[] | undefined): string[] | undefined {
  const source = nameSource(segment);
  if (source === undefined || !names) return undefined;
  const pattern = new RegExp(`^${source}$`, "u");
  // Before bash 5.2, as on macOS, `.*` also matches `..`.
  const candidates = /^\\?\./.test(segment) ? ["..", ...names] : names.filter((name) => !name.startsWith("."));
  const matches = candidates.filter((name) => pattern.test(name));
  // A name that is not UTF-8 cannot be looked up again from its decoded form.
  return matches.some((name) => name.includes("\uFFFD")) ? undefined : matches;
}
