import { isUtf8 } from "node:buffer";
import { PalyraError } from "../../../base/errors.ts";
import { isText } from "../../../base/text.ts";
import type { Settings } from "../../../schema/settings/settings.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import { titleOf } from "../../../schema/workspace/wording.ts";
import { boundaryOf } from "../boundary.ts";
import type { Disk } from "../disk.ts";
import { changesAt, type Heading } from "../history/records.ts";
import { applyContentEdit } from "../patch/apply.ts";
import type { ContentEdit, FileEdit, GitMode } from "../patch/edit.ts";
import { AlreadyApplied } from "../patch/errors.ts";
import { parsePatch } from "../patch/parse.ts";
import {
  type Change,
  kindOf,
  LINK_MODE,
  newFileMode,
  NO_CONTENT,
  sameContent,
  type Version,
  versionOf,
} from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { Draft } from "./draft.ts";
import { arrangeOrRefuse } from "./folders.ts";
import { lookalikeHint, refuseLookalikes } from "./lookalikes.ts";
import { toTouchedFiles } from "./previews.ts";

type Limits = Settings["patches"];

/** Exactly what would be written, and what it was worked out from. */
export interface Plan extends Heading {
  /** The workspace's real path. */
  root: string;
  changes: Change[];
  /** What else its author should know, such as a part that was already there. */
  notes: string[];
  /** A copy looks like a new file, but its author did not write its text. */
  hasCopy?: boolean;
}

export function changesNothing({ changes, git = [] }: Plan): boolean {
  return changes.length + git.length === 0;
}

/** An edit, with the content that it starts from where that is not the content at its own path. */
interface Step {
  edit: FileEdit;
  source?: { path: string; version: Version };
}

export function readPatch(patch: Buffer, limits: Limits): FileEdit[] {
  if (patch.length <= limits.max_patch_mib * MIB) return parsePatch(patch);
  const limit = `the limit of ${limits.max_patch_mib} MiB (the setting patches.max_patch_mib)`;
  throw new PalyraError("invalid", `The patch is over ${limit}. Split it.`);
}

/** Call it inside a turn, so that it sees no other patch half written. */
export async function planEdits(workspace: Workspace, edits: FileEdit[], limits: Limits): Promise<Plan> {
  const files = new Set(edits.map((edit) => edit.path)).size;
  if (files > limits.max_files) {
    const limit = `the limit of ${limits.max_files} (the setting patches.max_files)`;
    throw new PalyraError("invalid", `The patch has ${files} files, which is over ${limit}. Split it.`);
  }
  const boundary = boundaryOf(workspace);
  const draft = new Draft(workspace, boundary, limits.max_file_mib);
  const notes: string[] = [];
  const noteIfApplied = (error: unknown): undefined => {
    if (!(error instanceof AlreadyApplied)) throw error;
    notes.push(error.message);
  };

  for (const group of simultaneous(edits)) {
    const steps: Step[] = [];
    const vacated: Change[] = [];
    for (const edit of group) {
      const step = await readSource(workspace, draft, edit, vacated).catch(noteIfApplied);
      if (step) steps.push(step);
    }
    for (const file of vacated) file.after = null;
    for (const step of steps) await write(draft, step, noteIfApplied);
  }

  const changes = draft.changes();
  refuseLookalikes(draft.disk, arrangeOrRefuse(draft.disk, changes, true));
  // A run's edits are text. A patch from elsewhere is bytes, which may be in the file's own encoding.
  if (workspace.origin) refuseMixedEncodings(draft.disk, changes);
  for (const path of draft.staleBuffers) {
    notes.push(
      `${draft.disk.name(path)}: the editor shows an older version than the disk has, so the disk's was used.`,
    );
  }
  const title = titleOf(toTouchedFiles(boundary.root, changes));
  return { kind: "edit", title, root: boundary.root, changes, notes };
}

/** Git describes a commit's files all at once: two may swap names, and a file may take the place of a folder. */
function simultaneous(edits: FileEdit[]): FileEdit[][] {
  const groups: FileEdit[][] = [];
  const written = new Set<string>();
  for (const edit of edits) {
    const group = groups.at(-1);
    // A second edit of one file shows that two diffs were joined.
    const isRepeat = written.has(edit.path) && edit.from === undefined;
    if (group && edit.commit !== undefined && edit.commit === group[0]?.commit && !isRepeat) group.push(edit);
    else {
      groups.push([edit]);
      written.clear();
    }
    if (edit.operation !== "delete") written.add(edit.path);
  }
  return groups;
}

/** The first half of an edit: what it takes away from another place, or copies from there. */
async function readSource(
  workspace: Workspace,
  draft: Draft,
  edit: FileEdit,
  vacated: Change[],
): Promise<Step | undefined> {
  const name = edit.operation === "delete" ? edit.path : edit.from;
  if (name === undefined) return { edit };
  const file = await draft.open(name, false);
  const version = file.after;
  if (!version) {
    const wasRemoved = changesAt(workspace.services.store, file.path, 1)[0]?.after === null;
    if (wasRemoved && edit.operation === "delete") throw new AlreadyApplied(`${name}: it is already deleted.`);
    const isMoved = wasRemoved && edit.operation === "update" && (await draft.open(edit.path, false)).after;
    if (isMoved) return { edit: { ...edit, from: undefined } };
    throw missing(draft, name, file.path);
  }
  if (kindOf(version) === "folder") throw new PalyraError("invalid", `${name} is a folder. Name each file in it.`);
  if (edit.operation !== "copy") vacated.push(file);
  if (edit.operation !== "delete") return { edit, source: { path: file.path, version } };

  if (edit.content && applyContentEdit(version.content, edit.content, name).length > 0) {
    throw new PalyraError("precondition", `${name} has more in it than the patch removes, so it was not deleted.`);
  }
  return undefined;
}

async function write(draft: Draft, { edit, source }: Step, noteIfApplied: (error: unknown) => void): Promise<void> {
  const isNew = source !== undefined || edit.operation === "create";
  const file = await draft.open(edit.path, !isNew && edit.mode !== "120000");
  const old = isNew ? (source?.version ?? null) : file.after;
  if (!old && !isNew && !startsFromNothing(edit.content)) throw missing(draft, edit.path, file.path);
  assertEditable(edit, old);

  let content = old?.content ?? NO_CONTENT;
  try {
    if (edit.content) content = applyContentEdit(content, edit.content, edit.path);
  } catch (error) {
    noteIfApplied(error);
  }
  // Deleting a file and adding it again is how models rewrite one. Git's diffs say the mode, and mean each byte.
  const isRewrite = edit.operation === "create" && !edit.mode && !file.after && kindOf(file.before) === "file";
  if (isRewrite && file.before) content = fittedTo(file.before.content, content, edit.path);
  draft.assertSize(content.length, `${edit.path} would be`);
  const version = versionOf(modeAfter(isRewrite ? file.before : old, edit.mode), content);

  if (isNew && file.after && kindOf(file.after) !== "folder") {
    if (edit.operation === "update" || !sameContent(file.after, version)) {
      throw new PalyraError("precondition", `${edit.path} already exists. Update it, or delete it first.`);
    }
    return noteIfApplied(new AlreadyApplied(`${edit.path}: this file is already there.`));
  }
  file.after = version;
  if (source && edit.operation === "update") file.movedFrom = source.path;
}

/** `content` with the line endings and BOM of the text that it replaces. */
function fittedTo(old: Buffer, content: Buffer, name: string): Buffer {
  if (!isUtf8(old) || !isText(old) || !isUtf8(content)) return content;
  try {
    return applyContentEdit(old, { type: "rewrite", text: content.toString() }, name);
  } catch (error) {
    if (error instanceof AlreadyApplied) return old;
    throw error;
  }
}

/** New text is UTF-8, so only ASCII can join text in another encoding. What a file already has may stay. */
function refuseMixedEncodings(disk: Disk, changes: Change[]): void {
  const oldAt = new Map(changes.map(({ path, before }) => [path, before]));
  for (const { path, after, movedFrom } of changes) {
    const old = oldAt.get(movedFrom ?? path)?.content;
    if (!old || !after || isUtf8(old) || !isText(old)) continue;
    const added = firstAddedCharacter(old, after.content);
    if (added === undefined) continue;
    throw new PalyraError(
      "precondition",
      `${disk.name(path)} is not UTF-8, so "${added}" would be written in another encoding than the rest of it. ` +
        "Add only ASCII, such as an escape sequence, or convert the file to UTF-8 first, as with iconv.",
    );
  }
}

/** A UTF-8 character outside ASCII that `after` has more often than `before`. */
function firstAddedCharacter(before: Buffer, after: Buffer): string | undefined {
  const wide = /[^\p{ASCII}\uFFFD]/gu;
  const spare = new Map<string, number>();
  for (const [character] of before.toString().matchAll(wide)) spare.set(character, (spare.get(character) ?? 0) + 1);
  for (const [character] of after.toString().matchAll(wide)) {
    const left = spare.get(character) ?? 0;
    if (left === 0) return character;
    spare.set(character, left - 1);
  }
  // Decoding also gives U+FFFD for the file's own bytes, so this one is looked for as bytes.
  return after.includes("\uFFFD") && !before.includes("\uFFFD") ? "\uFFFD" : undefined;
}

function missing({ disk }: Draft, name: string, path: string): PalyraError {
  const wayOut = lookalikeHint(disk, path) ?? `Give its path from ${disk.root}.`;
  return new PalyraError("not_found", `${name} does not exist. ${wayOut}`);
}

function assertEditable({ path, from, content, mode }: FileEdit, old: Version | null): void {
  const kind = kindOf(old);
  if (kind === "folder") throw new PalyraError("invalid", `${path} is a folder.`);
  if (kind === "link" && content && mode !== "120000") {
    throw new PalyraError("invalid", `${from} is a symlink. Move it and edit its target in separate steps.`);
  }
  if (kind === "file" && mode === "120000") {
    throw new PalyraError("precondition", `${from ?? path} is a file, and the patch takes it for a symlink.`);
  }
}

/** Whether an update may create its file: one that quotes no old text cannot have meant another file. */
function startsFromNothing(content: ContentEdit | undefined): boolean {
  if (content?.type !== "hunks") return content?.type === "rewrite" || content?.oldText === "";
  return content.hunks.every(({ line = Infinity, lines }) => line <= 1 && lines.every(({ role }) => role === "added"));
}

/** Git knows only whether a file can be run, so the other bits stay. */
function modeAfter(old: Version | null, wanted: GitMode | undefined): number {
  if (wanted === "120000") return old?.mode ?? LINK_MODE;
  const mode = old?.mode ?? newFileMode();
  if (wanted === undefined || kindOf(old) === "link" || (wanted === "100755") === Boolean(mode & 0o100)) return mode;
  return wanted === "100755" ? mode | ((mode & 0o444) >> 2) : mode & ~0o111;
}
