import { isText } from "../../base/text.ts";
import { align } from "./patch/align.ts";
import { type Bytes, linesOf, type Span } from "./patch/lines.ts";
import { kindOf, sameContent, sameState, type Version, versionOf } from "./version.ts";

const EXECUTABLE = 0o111;
const CONFLICT_MARKER = /^<{7} /m;

type Side = Version | null;

export interface Conflict {
  conflict: string;
  /** The file with git's conflict markers. Absent where they cannot express the conflict. */
  marked?: Version;
}

/** What one side puts in the place of some lines of the base. */
interface Replacement extends Span {
  lines: Bytes[];
  /** Where it starts in the user's version. Zero if it is the other side's. */
  ourLine: number;
}

/** Lines of the base, with all the replacements that touch them or each other. */
interface Region extends Span {
  ours: Replacement[];
  theirs: Replacement[];
}

/** What a file becomes when the change from `base` to `theirs` meets the user's own version, or why that is unclear. */
export function mergeFile(base: Side, theirs: Side, ours: Side): { merged: Side } | Conflict {
  const [was, becomes] = [withEndingsOf(ours, base, base), withEndingsOf(ours, base, theirs)];
  const withMode = ({ mode, content }: Pick<Version, "mode" | "content">): Version =>
    versionOf(mergeModes(base, theirs, ours) ?? mode, content);
  if (sameContent(ours, was)) return { merged: becomes && withMode(becomes) };
  if (sameContent(ours, becomes) || (ours && sameContent(was, becomes))) return { merged: ours && withMode(ours) };
  if (!ours) return { conflict: "you have deleted it" };
  if (!becomes) return { conflict: "you have changed it, and the patch deletes it" };
  const addedTwice = was ? undefined : "you have added a file of that name too";
  if (!areTexts(was, becomes, ours)) return { conflict: addedTwice ?? "you have changed it too, and it is not text" };

  const { text, conflictLine } = mergeLines(linesIn(was), linesIn(becomes), linesIn(ours));
  const merged = withMode({ mode: ours.mode, content: Buffer.from(text, "latin1") });
  if (conflictLine) return { conflict: addedTwice ?? `you have changed line ${conflictLine} too`, marked: merged };
  return { merged };
}

/**
 * Whether `ours` holds the change from `base` to `theirs`, perhaps among changes of the user's own. A conflict that was
 * resolved by keeping both sides still conflicts in a merge, so a merge cannot tell.
 */
export function holdsChange(base: Side, theirs: Side, ours: Side): boolean {
  const result = mergeFile(base, theirs, ours);
  if ("merged" in result) return sameState(result.merged, ours);
  if (!result.marked) return false;
  const [was, becomes] = [withEndingsOf(ours, base, base), withEndingsOf(ours, base, theirs)];
  const own = replacementsOf(linesIn(was), linesIn(ours), true);
  const holds = (outer: Replacement, inner: Replacement): boolean => {
    const [text, wanted] = [outer.lines.join(""), inner.lines.join("")];
    if (outer.start > inner.start || outer.end < inner.end || CONFLICT_MARKER.test(text)) return false;
    // Lines that the patch deletes may only have been rewritten.
    return wanted === "" ? text === "" : `\n${text}`.includes(`\n${wanted}`);
  };
  return replacementsOf(linesIn(was), linesIn(becomes), false).every((one) => own.some((each) => holds(each, one)));
}

function areTexts(...sides: Side[]): boolean {
  return sides.every((side) => !side || (kindOf(side) === "file" && isText(side.content)));
}

function linesIn(side: Side): Bytes[] {
  return side ? linesOf(side.content) : [];
}

/** `align` bounds its effort, which a library's merge of a large lock file does not. */
function replacementsOf(base: Bytes[], lines: Bytes[], isOurs: boolean): Replacement[] {
  return align(base, lines).map(({ before, after }) => ({
    ...before,
    lines: lines.slice(after.start, after.end),
    ourLine: isOurs ? after.start + 1 : 0,
  }));
}

/**
 * The merged text with any conflicts marked, and the first line of `ours` that conflicts. As in git, changes that touch
 * conflict unless they are the same.
 */
function mergeLines(base: Bytes[], theirs: Bytes[], ours: Bytes[]): { text: Bytes; conflictLine?: number } {
  const ending = ours[0]?.endsWith("\r\n") ? "\r\n" : "\n";
  let text = "";
  let end = 0;
  let conflictLine: number | undefined;
  for (const region of regionsOf([...replacementsOf(base, theirs, false), ...replacementsOf(base, ours, true)])) {
    const [ourLines, theirLines] = [replaced(base, region, region.ours), replaced(base, region, region.theirs)];
    text += base.slice(end, region.start).join("");
    end = region.end;
    if (region.ours.length === 0) text += theirLines.join("");
    else if (region.theirs.length === 0 || ourLines.join("") === theirLines.join("")) text += ourLines.join("");
    else {
      conflictLine ??= region.ours[0]?.ourLine;
      text += markConflict(ourLines, theirLines, ending);
    }
  }
  return { text: text + base.slice(end).join(""), conflictLine };
}

function regionsOf(replacements: Replacement[]): Region[] {
  const regions: Region[] = [];
  for (const next of replacements.sort((a, b) => a.start - b.start)) {
    let region = regions.at(-1);
    if (!region || next.start > region.end) {
      region = { start: next.start, end: next.end, ours: [], theirs: [] };
      regions.push(region);
    }
    region.end = Math.max(region.end, next.end);
    (next.ourLine ? region.ours : region.theirs).push(next);
  }
  return regions;
}

/** The lines of a region as one side has them. */
function replaced(base: Bytes[], region: Span, replacements: Replacement[]): Bytes[] {
  const changed = replacements.flatMap(({ start, lines }, index) =>
    base.slice(replacements[index - 1]?.end ?? region.start, start).concat(lines),
  );
  return changed.concat(base.slice(replacements.at(-1)?.end ?? region.start, region.end));
}

/** The lines that both sides start or end with stay outside the markers. */
function markConflict(ours: Bytes[], theirs: Bytes[], ending: string): Bytes {
  const shorter = Math.min(ours.length, theirs.length);
  let head = 0;
  while (head < shorter && ours[head] === theirs[head]) head++;
  let tail = 0;
  while (head + tail < shorter && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const middle = (lines: Bytes[]): Bytes => {
    const text = lines.slice(head, lines.length - tail).join("");
    return text === "" || text.endsWith("\n") ? text : text + ending;
  };
  const marked = `<<<<<<< checkout${ending}${middle(ours)}=======${ending}${middle(theirs)}>>>>>>> patch${ending}`;
  return ours.slice(0, head).join("") + marked + ours.slice(ours.length - tail).join("");
}

/** A checkout may have other line endings than a fresh clone has. */
function withEndingsOf(ours: Side, base: Side, version: Side): Side {
  const [wanted, had] = [endingOf(ours), endingOf(base)];
  if (!version || !wanted || !had || wanted === had || endingOf(version) !== had) return version;
  return versionOf(version.mode, Buffer.from(version.content.toString("latin1").replaceAll(had, wanted), "latin1"));
}

/** Only of a text in which all lines end alike. */
function endingOf(version: Side): string | undefined {
  if (!version || kindOf(version) !== "file" || !isText(version.content)) return undefined;
  const endings = new Set(version.content.toString("latin1").match(/\r?\n/g));
  return endings.size === 1 ? [...endings][0] : undefined;
}

/** The user's permissions stay, unless the patch changes whether the file is executable. */
function mergeModes(base: Side, theirs: Side, ours: Side): number | undefined {
  if (!base || !theirs || !ours || kindOf(ours) !== kindOf(theirs)) return undefined;
  const changed = (base.mode ^ theirs.mode) & EXECUTABLE;
  return (ours.mode & ~changed) | (theirs.mode & changed);
}
