import { count, someOf } from "../../base/text.ts";
import type { DiffHunk } from "../file-preview.ts";
import { Gap, TouchedFile } from "./result.ts";

const MOST_FILES_LISTED = 50;
const VERBS = { create: "Create", update: "Edit", delete: "Delete", move: "Move" };
const DONE = { create: "Created", update: "Updated", delete: "Deleted", move: "Moved" };

export function titleOf(files: TouchedFile[]): string {
  const [file] = files;
  return file && files.length === 1
    ? `${VERBS[file.operation]} ${nameOf(file)}`
    : `Change ${count(files.length, "file")}`;
}

/** What was done, as the model is told it. */
export function describeFiles(files: TouchedFile[]): string {
  const lines = files.slice(0, MOST_FILES_LISTED).map((file) => `${DONE[file.operation]} ${nameOf(file)}.`);
  return [...lines, ...(files.length > lines.length ? [`And ${files.length - lines.length} more.`] : [])].join("\n");
}

/** One entry for each reason, such as "a, b (ignored, so no copy was kept)". */
export function describeGaps(gaps: Gap[]): string[] {
  const reasons = [...new Set(gaps.map(({ why }) => why))];
  const subjects = (why: string): string[] => [...new Set(gaps.flatMap((gap) => (gap.why === why ? gap.what : [])))];
  return reasons.map((why) => `${someOf(subjects(why), MOST_FILES_LISTED)} (${why})`);
}

export function describeHunks(hunks: DiffHunk[]): string {
  return hunks.flatMap((hunk) => [`@@ line ${hunk.old_start}`, ...hunk.lines]).join("\n");
}

function nameOf({ moved_from, path }: TouchedFile): string {
  return moved_from ? `${moved_from} to ${path}` : path;
}
