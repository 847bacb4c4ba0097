import { resolve } from "node:path";
import type { Command } from "commander";
import type { Gateway } from "../../core/app/gateway.ts";
import { PalyraError } from "../../core/base/errors.ts";
import { realLocation } from "../../core/base/paths.ts";
import { count, isText, printable } from "../../core/base/text.ts";
import { MAX_INGEST_LENGTH, type Note } from "../../core/schema/note.ts";
import { EXIT_CODES } from "./exit.ts";
import type { PageOptions } from "./options.ts";
import { printResult, relativeTime, shortId } from "./output.ts";
import { readInput } from "./read-input.ts";

interface Place {
  cwd?: string;
  scope?: string;
}

export type IngestOptions = Place & { file?: string };
export type SearchOptions = Place & { limit?: string; minScore?: string };
export type ListOptions = Place & PageOptions & { all?: boolean };
export type PurgeOptions = Place & { all?: boolean; file?: string; olderThan?: number; yes?: boolean };

export async function ingest(
  gateway: Gateway,
  command: Command,
  words: string[],
  options: IngestOptions,
): Promise<void> {
  const { file, scope } = options;
  if ((file === undefined) === (words.length === 0)) {
    throw new PalyraError("invalid", "Give either the text to remember, or --file.");
  }
  const text = file === undefined ? words.join(" ") : await readText(file);
  const result = await gateway.call("memory.ingest", { cwd: folderOf(options), scope, text, file: sourceOf(file) });
  print(command, result, ({ items, added, removed }) => {
    const [first] = items;
    const what = first && items.length === 1 ? `note ${shortId(first.id)}` : count(items.length, "note");
    const where = printable(first?.workspace ?? "every workspace");
    if (added === items.length && removed === 0) return `Remembered ${what} for ${where}.`;
    if (added + removed === 0) return `Already remembered as ${what} for ${where}.`;
    return `Remembered ${what} for ${where}: ${added} new, ${removed} removed.`;
  });
}

export async function search(gateway: Gateway, command: Command, query: string, options: SearchOptions): Promise<void> {
  const { scope, limit, minScore: min_score } = options;
  const found = await gateway.call("memory.search", { cwd: folderOf(options), scope, query, limit, min_score });
  print(command, found, ({ items }) => {
    const described = items.map((match) => describeNote(match, `score ${match.score.toFixed(2)}`));
    return described.join("\n\n") || "No note matches.";
  });
}

export async function list(gateway: Gateway, command: Command, { all, ...options }: ListOptions): Promise<void> {
  const page = await gateway.call("memory.list", { ...options, cwd: all ? undefined : folderOf(options) });
  printResult(command, page, ({ items, next }) => {
    const described = items.map((note) => describeNote(note, all ? note.workspace : null));
    return [...described, ...(next ? [`There is more: add --after ${next}`] : [])].join("\n\n") || "No notes.";
  });
}

export async function remove(gateway: Gateway, command: Command, ids: string[]): Promise<void> {
  if (ids.length === 0) throw new PalyraError("invalid", 'Name a note. "palyra memory list" shows them.');
  const result = await gateway.call("memory.delete", { ids });
  print(command, result, ({ items }) => `Deleted ${items.map(({ id }) => shortId(id)).join(", ")}.`);
}

export async function purge(gateway: Gateway, command: Command, options: PurgeOptions): Promise<void> {
  const { all, scope, file, olderThan: older_than_ms, yes } = options;
  const reach = all ? { scope } : { cwd: folderOf(options), scope: scope ?? "workspace" };
  const result = await gateway.call("memory.purge", { ...reach, file: sourceOf(file), older_than_ms, dry_run: !yes });
  const notes = count(result.deleted, "note");
  if (!yes && result.deleted > 0) {
    throw new PalyraError("precondition", `This would erase ${notes} for good. Add --yes to do it.`);
  }
  print(command, result, () => `Deleted ${notes}.`);
}

export async function status(gateway: Gateway, command: Command, options: Place): Promise<void> {
  const result = await gateway.call("memory.status", { cwd: folderOf(options) });
  print(command, result, ({ workspace, notes, auto_inject, embedding_model: model, vectors }) => {
    const lacking = notes.workspace + notes.user - vectors;
    const coverage = lacking > 0 ? `${count(lacking, "note")} without a vector: run palyra memory reindex` : "complete";
    const lines = [
      `Workspace:       ${workspace}`,
      `Notes:           ${notes.workspace} here, ${notes.user} at user scope, ${notes.other_workspaces} in other workspaces`,
      `Search:          ${model ? `full text, and vectors from ${model} (${coverage})` : "full text"}`,
      `Auto-injection:  ${auto_inject ? "on" : "off"}`,
    ];
    return printable(lines.join("\n"));
  });
}

export async function reindex(gateway: Gateway, command: Command, options: Place & { force?: boolean }): Promise<void> {
  const result = await gateway.call("memory.reindex", { cwd: folderOf(options), force: options.force });
  print(command, result, ({ notes, embedding_model: model, embedded }) => {
    const vectors = model
      ? `Made ${count(embedded, "vector")} with ${printable(model)}.`
      : "No embedding model is set.";
    return `Indexed ${count(notes, "note")}. ${vectors}`;
  });
  // Each warning names a note that got no vector.
  if (result.warnings.length > 0) process.exitCode = EXIT_CODES.internal;
}

function print<Result extends { warnings: string[] }>(
  command: Command,
  result: Result,
  describe: (result: Result) => string,
): void {
  for (const warning of result.warnings) process.stderr.write(`palyra: ${printable(warning)}\n`);
  printResult(command, result, describe);
}

/** Whole, and indented so that its text cannot pass for another note. */
function describeNote({ id, scope, file, session_id, created_at, text }: Note, detail: string | null): string {
  const origin = session_id ? `by the agent in session ${shortId(session_id)}` : file && `from ${file}`;
  const heading = [shortId(id), scope, detail, relativeTime(created_at), origin].filter(Boolean).join("  ");
  return printable(`${heading}\n${text}`).replace(/\n(?=.)/g, "\n  ");
}

function folderOf({ cwd = "." }: Place): string {
  return resolve(cwd);
}

function sourceOf(file: string | undefined): string | undefined {
  return file === undefined || file === "-" ? undefined : realLocation(resolve(file));
}

async function readText(file: string): Promise<string> {
  const content = await readInput(file, MAX_INGEST_LENGTH);
  const name = file === "-" ? "The input" : file;
  if (!isText(content)) throw new PalyraError("invalid", `${name} is binary or UTF-16. Save it as UTF-8 text.`);
  if (content.length > MAX_INGEST_LENGTH) {
    throw new PalyraError("invalid", `${name} is over the limit of 2 MiB. Ingest it in parts.`);
  }
  return content.toString();
}
