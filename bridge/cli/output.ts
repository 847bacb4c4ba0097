import type { Command } from "commander";
import type { Page } from "../../core/base/page.ts";
import { count, oneLine } from "../../core/base/text.ts";
import type { GlobalOptions } from "./options.ts";

const MAX_CELL_LENGTH = 80;

/** A table's headings, each with its cell for an item. */
export type Columns<Item> = Record<string, (item: Item) => string>;

export type Field = [label: string, value: string | false | null | undefined];

/** Prints `value` under `--json`, and otherwise what `describe` makes of it, which must be printable. */
export function printResult<Value>(command: Command, value: Value, describe: (value: Value) => string): void {
  const { json } = command.optsWithGlobals<GlobalOptions>();
  process.stdout.write(`${json ? JSON.stringify(value) : describe(value)}\n`);
}

export function printPage<Item>(
  command: Command,
  page: Page<Item>,
  columns: Columns<Item>,
  empty: string,
  cellLength?: number,
): void {
  printResult(command, page, ({ items, next }) => {
    if (items.length === 0) return empty;
    return table(items, columns, cellLength) + (next ? `\nThere is more: add --after ${next}` : "");
  });
}

export function table<Item>(items: Item[], columns: Columns<Item>, cellLength = MAX_CELL_LENGTH): string {
  const cellsOf = (item: Item): string[] => Object.values(columns).map((cell) => oneLine(cell(item), cellLength));
  const rows = [Object.keys(columns), ...items.map(cellsOf)];
  const widths = Object.keys(columns).map((_, index) => Math.max(...rows.map((row) => row[index]?.length ?? 0)));
  const line = (row: string[]): string => row.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

/** Leaves out those that have nothing to say. */
export function fields(all: Field[]): string {
  const given = all.flatMap(([label, value]) => (value ? { label, value } : []));
  const width = Math.max(...given.map(({ label }) => label.length)) + 2;
  return given
    .map(({ label, value }) => `  ${label.padEnd(width)}${value.replaceAll("\n", `\n  ${" ".repeat(width)}`)}`)
    .join("\n");
}

/** Like `fields`, at the margin. The labels that are left out count for the width, so that it never varies. */
export function facts(
  all: Record<string, Field[1] | number>,
  width = Math.max(...Object.keys(all).map(({ length }) => length)),
): string {
  return Object.entries(all)
    .flatMap(([label, value]) => (value ? `${label.padEnd(width)}  ${value}` : []))
    .join("\n");
}

/** Enough of an id to give to another command. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}

const UNIT_SECONDS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function relativeTime(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, size] = UNIT_SECONDS.find(([, unitSize]) => Math.abs(seconds) >= unitSize) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(Math.trunc(seconds / size), unit);
}

/** "7 hours". */
export function spanSince(time: string): string {
  const seconds = Math.max(1, (Date.now() - Date.parse(time)) / 1000);
  const [unit, size] = UNIT_SECONDS.find(([, unitSize]) => seconds >= unitSize) ?? ["second", 1];
  return count(Math.trunc(seconds / size), unit);
}

/** "at 05:43", with the day unless that is today. Unlike a relative time, it stays true on the screen. */
export function clockTime(time: string): string {
  const date = new Date(time);
  const at = `at ${date.toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit" })}`;
  if (date.toDateString() === new Date().toDateString()) return at;
  return `on ${date.toLocaleDateString("en-GB", { weekday: "short", day: "numeric", month: "short" }).replace(",", "")} ${at}`;
}
