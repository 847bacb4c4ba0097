import type * as Bash from "unbash";
import { parse } from "unbash";
import { PalyraError } from "../../base/errors.ts";
import { shown } from "./inspection.ts";
import { allKnown, type CommandPart, list, programName, type Redirection, type Word } from "./part.ts";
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

export function quote(word: string): string {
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

const PACKAGE_SCRIPTS = "test t build lint typecheck check format ls list outdated why";

/** Everyday project commands, with the subcommands after which any arguments are as safe as the first ones were. */
const SUBCOMMANDS = new Map(
  Object.entries({
    bun: "test",
    cargo: "bench build check clippy doc fmt nextest test tree",
    deno: "check fmt lint test",
    dotnet: "build format test",
    flutter: "analyze test",
    git: "add commit",
    go: "build fmt list test vet",
    gradle: "build check test",
    "./gradlew": "build check test",
    make: "build check lint test",
    mix: "compile format test",
    mvn: "compile test verify",
    "./mvnw": "compile test verify",
    npm: "test t ls list outdated why",
    pnpm: PACKAGE_SCRIPTS,
    ruff: "check format",
    swift: "build test",
    yarn: PACKAGE_SCRIPTS,
  }),
);
const WHOLE_TOOLS = list(`biome black ctest eslint flake8 gofmt golangci-lint isort jest mocha mypy oxfmt oxlint phpunit
  prettier pylint pyright pytest rspec rubocop rustfmt shellcheck tsc unittest vitest`);
/** These start the tool that the next word names. */
const RUNNER = /^(npx|bunx|pnpm|yarn|(npm|pnpm|bundle) exec|(uv|poetry|pipenv) run|(\S*\/)?python[\d.]* -m)$/;
const SCRIPT_RUNNER = /^(npm|pnpm|yarn|bun) run [\w][\w:.-]*$/;
const LOCAL_BIN = /^(\.\/)?(node_modules\/\.bin|\.?venv\/bin|vendor\/bin)\//;

/** How many words name an everyday project command, such as 3 for `npm run build`. Undefined for anything else. */
function projectCommandLength(words: string[]): number | undefined {
  const [program = "", subcommand = ""] = words;
  if (WHOLE_TOOLS.includes(program.replace(LOCAL_BIN, ""))) return 1;
  if (list(SUBCOMMANDS.get(program) ?? "").includes(subcommand)) return 2;
  if (words.length > 2 && SCRIPT_RUNNER.test(words.slice(0, 3).join(" "))) return 3;
  for (const length of [2, 1]) {
    const rest = RUNNER.test(words.slice(0, length).join(" ")) ? projectCommandLength(words.slice(length)) : undefined;
    if (rest !== undefined) return length + rest;
  }
  return undefined;
}
