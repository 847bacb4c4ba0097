import { PalyraError } from "../../../base/errors.ts";
import { displayPath } from "../../../base/paths.ts";
import { count } from "../../../base/text.ts";
import { describeHunks } from "../../../schema/workspace/wording.ts";
import { writeChanges, type WriteTarget } from "../commit/write.ts";
import { Disk, systemMessage } from "../disk.ts";
import type { RecordedChange } from "../history/records.ts";
import { diffHunks } from "../patch/hunks.ts";
import {
  type Change,
  isReadOnly,
  kindOf,
  newFileMode,
  sameContent,
  sameState,
  type Version,
  versionOf,
} from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { asSpelled, isPlainText, isReadOf, noteWritten, shows, styledLike, type View, viewFile } from "./view.ts";

const MOST_FORMATTING_SHOWN = 4000;

/** A plain text write: all that ACP can carry. */
export interface BufferChange extends Change {
  after: Version;
  view: View;
  throughEditor: true;
}

export function toBufferChange(workspace: Workspace, change: Change, view: View): BufferChange | undefined {
  const { before, after, movedFrom } = change;
  if (!workspace.editor?.write || !after || movedFrom || kindOf(after) !== "file") return undefined;
  if (after.mode !== (before?.mode ?? newFileMode()) || !isPlainText(after.content)) return undefined;
  if (view.buffer?.standing === "stale") return undefined;
  const buffered: BufferChange = { ...change, after, view, throughEditor: true };
  if (!before) return buffered;

  // An editor saves in place, which would also change a hard link's other names, wherever they are.
  if (!view.buffer || isReadOnly(before) || (view.saved?.stats?.nlink ?? 1) > 1) return undefined;
  const keepsStyle = styledLike(before.content, after.content) === after.content.toString();
  return isPlainText(before.content) && keepsStyle ? buffered : undefined;
}

/**
 * Writes a file through the editor, and returns what it then is, with a note if that is not what was asked for.
 * With `exactly`, what the editor does to it in saving is taken back on the disk.
 */
export async function writeBuffer(
  workspace: Workspace,
  target: WriteTarget,
  { path, after, view }: BufferChange,
  exactly: boolean,
): Promise<{ version: Version; notes: string[] }> {
  const name = displayPath(target.root, path);
  const spelled = asSpelled(workspace, target.root, path);
  const earlier = new Disk(target.root).read(path);
  const text = view.buffer?.text ? styledLike(view.buffer.text, after.content) : after.content.toString();
  await workspace.editor?.write?.(spelled, text).catch((cause: unknown) => {
    throw new PalyraError("precondition", `The editor did not write ${name}: ${systemMessage(cause)}.`, { cause });
  });

  const shown = (await workspace.editor?.read(spelled).catch(() => undefined)) ?? text;
  const onDisk = new Disk(target.root).read(path);
  const saved = onDisk && (!sameContent(onDisk, earlier) || shows(shown, onDisk.content)) ? onDisk : null;
  const result = saved?.content ?? (isReadOf(shown, after.content) ? after.content : Buffer.from(shown));
  const isFormatted = !shows(text, result) && !(exactly && saved);
  const version = isFormatted ? versionOf(after.mode, Buffer.from(styledLike(after.content, result))) : after;
  // An editor may also save other line endings, or another mode, than it found.
  if (saved && !sameState(saved, version)) await writeChanges(target, [{ path, before: saved, after: version }]);
  noteWritten(workspace, path, saved ? version : onDisk, shown);

  const notes = isFormatted ? [`${name}: the editor formatted it${describeFormatting(after, version)}`] : [];
  if (!saved) notes.push(`${name}: the editor has the change but has not saved it, so commands see the old file.`);
  return { version, notes };
}

/** Puts the old text back if the editor still has the new. One that fails here too is left to reload from the disk. */
export async function takeBackBuffer(workspace: Workspace, target: WriteTarget, change: BufferChange): Promise<void> {
  const { path, before, after } = change;
  const shown = await workspace.editor?.read(asSpelled(workspace, target.root, path)).catch(() => undefined);
  if (!before || shown === undefined || !isReadOf(shown, after.content)) return;
  await writeBuffer(workspace, target, { ...change, after: before }, true).catch(() => {});
}

/** What the editor made of a file that a patch wrote through it. */
export interface EditorOutcome {
  /** What the user is told: that the file is not as they approved it. */
  notices: string[];
  /** The file's content, unless the editor changed more of it than the model is shown. */
  reported?: Version;
}

/** Compares a change as it was recorded with `sent`, the content that the editor was given. */
export async function editorOutcome(
  workspace: Workspace,
  disk: Disk,
  { path, after }: RecordedChange,
  sent: Version,
): Promise<EditorOutcome> {
  const name = disk.name(path);
  const unsaved = `The editor has the change to ${name} but has not saved it. Until you save it, commands see the old file.`;
  const notices = sameContent(disk.read(path), after) ? [] : [unsaved];
  if (sameContent(sent, after)) return { notices, reported: sent };

  const { version } = await viewFile(workspace, disk, path);
  const lines = version ? ` That changed ${count(changedLines(sent, version), "line")}, beyond the edit itself.` : "";
  const isReported = version && sameContent(version, after) && formattingDiff(sent, version) !== undefined;
  return { notices: [`The editor formatted ${name}.${lines}`, ...notices], reported: isReported ? version : undefined };
}

function changedLines(sent: Version, formatted: Version): number {
  const signs = diffHunks(sent.content, formatted.content, "").flatMap(({ lines }) => lines.map((line) => line[0]));
  return Math.max(signs.filter((sign) => sign === "-").length, signs.filter((sign) => sign === "+").length);
}

function describeFormatting(sent: Version, formatted: Version): string {
  const diff = formattingDiff(sent, formatted);
  return diff === undefined ? ". Read it again before you edit it." : `:\n${diff}`;
}

/** Undefined if it is too long to show to the model. */
function formattingDiff(sent: Version, formatted: Version): string | undefined {
  const diff = describeHunks(diffHunks(sent.content, formatted.content, ""));
  return diff.length > MOST_FORMATTING_SHOWN ? undefined : diff;
}
