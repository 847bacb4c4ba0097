import type { Command } from "commander";
import type { Gateway } from "../../core/app/gateway.ts";
import { localSettings } from "../../core/app/local-settings.ts";
import type { OutputOf } from "../../core/app/operations.ts";
import { PalyraError } from "../../core/base/errors.ts";
import { count, printable, someOf } from "../../core/base/text.ts";
import { MIB } from "../../core/schema/settings/workspace.ts";
import { describeGit, refName } from "../../core/schema/workspace/git-change.ts";
import type { PatchResult, Rewind, TouchedGit, UndoResult } from "../../core/schema/workspace/result.ts";
import { describeFiles, describeGaps } from "../../core/schema/workspace/wording.ts";
import { MAX_REQUEST_BYTES } from "../grpc/address.ts";
import { renderDiff } from "./diff.ts";
import type { GlobalOptions, PageOptions } from "./options.ts";
import { type Columns, printPage, printResult, relativeTime, shortId } from "./output.ts";
import { readInput } from "./read-input.ts";

type PatchSummary = OutputOf<"patches.list">["items"][number];

export interface ApplyOptions {
  file?: string;
  stdin?: boolean;
  dryRun?: boolean;
}

export interface UndoOptions {
  id?: string;
  dryRun?: boolean;
  skipChanged?: boolean;
  all?: boolean;
}

const COLUMNS: Columns<PatchSummary> = {
  ID: (patch) => shortId(patch.id),
  WHEN: (patch) => relativeTime(patch.created_at),
  KIND: (patch) => patch.kind,
  STATUS: (patch) => patch.status.replace("_", " "),
  FILES: (patch) => String(patch.file_count),
  REFS: (patch) => someOf(patch.refs.map(refName), 2),
  TITLE: (patch) => patch.title,
};

export async function recover(gateway: Gateway, cwd: string): Promise<void> {
  // A gateway sees to that itself.
  if (gateway.link) return;
  const { notes } = await gateway.call("patches.recover", { cwd });
  for (const note of notes) process.stderr.write(`palyra: ${printable(note)}\n`);
}

export async function apply(gateway: Gateway, command: Command, options: ApplyOptions): Promise<void> {
  const patch = (await readPatchInput(gateway, options)).toString("base64");
  const input = { cwd: process.cwd(), patch, encoding: "base64", dry_run: options.dryRun } as const;
  const result = await gateway.call("patches.apply", input);
  if (!result.error || command.optsWithGlobals<GlobalOptions>().json) {
    printResult(command, result, () => describeResult(result, process.cwd()));
  }
  if (result.error) throw new PalyraError(result.error.kind, result.error.message);
}

export async function undo(
  gateway: Gateway,
  command: Command,
  { id, dryRun, skipChanged, all }: UndoOptions,
): Promise<void> {
  const input = { cwd: process.cwd(), id, dry_run: dryRun, skip_changed: skipChanged, all };
  printResult(command, await gateway.call("patches.undo", input), describeUndo);
}

export async function list(gateway: Gateway, command: Command, page: PageOptions): Promise<void> {
  const listed = await gateway.call("patches.list", { cwd: process.cwd(), ...page });
  printPage(command, listed, COLUMNS, "No patches in this folder.");
}

export function describeRewind({ files, what, dry_run, runs_forgotten, prompt }: Rewind): string {
  const forgets = `The model ${dry_run ? "would forget" : "has forgotten"} ${count(runs_forgotten, "run")}.`;
  return [
    `${dry_run ? "Would rewind" : "Rewound"} to before "${printable(prompt)}".`,
    ...(what === "files" ? [] : [forgets]),
    ...(files ? [describeUndo(files)] : []),
  ].join("\n");
}

function describeUndo(result: UndoResult): string {
  if (result.not_undone.length === 0) return describe(result, "Undone", "redo");
  const left = describeGaps(result.not_undone).map(
    (gap) => `${result.dry_run ? "Would leave" : "Not undone:"} ${printable(gap)}`,
  );
  const hasChanged = result.files_touched.length + describeGit(result).length > 0;
  return [...(hasChanged ? [describe(result, "Partly undone", "redo")] : []), ...left].join("\n");
}

export function describeResult(result: PatchResult, root: string): string {
  return describe(result, "Applied", "undo", root);
}

function describe(
  { id, files_touched, refs_touched = [], index_touched = [], notes, diff }: PatchResult & Partial<TouchedGit>,
  done: string,
  reversal: string,
  root = process.cwd(),
): string {
  const files = files_touched.map(({ operation, moved_from, path }) =>
    printable(`${operation} ${moved_from ? `${moved_from} -> ` : ""}${path}`),
  );
  const git = describeGit({ refs_touched, index_touched }).map(printable);
  const amounts = [
    files.length > 0 && count(files.length, "file"),
    refs_touched.length > 0 && count(refs_touched.length, "ref"),
    index_touched.length > 0 && "the index",
  ].filter((part) => part !== false);
  const amount = new Intl.ListFormat("en-GB").format(amounts) || count(0, "file");
  let summary = `${done}: ${amount}. To ${reversal}: palyra patch undo ${shortId(id ?? "")}`;
  if (!id) summary = amounts.length === 0 ? "No file needs changing." : `Dry run: ${amount} would change.`;
  const changes = diff?.length ? [renderDiff(diff, root, process.stdout)] : files;
  return [...changes, ...git, ...notes.map(printable), summary].join("\n");
}

async function readPatchInput({ link }: Gateway, { file, stdin }: ApplyOptions): Promise<Buffer> {
  if ((file === undefined) === !stdin && file !== "-") {
    throw new PalyraError("invalid", "Give the patch as a file, or with --stdin.");
  }
  // Just past the limit is enough for the gateway to refuse it, and to name the limit.
  return readInput(file ?? "-", link ? MAX_REQUEST_BYTES : localSettings(process.env).patches.max_patch_mib * MIB);
}

export function describeInit({ id, files_touched, notes, diff }: PatchResult): string {
  const changes = diff ? renderDiff(diff, process.cwd(), process.stdout) : printable(describeFiles(files_touched));
  const summary = id ? `To undo: palyra patch undo ${shortId(id)}` : "Nothing was written.";
  return [changes, ...notes.map(printable), summary].filter(Boolean).join("\n");
}
