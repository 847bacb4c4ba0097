import { PalyraError } from "../../base/errors.ts";
import { MASK, type Masker } from "../../base/masking/masker.ts";
import { resolvePath } from "../../base/paths.ts";
import { readText } from "../../services/workspace/buffers/view.ts";
import type { ContentEdit, FileEdit } from "../../services/workspace/patch/edit.ts";
import { fromText, type PatchLine, toText } from "../../services/workspace/patch/lines.ts";
import type { Plan } from "../../services/workspace/plan/plan.ts";
import type { Version } from "../../services/workspace/version.ts";
import type { Workspace } from "../../services/workspace/workspace.ts";

// The model reads files with their secrets masked, and so quotes masks in its edits.

export const MASK_ADVICE = `${MASK} stands for a secret that you are not shown. Keep its line as it is, or use edit_file and quote only the text before or after it.`;

/** A line of a file as the model reads it, with the secrets that its masks stand for. */
interface MaskedLine {
  shown: string;
  secrets: string[];
}

export function carriesMask({ content }: FileEdit): boolean {
  return content !== undefined && JSON.stringify(content).includes(MASK);
}

/**
 * Puts the secrets back where an edit quotes its file's masked lines, or keeps them unchanged. Other masks stay.
 * `secrets` are those of the files that it has looked at.
 */
export async function restoreSecrets(
  given: FileEdit[],
  workspace: Workspace,
  masker: Masker,
): Promise<{ edits: FileEdit[]; secrets: string[] }> {
  const secrets: string[] = [];
  const restore = async (edit: FileEdit): Promise<FileEdit> => {
    if (!edit.content || !carriesMask(edit)) return edit;
    // Planning says what is wrong with a file that cannot be read.
    const text = await readText(workspace, resolvePath(workspace.root, edit.from ?? edit.path)).catch(() => "");
    const lines = maskedLines(text, masker);
    secrets.push(...lines.flatMap((line) => line.secrets));
    return { ...edit, content: restoreIn(edit.content, lines) };
  };
  return { edits: await Promise.all(given.map(restore)), secrets };
}

/** Refuses a plan that leaves a file with more masks than it had. One that speaks of masks can still be edited. */
export function assertWritesNoMask({ changes }: Plan): void {
  const masksIn = (version?: Version | null): number => countMasks(version?.content.toString("latin1") ?? "");
  const oldAt = new Map(changes.map(({ path, before }) => [path, before]));
  if (changes.some(({ path, after, movedFrom }) => masksIn(after) > masksIn(oldAt.get(movedFrom ?? path)))) {
    throw new PalyraError("invalid", "Nothing was changed, as the edit would write a mask into a file.");
  }
}

/** Why `after` may not replace the whole of `before`, if it lacks a secret that the model has seen only as a mask. */
export function lostSecret(before: string, after: string, masker: Masker): string | undefined {
  const lost = masker.find(before).find(({ start, end }) => !after.includes(before.slice(start, end)));
  if (!lost) return undefined;
  const line = before.slice(0, lost.start).split("\n").length;
  return `line ${line} holds a masked secret, which would be lost. Keep that line as it is, or change it with edit_file.`;
}

function maskedLines(text: string, masker: Masker): MaskedLine[] {
  const shown = masker.mask(text).split("\n");
  return text.split("\n").flatMap((line, index) => {
    if (!shown[index]?.includes(MASK)) return [];
    return { shown: shown[index].trim(), secrets: masker.find(line).map(({ start, end }) => line.slice(start, end)) };
  });
}

function restoreIn(content: ContentEdit, file: MaskedLine[]): ContentEdit {
  const eachLine = (text: string, restore: (line: string) => string): string =>
    text.replace(/.+/g, (line) => (line.includes(MASK) ? restore(line) : line));
  const quoted = (line: string): string => restoreLine(line, file);
  const isWhole = (line: string): boolean => file.some(({ shown }) => shown === line.trim());
  const kept = (line: string): string => (isWhole(line) ? quoted(line) : line);

  if (content.type === "rewrite") return { ...content, text: eachLine(content.text, kept) };
  if (content.type === "replace") {
    // The old text may start or end in the middle of a line.
    const oldLines = new Set(content.oldText.split("\n").map((line) => line.trim()));
    const newText = eachLine(content.newText, (line) => (oldLines.has(line.trim()) ? quoted(line) : kept(line)));
    return { ...content, oldText: eachLine(content.oldText, quoted), newText };
  }
  const inPatch = (line: PatchLine): PatchLine =>
    line.bytes.includes(MASK) ? { ...line, bytes: fromText(eachLine(toText(line.bytes), kept)) } : line;
  return { ...content, hunks: content.hunks.map((hunk) => ({ ...hunk, lines: hunk.lines.map(inPatch) })) };
}

/** `line` with the secrets that the file has in that text. It stays as it is unless there is exactly one reading. */
function restoreLine(line: string, file: MaskedLine[]): string {
  const [first = "", ...rest] = line.split(MASK);
  const wanted = line.trim();
  const readings = new Set<string>();
  for (const { shown, secrets } of file) {
    // The file itself has the mask's words in this line, so they may be meant as they are.
    if (shown.includes(wanted) && countMasks(shown) !== secrets.length) return line;
    for (let at = shown.indexOf(wanted); at >= 0; at = shown.indexOf(wanted, at + 1)) {
      const skipped = countMasks(shown.slice(0, at));
      readings.add(first + rest.map((part, index) => `${secrets[skipped + index]}${part}`).join(""));
    }
  }
  const [only = line] = readings;
  return readings.size === 1 ? only : line;
}

function countMasks(text: string): number {
  return text.split(MASK).length - 1;
}
