import type * as Bash from "unbash";
import { forEachChild } from "unbash";
import { escapeGlob, expandBraces, expandGlob, hasWildcard, QUOTE_MARK, unescapeGlob } from "./globs.ts";
import { type Inspection, shown } from "./inspection.ts";
import { allKnown, list, type Word } from "./part.ts";
import type { ShellScope } from "./scope.ts";

/** What words are expanded against. */
export interface Expansion {
  scope: ShellScope;
  inspection: Inspection;
  /** Analyses the script of a substitution. */
  visit: (script: Bash.ParsedScript) => void;
}

const PUBLIC_VARIABLES = list(`
  PATH PWD OLDPWD USER LOGNAME SHELL TERM LANG TMPDIR OSTYPE HOSTNAME UID RANDOM SECONDS LINENO PIPESTATUS
  BASH_VERSION NODE_ENV VIRTUAL_ENV PYTHONPATH GOPATH JAVA_HOME CI`);
/** Arithmetic evaluates a variable's value as more arithmetic, which can run code, so only numbers are safe. */
const CONSTANT_ARITHMETIC = /^[\d\s+\-*/%()<>=!&|^?:]*$/;
const MAX_VALUE_LENGTH = 50_000;
/** A longer word counts as several, since variables and braces can multiply its length too. */
const WORD_LENGTH = 200;
const PIPE_FILE = "/dev/fd/63";

/** The words that a program receives for one word of the command. */
export function expandWord(word: Bash.Word, expansion: Expansion): Word[] {
  inspectExpansions(word, expansion);
  const glob = toGlob(word, expansion.scope, { splits: true });
  const globs = glob === undefined ? undefined : expandBraces(glob);
  if (!globs) return [undefined];
  const { scope, inspection } = expansion;
  const words = globs.flatMap((each) => {
    const path = expandTilde(each, scope);
    if (path === undefined) return [undefined];
    if (!hasWildcard(path)) return [unescapeGlob(path)];
    return expandGlob(path, scope.cwd, inspection.site.listings, (folder) => inspection.look(folder)) ?? [undefined];
  });
  for (const each of words) inspection.site.wordsLeft -= Math.max(1, (each?.length ?? 0) / WORD_LENGTH);
  if (inspection.site.wordsLeft < 0) throw new RangeError("it expands to too many words");
  return words;
}

/** For places where bash neither splits nor globs, such as the value of an assignment. */
export function expandValue(word: Bash.Word, expansion: Expansion): Word {
  inspectExpansions(word, expansion);
  const glob = toGlob(word, expansion.scope, { splits: false });
  const path = glob === undefined || glob.includes(":~") ? undefined : expandTilde(glob, expansion.scope);
  return path === undefined ? undefined : unescapeGlob(path);
}

/** Whether a word stays one word, whatever its value. */
export function staysWhole(word: Bash.Word): boolean {
  if (word.text === "$?") return true;
  return word.parts?.length === 1 && word.parts[0]?.type === "DoubleQuoted" && !word.text.includes("@");
}

export function checkArithmetic(text: string, inspection: Inspection): void {
  if (!CONSTANT_ARITHMETIC.test(text)) inspection.giveUp(`Arithmetic on ${shown(text.trim())} can run code.`);
}

/** Finds the substitutions below `node`, and the expansions that can run code or reveal the environment. */
export function inspectExpansions(node: Bash.SyntaxNode, expansion: Expansion): void {
  const { inspection } = expansion;
  switch (node.type) {
    case "Script":
      return expansion.visit(node);
    case "CommandExpansion":
    case "ProcessSubstitution":
      if (node.type === "ProcessSubstitution") inspection.barRules();
      if (!node.script || node.text.startsWith("${")) inspection.giveUp(`${shown(node.text)} cannot be followed.`);
      break;
    case "ArithmeticExpansion":
      checkArithmetic(node.text.replace(/^\$(\(\(|\[)|(\)\)|\])$/g, ""), inspection);
      break;
    case "SimpleExpansion":
      checkVariableRead(node.text.slice(1), expansion);
      break;
    case "ParameterExpansion":
      checkVariableRead(node.parameter, expansion);
      if (!isInert(node)) inspection.giveUp(`The expansion ${shown(node.text)} can run code or set a variable.`);
      break;
    case "ExtendedGlob":
    case "LocaleString":
      inspection.giveUp(`The meaning of ${shown(node.text)} depends on the shell's settings.`);
      break;
    case "BraceExpansion":
      // Braces expand first, so `{$,}{x}` becomes an expansion that the parser never saw.
      if (/[$`]/.test(node.text)) inspection.giveUp(`${shown(node.text)} mixes braces and expansions.`);
      break;
    case "Word":
    case "Literal":
      if (hidesExpansion(node)) inspection.giveUp(`${shown(node.text)} cannot be followed.`);
      break;
    default:
  }
  forEachChild(node, (child) => inspectExpansions(child, expansion));
}

/** Whether bash may see an expansion that the parser does not. */
function hidesExpansion(node: Bash.Word | Bash.LiteralPart): boolean {
  // Bash joins continued lines and expands braces before it reads a name: `$a{b,c}` is `$ab $ac`.
  if (/\$\w*\\\n\S/.test(node.text)) return true;
  const parts = node.type === "Word" ? node.parts : undefined;
  if (parts) return parts.some(({ type }, at) => type === "SimpleExpansion" && parts[at + 1]?.text.startsWith("{"));
  return /`|\$[\w({[]/.test(node.text.replace(/\\./gs, "  "));
}

function isInert({ prefix, index, operation }: Bash.ParameterExpansionPart): boolean {
  if (prefix === "!" || (index && !/^(\d+|[@*])$/.test(index.text))) return false;
  switch (operation?.type) {
    case undefined:
    case "Remove":
    case "Replace":
    case "CaseModification":
      return true;
    case "Default":
      return !operation.operator.includes("=");
    case "Slice":
      return CONSTANT_ARITHMETIC.test(operation.offset.text + (operation.length?.text ?? ""));
    default:
      return false;
  }
}

function checkVariableRead(name: string, { scope, inspection }: Expansion): void {
  if (scope.variables.has(name) || PUBLIC_VARIABLES.includes(name) || /^(\d+|[?$#!@*-])$/.test(name)) return;
  inspection.askToRead(`It reads the environment variable ${shown(name)}, which may hold a secret.`);
}

function toGlob(word: Bash.Word, scope: ShellScope, { splits }: { splits: boolean }): Word {
  const pieces = word.parts?.map((part) => partToGlob(part, scope, splits)) ?? [joinLines(word.text)];
  return joinKnown(pieces);
}

function joinKnown(pieces: Word[]): Word {
  const length = pieces.reduce((sum, piece) => sum + (piece?.length ?? 0), 0);
  return allKnown(pieces) && length <= MAX_VALUE_LENGTH ? pieces.join("") : undefined;
}

function joinLines(text: string): string {
  return text.replace(/\\./gs, (pair) => (pair === "\\\n" ? "" : pair));
}

/** Begins with a mark that takes no room, so that `""~` and `~"/x"` are not taken for `~` and `~/x`. */
function quoted(text: string): string {
  return QUOTE_MARK + escapeGlob(text);
}

function partToGlob(part: Bash.WordPart, scope: ShellScope, splits: boolean): Word {
  switch (part.type) {
    case "Literal":
      return joinLines(part.text);
    case "Glob":
    case "BraceExpansion":
      return /['"$`<>]/.test(part.text) ? undefined : joinLines(part.text);
    case "ProcessSubstitution":
      return PIPE_FILE;
    case "SingleQuoted":
      return quoted(part.value);
    case "AnsiCQuoted":
      // Numeric escapes can spell bytes that are not text.
      return /\\[\dxuUc]/.test(part.text) ? undefined : quoted(part.value);
    case "DoubleQuoted": {
      const pieces = part.parts.map((child) => (child.type === "Literal" ? child.value : valueOf(child, scope)));
      const text = joinKnown(pieces);
      return text === undefined ? undefined : quoted(text);
    }
    default: {
      const value = valueOf(part, scope);
      return value === undefined || (splits && /^$|[\s*?[\\]/.test(value)) ? undefined : quoted(value);
    }
  }
}

function valueOf(part: Bash.WordPart, { cwd, variables }: ShellScope): Word {
  if (part.type === "CommandExpansion") return /^(\$\(pwd\)|`pwd`)$/.test(part.text) ? cwd : hereText(part.script);
  const name = /^\$(?:(\w+)|\{(\w+)\})$/.exec(part.text)?.slice(1).join("");
  if (name === undefined || name === "_") return undefined;
  return name === "PWD" && !variables.has(name) ? cwd : variables.get(name);
}

/** The value of `$(cat <<'EOF' … EOF)`, which is how models write a commit message. */
function hereText(script: Bash.ParsedScript | undefined): Word {
  const command = script?.commands.length === 1 ? script.commands[0]?.command : undefined;
  if (command?.type !== "Command" || command.name?.text !== "cat" || command.prefix.length > 0) return undefined;
  const [here, ...others] = command.suffix;
  if (here?.type !== "HereDoc" || here.operator !== "<<" || here.descriptor || others.length > 0) return undefined;
  const { text } = here.body;
  return here.delimiter?.quoted || !/[$`\\]/.test(text) ? text.replace(/(?<!\n)\n+$/, "") : undefined;
}

/** Bash also expands `~` in an argument that looks like an assignment. */
function expandTilde(glob: string, { variables }: ShellScope): Word {
  if (/^\w+\+?=.*:~/s.test(glob)) return undefined;
  const [, name = "", rest] = /^(\w+\+?=)?~(.*)$/s.exec(glob) ?? [];
  if (rest === undefined) return glob;
  const home = variables.get("HOME");
  return home !== undefined && /^(\/|$)/.test(rest) ? name + escapeGlob(home) + rest : undefined;
}
