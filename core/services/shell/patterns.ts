import type * as Bash from "unbash";
import { parse } from "unbash";
import { PalyraError } from "../../base/errors.ts";
import { shown } from "./inspection.ts";
import { allKnown, type CommandPart, programName, type Redirection, type Word } from "./part.ts";
import { projectCommandLength } from "./project-tools.ts";
import { isHarmless } from "./redirections.ts";
import { withoutHarmlessWrappers } from "./wrappers.ts";

const MAX_LENGTH = 2000;

interface Pattern {
  assignments: string[];
  words: string[];
  redirections: Redirection[];
  /** Whether it ends in `*`. */
  open: boolean;
}

/** Throws a `PalyraError` that says what is wrong with the pattern. */
export function validatePattern(pattern: string): void {
  parsePattern(pattern, "~");
}

/** Allow is strict and deny is eager. Neither looks at `part.secrets` or `part.writes`. Throws if the pattern is invalid. */
export function matchesPattern(pattern: string, part: CommandPart, effect: "allow" | "deny"): boolean {
  const parsed = parsePattern(pattern, part.home);
  return effect === "allow" ? allows(parsed, part) : denies(parsed, part);
}

/** The rule that "always allow" saves. Undefined if no rule could match the part. */
export function suggestPattern(part: CommandPart): string | undefined {
  const { assignments, redirections } = part;
  const words = withoutHarmlessWrappers(part.words);
  if (!part.matchable || !allKnown(words) || !allKnown(assignments)) return undefined;
  const length = redirections.length === 0 ? projectCommandLength(words) : undefined;
  const pattern = [
    ...assignments.map((assignment) => assignment.replace(/(?<==).+/s, quote)),
    ...words.slice(0, length).map((word, at) => (at === 0 ? quoteProgram(word) : quote(word))),
    ...redirections.map(({ operator, target }) => `${operator} ${quote(target)}`),
    ...(length === undefined ? [] : ["*"]),
  ].join(" ");
  return pattern === "" || pattern.length > MAX_LENGTH ? undefined : pattern;
}

function inQuotes(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

function quote(word: string): string {
  return /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : inQuotes(word);
}

/** In first place, a bare word could be read as a keyword or an assignment. */
function quoteProgram(word: string): string {
  const command = quote(word) === word ? parse(word).commands[0]?.command : undefined;
  return command?.type === "Command" && command.name?.text === word ? word : inQuotes(word);
}

function parsePattern(pattern: string, home: string): Pattern {
  const invalid = (cause: string): PalyraError => new PalyraError("invalid", `The pattern ${shown(pattern)} ${cause}`);
  if (pattern.length > MAX_LENGTH) throw invalid(`is longer than ${MAX_LENGTH} characters. End it sooner, with \`*\`.`);
  const { commands, errors } = parse(pattern.trim());
  if (errors?.[0]) throw invalid(`is not valid shell syntax: ${errors[0].message}.`);
  const [statement] = commands;
  if (!statement) throw invalid("is empty. Give a command, such as `npm test *`.");
  const { command } = statement;
  if (command.type !== "Command" || commands.length > 1 || statement.background) {
    throw invalid("is not one simple command. Write a rule for each command in it.");
  }

  const literal = (word: Bash.Word | Bash.ArrayValue | undefined): string => {
    if (word?.type !== "Word") throw invalid("has an array or a here-document, which no rule can match.");
    const parts =
      word.parts?.flatMap<Bash.WordPart>((part) => (part.type === "DoubleQuoted" ? part.parts : [part])) ?? [];
    const special = parts.find(({ type }) => !["Literal", "SingleQuoted", "AnsiCQuoted"].includes(type));
    if (special?.type === "Glob") {
      throw invalid(`has a wildcard in ${shown(word.text)}. Only a last, separate \`*\` is one; quote any other.`);
    }
    if (special) throw invalid(`has the expansion ${shown(special.text)}. Write out its value, or quote it.`);
    return /^~(\/|$)/.test(word.text) ? home + word.value.slice(1) : word.value;
  };
  const argument = (arg: Bash.CommandArgument): string =>
    arg.type === "Word" ? literal(arg) : `${arg.name}=${literal(arg.value)}`;

  const source = command.name ? [command.name, ...command.args] : [];
  const open = source.at(-1)?.text === "*";
  if (open && source.length === 1) throw invalid("would match every command. Name a program before the `*`.");
  const redirections = command.redirects.map((redirect) => ({
    operator: `${redirect.descriptor?.type === "FileDescriptor" ? redirect.descriptor.value : ""}${redirect.operator}`,
    target: literal(redirect.type === "Redirect" ? redirect.target : undefined),
  }));
  return {
    assignments: command.prefix.filter((each) => each.type === "Assignment").map(argument),
    words: (open ? source.slice(0, -1) : source).map(argument),
    redirections: redirections.filter((redirection) => !isHarmless(redirection)),
    open,
  };
}

function sameWords(expected: string[], actual: Word[]): boolean {
  return expected.length === actual.length && expected.every((word, at) => word === actual[at]);
}

function spelled(redirections: Redirection[]): string[] {
  return redirections.map(({ operator, target }) => `${operator} ${target}`);
}

function allows({ assignments, words, redirections, open }: Pattern, part: CommandPart): boolean {
  return (
    part.matchable &&
    sameWords(assignments, part.assignments) &&
    sameWords(spelled(redirections), spelled(part.redirections)) &&
    [part.words, withoutHarmlessWrappers(part.words)].some((actual) =>
      sameWords(words, open ? actual.slice(0, words.length) : actual),
    )
  );
}

function denies({ assignments, words, redirections }: Pattern, part: CommandPart): boolean {
  const [program, ...args] = words;
  return (
    assignments.every((assignment) => [...part.assignments, ...part.words].includes(assignment)) &&
    spelled(redirections).every((redirection) => spelled(part.redirections).includes(redirection)) &&
    (program === undefined ||
      part.runs.some(([name, ...actual]) => programName(name) === programName(program) && covers(args, actual)))
  );
}

const isFlag = (word: Word): boolean => /^-./s.test(word ?? "");

/** `-rf` gives `-r` and `-f`, and `--force=x` gives itself and `--force`. */
function flagsIn(words: Word[]): string[] {
  return words.flatMap((word = "") => {
    if (/^-[a-z]+$/i.test(word)) return Array.from(word.slice(1), (letter) => `-${letter}`);
    return isFlag(word) ? [word, word.replace(/=.*/s, "")] : [];
  });
}

/** Flags may stand anywhere. Operands must come in order, and those before the pattern's first flag must come first. */
function covers(expected: string[], actual: Word[]): boolean {
  const flags = flagsIn(actual);
  if (!flagsIn(expected).every((flag) => flags.includes(flag))) return false;
  let from = 0;
  for (const [nth, word] of expected.entries()) {
    if (isFlag(word)) continue;
    const at = findOperand(word, actual, from, { first: !expected.slice(0, nth).some(isFlag) });
    if (at === undefined) return false;
    from = at + 1;
  }
  return true;
}

/** With `first`, only flags and what may be their values can come before it. An unknown operand may be any word. */
function findOperand(word: string, actual: Word[], from: number, { first }: { first: boolean }): number | undefined {
  const tidy = (path: string): string => path.replace(/^\.\/(?=.)|(?<=.)\/$/g, "");
  for (let at = from; at < actual.length; at++) {
    const candidate = actual[at];
    const skippable = isFlag(candidate) || isFlag(actual[at - 1]);
    if (candidate === undefined ? !(first && skippable) : tidy(candidate) === tidy(word)) return at;
    if (first && !skippable) break;
  }
  return undefined;
}
