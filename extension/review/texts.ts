import type { FilePreview } from "../../core/schema/file-preview.ts";

type Hunk = FilePreview["hunks"][number];

/** The two sides of a diff editor. */
export interface Sides {
  before: string;
  after: string;
  /** For each hunk, the lines of `after` that it changes, from 0. A bare removal has the line before it. */
  places: { id: string; first: number; last: number }[];
}

/**
 * A small file comes with both texts. For a large one they follow from the file's `current` text, and once that has
 * moved on, the hunks alone are shown.
 */
export function sidesOf({ texts, hunks }: FilePreview, current: string): Sides {
  if (texts) {
    const places = hunks.map((hunk) => placeOf(hunk, startOf(hunk.new_start, hunk.new_lines)));
    return { before: plain(texts.before ?? ""), after: plain(texts.after), places };
  }
  return (hunks.length > 0 && applied(hunks, plain(current))) || excerpts(hunks);
}

function applied(hunks: Hunk[], before: string): Sides | undefined {
  const lines = before.split(/(?<=\n)/);
  const sides: Sides = { before, after: "", places: [] };
  let next = 0;
  for (const hunk of hunks) {
    const start = startOf(hunk.old_start, hunk.old_lines);
    if (lines.slice(start, start + hunk.old_lines).join("") !== sideOf(hunk, "-")) return undefined;
    if (hunk.old_lines === 0 && before !== "") return undefined;
    sides.after += lines.slice(next, start).join("") + sideOf(hunk, "+");
    sides.places.push(placeOf(hunk, startOf(hunk.new_start, hunk.new_lines)));
    next = start + hunk.old_lines;
  }
  return { ...sides, after: sides.after + lines.slice(next).join("") };
}

function excerpts(hunks: Hunk[]): Sides {
  const sides: Sides = { before: "", after: "", places: [] };
  let line = 0;
  for (const hunk of hunks) {
    const heading = `@@ line ${hunk.old_start}\n`;
    sides.before += heading + sideOf(hunk, "-");
    sides.after += heading + sideOf(hunk, "+");
    sides.places.push(placeOf(hunk, line + 1));
    line += 1 + hunk.new_lines;
  }
  return sides;
}

function sideOf({ lines }: Hunk, sign: "-" | "+"): string {
  const kept = lines.map((line, index) => {
    if (!line.startsWith(" ") && !line.startsWith(sign)) return "";
    return line.slice(1) + (lines[index + 1]?.startsWith("\\") ? "" : "\n");
  });
  return plain(kept.join(""));
}

function placeOf({ id, lines }: Hunk, start: number): Sides["places"][number] {
  const signs = lines.map((line) => line[0]).join("");
  const lineAt = (index: number): number => start + signs.slice(0, index).replace(/[-\\]/g, "").length;
  const last = Math.max(0, lineAt(signs.search(/[-+][ \\]*$/) + 1) - 1);
  return { id, first: Math.min(lineAt(signs.search(/[-+]/)), last), last };
}

/** A unified diff numbers an empty side by the line before it. */
function startOf(line: number, count: number): number {
  return count === 0 ? line : line - 1;
}

function plain(text: string): string {
  return text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
}
