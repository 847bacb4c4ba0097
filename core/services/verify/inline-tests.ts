import { isDeepStrictEqual } from "node:util";
import type { CheckChange } from "../../schema/verification.ts";

/** Tests that a language keeps inside its source files. */
interface InlineTests {
  files: RegExp;
  find(source: string): string[];
  /** The originals go beside the source's own, so nothing needs restoring while it has them all. */
  onlyAdds?: boolean;
  /** The source, with `originals` in the place of its own tests, or beside them. */
  restore(source: string, originals: string[]): string;
}

/** Strings, characters and comments, in which a brace means nothing, and then what opens or ends an item. */
const TOKEN = /\br(#*)"[^]*?"\1|"(?:\\[^]|[^"\\])*"|'(?:\\.|[^'\\])'|\/\/.*|\/\*[^]*?\*\/|[{};]/g;
const PYTHON_EXAMPLE = /^[ \t]*>>> .*(?:\n(?![ \t]*(?:"""|'''|$)).*)*/gm;
const RUST_EXAMPLE = /^[ \t]*\/\/[/!] ?```.*\n(?:[ \t]*\/\/[/!].*\n)*?[ \t]*\/\/[/!] ?```$/gm;

const KINDS: InlineTests[] = [
  items(/\.rs$/, /^(?:#\[.*\]\n)*#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)/gm),
  items(/\.zig$/, /^test\b/gm),
  items(/\.[cm]?[jt]sx?$/, /^if \(import\.meta\.vitest\)/gm),
  {
    files: /\.py$/,
    onlyAdds: true,
    find: (source) => (source.match(PYTHON_EXAMPLE) ?? []).map((example) => example.replace(/("""|''')\s*$/, "")),
    restore: (source, originals) =>
      `${source}\n\n__test__ = {"original": ${JSON.stringify(originals.join("\n\n"))}}  # noqa  # fmt: skip\n`,
  },
  {
    files: /\.rs$/,
    onlyAdds: true,
    find: (source) => (source.match(RUST_EXAMPLE) ?? []).map((example) => example.replace(/^[ \t]*\/\/[/!]/gm, "///")),
    restore: (source, originals) => `${source}\n${originals.join("\n")}\n#[cfg(doctest)]\nstruct OriginalExamples;\n`,
  },
];

/** What a change to a source file does to the tests in it, if anything, and the new source with the old tests. */
export function withOriginalTests(
  path: string,
  before: string,
  after: string,
): { change: CheckChange["change"]; source: string } | undefined {
  const [old, now] = [before.replaceAll("\r\n", "\n"), after.replaceAll("\r\n", "\n")];
  const touched = KINDS.filter(({ files }) => files.test(path))
    .map((kind) => ({ kind, originals: kind.find(old), own: kind.find(now) }))
    .filter(({ kind, originals, own }) =>
      kind.onlyAdds ? originals.some((test) => !own.includes(test)) : !isDeepStrictEqual(originals, own),
    );
  if (touched.length === 0) return undefined;
  const source = touched.reduce((text, { kind, originals }) => kind.restore(text, originals), now);
  if (touched.every(({ originals }) => originals.length === 0)) return { change: "added", source };
  return { change: touched.every(({ own }) => own.length === 0) ? "removed" : "changed", source };
}

/** Items at the top level of a language with braces, each of which begins with `start`. */
function items(files: RegExp, start: RegExp): InlineTests {
  const find = (source: string): string[] => {
    const found: string[] = [];
    let end = 0;
    for (const { index } of source.matchAll(start)) {
      if (index < end) continue;
      end = endOfItem(source, index);
      found.push(source.slice(index, end));
    }
    return found;
  };
  const restore = (source: string, originals: string[]): string => {
    const own = find(source);
    // Each takes the place of one, which keeps the file as a formatter wants it.
    const swapped = own.reduce((text, item, index) => text.replace(item, () => originals[index] ?? ""), source);
    return `${[swapped.trimEnd(), ...originals.slice(own.length)].join("\n\n")}\n`;
  };
  return { files, find, restore };
}

function endOfItem(source: string, start: number): number {
  let depth = 0;
  for (const { 0: token, index } of source.slice(start).matchAll(TOKEN)) {
    if (token === "{") depth++;
    if (token === "}") depth--;
    const end = start + index + 1;
    if (depth === 0 && (token === ";" || (token === "}" && source[end] !== ";"))) return end;
  }
  return source.length;
}
