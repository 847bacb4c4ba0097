import { type Command, InvalidArgumentError } from "commander";
import { PalyraError } from "../../core/base/errors.ts";

const ONE_ID = "Give one id, as an argument or with --id.";

export interface GlobalOptions {
  json?: boolean;
  config?: string;
  stateRoot?: string;
  gateway?: string;
  gatewayCa?: string;
  token?: string;
  /** Only some commands have it. */
  postgresDsn?: string;
}

export interface PageOptions {
  limit?: string;
  after?: string;
}

export function withSessionOptions(command: Command): Command {
  return command
    .option("--session-key <key>", "continue this project's session with that key, or start it")
    .option("--session-label <label>", "name the session; without a key, continue the one of that name")
    .option("--require-existing", "fail if there is no such session")
    .option("--reset-session", "make the model forget the session's earlier turns");
}

export function withAgentOptions(command: Command): Command {
  return withSessionOptions(command)
    .option("--model <provider/model>", "the model to use (PALYRA_MODEL)")
    .option("--mode <mode>", "ask, accept-edits, plan, auto or full-access; the session keeps it")
    .option("--cwd <folder>", "the workspace, if not the current folder");
}

export function withDsnOption(command: Command): Command {
  return command.option("--postgres-dsn <dsn>", "the archive's database, or off (PALYRA_POSTGRES_DSN)");
}

export function withPageOptions(command: Command): Command {
  return command.option("--limit <count>", "at most this many").option("--after <cursor>", "the page after this one");
}

export function withId(command: Command, description = "its id, or the start of it"): Command {
  return command.argument("[id]", description).option("--id <id>", "the same, as a flag");
}

export function givenId(command: Command): string | undefined {
  const [given, other] = new Set([command.args[0], command.opts<{ id?: string }>().id].filter(Boolean));
  if (other) throw new PalyraError("invalid", ONE_ID);
  return given;
}

export function idOf(command: Command): string {
  const given = givenId(command);
  if (given === undefined) throw new PalyraError("invalid", ONE_ID);
  return given;
}

export function example(commandLine: string): string {
  return `\nExample:\n  ${commandLine}`;
}

/** `words` follow the command's own name in its example. */
export function subcommand(group: Command, name: string, description: string, words = ""): Command {
  return group
    .command(name)
    .description(description)
    .addHelpText("after", example(`${pathOf(group)} ${name} ${words}`.trim()));
}

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function parseBoolean(typed: string): boolean {
  if (/^(true|yes|on|1)$/i.test(typed.trim())) return true;
  if (/^(false|no|off|0)$/i.test(typed.trim())) return false;
  throw new InvalidArgumentError("Write true or false.");
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is a number from 0 to 65535.");
}

const UNIT_MS = new Map([
  ["ms", 1],
  ["s", 1000],
  ["m", 60_000],
  ["h", 3_600_000],
  ["d", 86_400_000],
]);

/** `90s`, `15m`, `2h` or `30d`, in milliseconds. */
export function parseDuration(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)\s*([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const unitMs = UNIT_MS.get(unit);
  if (!unitMs) throw new InvalidArgumentError("Write a number and a unit, such as 90s, 15m, 2h or 30d.");
  return Math.round(Number(amount) * unitMs);
}

/** As in JavaScript, a date alone is in UTC, and a time with no offset is local. */
export function parseTime(typed: string): string {
  const text = typed.trim().toUpperCase();
  const [, day] = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/.exec(text) ?? [];
  const isDuration = /^[\d.]+\s*(MS|[SMHD])$/.test(text);
  // `Date` would take February 30 for a day in March.
  const isTime = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  const time = new Date(isDuration ? Date.now() - parseDuration(text) : text.replace(" ", "T"));
  if ((isDuration || isTime) && !Number.isNaN(time.getTime())) return time.toISOString();
  throw new InvalidArgumentError("Write a time such as 2027-03-14T09:00:00Z, a date, or a duration such as 2h.");
}

export function parseAmount(typed: string): number {
  const text = typed.trim().toLowerCase();
  const [, digits, suffix] = /^\$?\s*([1-9]\d{0,2}(?:[,_]\d{3})+(?:\.\d+)?|\d*\.?\d+)\s*([km]?)$/.exec(text) ?? [];
  if (digits === undefined) throw new InvalidArgumentError("Write an amount such as 5, 0.50, 500k or 2m.");
  const exponent = { k: 3, m: 6 }[suffix ?? ""] ?? 0;
  return Number(`${digits.replace(/[,_]/g, "")}e${exponent}`);
}
