import { isUtf8 } from "node:buffer";
import { join, relative } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { contains, displayPath, realLocation } from "../../../base/paths.ts";
import { sha256 } from "../../../base/sha256.ts";
import { isText } from "../../../base/text.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import type { EditorBuffers } from "../../../schema/workspace/editor.ts";
import { CLOCK_TICK_MS, Disk } from "../disk.ts";
import { loadVersion } from "../history/contents.ts";
import { changesAt } from "../history/records.ts";
import { lookalikeHint } from "../plan/lookalikes.ts";
import { kindOf, newFileMode, NO_CONTENT, type Version, versionOf } from "../version.ts";
import type { Workspace } from "../workspace.ts";

/**
 * How the editor's text stands to the disk. ACP does not say, so it is worked out from what the disk held earlier.
 * `stale`: the editor has yet to load a change on the disk. `conflict`: both have changed.
 */
type Standing = "saved" | "unsaved" | "stale" | "conflict";

/** A file as the user has it. */
export interface View {
  /** The unsaved buffer if there is one, and else what is on the disk. */
  version: Version | null;
  saved: Version | null;
  buffer?: { text: string; standing: Standing };
}

interface Sighting {
  saved: string | undefined;
  buffer: string;
  standing: Standing;
}

/** What a run has seen of its editor, for the changes that no patch records: those to ignored files, say. */
interface Memory {
  sightings: Map<string, Sighting>;
  commands: { from: number; to: number }[];
}

const VERSIONS_COMPARED = 20;

const memories = new WeakMap<EditorBuffers, Memory>();

export async function viewFile(
  workspace: Workspace,
  disk: Disk,
  path: string,
  earlier?: Version | null,
): Promise<View> {
  const { editor } = workspace;
  const saved = disk.read(path, earlier);
  const onDisk = { version: saved, saved };
  if (!editor || (saved && (kindOf(saved) !== "file" || !isText(saved.content)))) return onDisk;
  // An editor may refuse a file that is new, or that it does not have open.
  const text = await editor.read(asSpelled(workspace, disk.root, path)).catch(() => undefined);
  if (text === undefined) return onDisk;

  const { sightings, commands } = memoryOf(editor);
  const sighting = { saved: saved?.sha256, buffer: sha256(text) };
  const standing = isReadOf(text, saved?.content ?? NO_CONTENT)
    ? "saved"
    : (sinceSighting(sightings.get(path), sighting) ??
      fromHistory(workspace, path, saved, text) ??
      (changedByCommand(saved, commands) ? "stale" : "unsaved"));
  sightings.set(path, { ...sighting, standing });
  if (standing === "saved" || standing === "stale") return { ...onDisk, buffer: { text, standing } };

  const content = Buffer.from(saved?.content.includes("\n") ? styledLike(saved.content, text) : text);
  return { version: versionOf(saved?.mode ?? newFileMode(), content), saved, buffer: { text, standing } };
}

/** The same, for a file that is to be changed. */
export async function viewForChange(
  workspace: Workspace,
  disk: Disk,
  path: string,
  earlier?: Version | null,
): Promise<View> {
  const view = await viewFile(workspace, disk, path, earlier);
  const { buffer, saved } = view;
  if (buffer?.standing === "conflict") {
    const problem = `${disk.name(path)} has changed on the disk, and has other, unsaved changes in the editor`;
    throw new PalyraError("precondition", `${problem}. The user must save or reload it first.`);
  }
  if (buffer?.standing === "unsaved" && saved && !isPlainText(saved.content)) throw unsavedError(disk.name(path));
  return view;
}

export function unsavedError(name: string): PalyraError {
  const problem = `${name} has unsaved changes in the editor, and this change cannot be made through the editor`;
  return new PalyraError("precondition", `${problem}. The user must save it first.`);
}

/** Runs a command, and lets later views know when it ran. */
export async function notingCommand<Result>({ editor }: Workspace, run: () => Promise<Result>): Promise<Result> {
  const from = Date.now() - CLOCK_TICK_MS;
  const result = await run();
  if (editor) memoryOf(editor).commands.push({ from, to: Date.now() + 1 });
  return result;
}

/** Lets later views know that the editor was given `text`, and what was then on the disk. */
export function noteWritten({ editor }: Workspace, path: string, saved: Version | null, text: string): void {
  const standing = saved && shows(text, saved.content) ? "saved" : "unsaved";
  if (editor) memoryOf(editor).sightings.set(path, { saved: saved?.sha256, buffer: sha256(text), standing });
}

/** A real path under the workspace root as the user spells it, which is how the editor knows it. */
export function asSpelled(workspace: Workspace, realRoot: string, path: string): string {
  if (workspace.root === realRoot || !contains(realRoot, path)) return path;
  return join(workspace.root, relative(realRoot, path));
}

function memoryOf(editor: EditorBuffers): Memory {
  let memory = memories.get(editor);
  if (!memory) memories.set(editor, (memory = { sightings: new Map(), commands: [] }));
  return memory;
}

function sinceSighting(last: Sighting | undefined, now: Omit<Sighting, "standing">): Standing | undefined {
  if (!last) return undefined;
  const hadEdits = last.standing === "unsaved" || last.standing === "conflict";
  if (last.buffer !== now.buffer) return last.saved === now.saved && last.standing === "saved" ? "unsaved" : undefined;
  if (last.saved === now.saved) return last.standing;
  return hadEdits ? "conflict" : "stale";
}

/** Looks through the recorded changes that went past the editor, back to the last one that went through it. */
function fromHistory({ services }: Workspace, path: string, saved: Version | null, text: string): Standing | undefined {
  const changes = changesAt(services.store, path, VERSIONS_COMPARED);
  const known = changes.findIndex((change) => change.throughEditor);
  const unseen = known < 0 ? changes : changes.slice(0, known);
  const earlier = unseen.map(({ before }) => (before ? loadVersion(services.store, before).content : undefined));
  if (earlier.some((content) => content && isReadOf(text, content))) return "stale";
  if (!unseen[0] || unseen[0].after?.sha256 !== saved?.sha256) return undefined;
  return !earlier[0] || buildsOn(text, earlier[0], saved?.content ?? NO_CONTENT) ? "unsaved" : "conflict";
}

function changedByCommand(saved: Version | null, commands: Memory["commands"]): boolean {
  const changedAt = saved?.stats?.mtimeMs ?? 0;
  return commands.some(({ from, to }) => changedAt >= from && changedAt <= to);
}

const BOM = "\ufeff";

/** UTF-8 with one kind of line ending: what an editor can carry without changing it. */
export function isPlainText(content: Buffer): boolean {
  if (!isText(content) || !isUtf8(content)) return false;
  const bytes = content.toString("latin1");
  return !bytes.includes("\r") || !/\r(?!\n)|(?<!\r)\n/.test(bytes);
}

/** Text without what editors change in reading it: the BOM and the kind of line ending. */
function bare(text: Buffer | string): string {
  const decoded = text.toString();
  return (decoded.startsWith(BOM) ? decoded.slice(1) : decoded).replace(/\r\n?/g, "\n");
}

/** Whether an editor that says `text` may be showing `content`. Bytes that are not UTF-8 it may show as anything. */
export function shows(text: string, content: Buffer): boolean {
  const [shown, stored] = [bare(text), bare(content)];
  if (shown === stored || isUtf8(content)) return shown === stored;
  const [shownLines, storedLines] = [shown.split("\n"), stored.split("\n")];
  return (
    shownLines.length === storedLines.length &&
    storedLines.every((line, index) => line === shownLines[index] || /\P{ASCII}/u.test(line))
  );
}

/** An editor that keeps a buffer as a list of lines may read it out without the last line's ending. */
export function isReadOf(text: string, content: Buffer): boolean {
  return shows(text, content) || (text !== "" && !text.endsWith("\n") && shows(`${text}\n`, content));
}

/** `text` with the BOM and the line endings that `model` has. */
export function styledLike(model: Buffer | string, text: Buffer | string): string {
  const example = model.toString();
  const body = example.includes("\r\n") ? bare(text).replaceAll("\n", "\r\n") : bare(text);
  return example.startsWith(BOM) ? BOM + body : body;
}

/** Whether `text` was edited from `after` and not from `before`, going by the lines that only one of them has. */
function buildsOn(text: string, before: Buffer, after: Buffer): boolean {
  const linesOf = (content: Buffer | string): Set<string> => new Set(bare(content).split("\n"));
  const [lines, oldLines, newLines] = [linesOf(text), linesOf(before), linesOf(after)];
  const added = [...newLines].filter((line) => !oldLines.has(line));
  const removed = [...oldLines].filter((line) => !newLines.has(line));
  const hasNew = added.some((line) => lines.has(line));
  return added.length > 0 ? hasNew : !removed.some((line) => lines.has(line));
}

const MAX_FILE_MIB = 16;

/** A file's text as the user has it: with the editor's unsaved changes, but never older than the disk. */
export async function readText(workspace: Workspace, path: string): Promise<string> {
  const name = displayPath(workspace.root, path);
  const disk = new Disk(realLocation(workspace.root));
  const location = realLocation(path);
  const stats = disk.stats(location);
  if (stats?.isDirectory()) throw new PalyraError("invalid", `${name} is a folder. Use list_files.`);
  if (stats?.isSymbolicLink()) throw new PalyraError("not_found", `${name} is a symlink that leads nowhere.`);
  if (stats && !stats.isFile()) throw new PalyraError("invalid", `${name} is not a regular file.`);
  if (stats && stats.size > MAX_FILE_MIB * MIB) {
    throw new PalyraError("invalid", `${name} is over ${MAX_FILE_MIB} MiB. Use search, or head and tail in the shell.`);
  }
  const { version } = await viewFile(workspace, disk, location);
  if (!version) {
    const hint = lookalikeHint(disk, location);
    throw new PalyraError("not_found", `${name} does not exist.${hint ? ` ${hint}` : ""}`);
  }
  if (!isText(version.content)) throw new PalyraError("invalid", `${name} is binary or UTF-16, not UTF-8 text.`);
  return new TextDecoder().decode(version.content);
}
