import { isText } from "../../base/text.ts";
import { align } from "./patch/align.ts";
import { type Bytes, linesOf, type Span } from "./patch/lines.ts";
import { kindOf, sameContent, type Version, versionOf } from "./version.ts";

const EXECUTABLE = 0o111;

type Side = Version | null;

/** What one side puts in the place of some lines of the base. */
interface Replacement extends Span {
  text: Bytes;
  /** Where it starts in the user's version. Zero if it is the other side's. */
  ourLine: number;
}

/** What a file becomes when the change from `base` to `theirs` meets the user's own version, or why that is unclear. */
export function mergeFile(base: Side, theirs: Side, ours: Side): { merged: Side } | { conflict: string } {
  const [was, becomes] = [withEndingsOf(ours, base, base), withEndingsOf(ours, base, theirs)];
  const content = (version: Side): { merged: Side } => ({
    merged: version && versionOf(mergeModes(base, theirs, ours) ?? version.mode, version.content),
  });
  if (sameContent(ours, was)) return content(becomes);
  if (sameContent(ours, becomes) || (ours && sameContent(was, becomes))) return content(ours);
  if (!was) return { conflict: "you have added a file of that name too" };
  if (!ours) return { conflict: "you have deleted it" };
  if (!becomes) return { conflict: "you have changed it, and the patch deletes it" };
  if (![ours, was, becomes].every((side) => kindOf(side) === "file" && isText(side.content))) {
    return { conflict: "you have changed it too, and it is not text" };
  }

  const merged = mergeLines(linesOf(was.content), linesOf(becomes.content), linesOf(ours.content));
  if (typeof merged === "number") return { conflict: `you have changed line ${merged} too` };
  return content(versionOf(ours.mode, Buffer.from(merged, "latin1")));
}

/**
 * The merged text, or the number of the first line of `ours` that conflicts. As in git, changes that touch conflict
 * unless they are the same. `align` bounds its effort, which a library's merge of a large lock file does not.
 */
function mergeLines(base: Bytes[], theirs: Bytes[], ours: Bytes[]): Bytes | number {
  const replacements = (lines: Bytes[]): Replacement[] =>
    align(base, lines).map(({ before, after }) => ({
      ...before,
      text: lines.slice(after.start, after.end).join(""),
      ourLine: lines === ours ? after.start + 1 : 0,
    }));
  let merged = "";
  let last: Replacement | undefined;
  for (const next of [...replacements(theirs), ...replacements(ours)].sort((a, b) => a.start - b.start)) {
    if (last && next.start <= last.end) {
      if (next.start === last.start && next.end === last.end && next.text === last.text) continue;
      return next.ourLine || last.ourLine;
    }
    merged += base.slice(last?.end ?? 0, next.start).join("") + next.text;
    last = next;
  }
  return merged + base.slice(last?.end ?? 0).join("");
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
