import { passwordsIn } from "./url-passwords.ts";
import { isCredentialName, TOKEN_FORMATS } from "./variables.ts";

/** What stands between a name and its value in INI, TOML, YAML, JSON and shell scripts. Yarn 1 has only a space. */
const NAME = /(?<![\w.-]|\$\{)([\w.-]+)["']?(?:[ \t]*(?:=|:(?![\w/]))[ \t]*|[ \t]+(?=["'])|(?<=\b_\w+["']?)[ \t]+)/g;
/** In order: a TOML string of many lines, one in quotes, which may go on in the next line, and the rest of the line. */
const VALUE = /("""|''')[^]*?(?:\1|$)|"(?:[^"\\]|\\[^])*"(?![\w"])|'[^']*'(?![\w'])|[^\r\n]*/y;
const VALUE_IN_BRACES = /"(?:[^"\\]|\\[^])*"|'[^']*'|(?:\$\{[^}]*\}|[^,}\r\n])*/y;
const REFERENCE = String.raw`\$(?:\{\w+(?:\?|:?-)?\}|[A-Z_]+\b)`;
const HARMLESS_VALUE = new RegExp(String.raw`^["']?(?:true|false|${REFERENCE})?["']?\s*$`);
const HARMLESS_USER = new RegExp(String.raw`^(?:git|(?:[\w-]*:|${REFERENCE}:)?${REFERENCE}:?)$`);
const URL_USER = /(?<=:\/\/)([^\s/"']+)@/g;
/** Anaconda, Gemfury and Cloudsmith take a token as a part of the path. */
const TOKEN_IN_PATH = /(?<=\/t\/|\.fury\.io\/|dl\.cloudsmith\.io\/)[\w-]{12,}(?=\/)/g;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY[^]*?(?:-----END [A-Z ]*-----|$)/g;
const COMMENT = /(?<=^|\s)[#;].*/gm;
/** YAML and TOML may need an emptied name to keep their shape, but npm does not. */
const EMPTY_NPM_LINE = /^\/\/\S*:_\w+ *= *""(?:\r?\n|$)/gm;
const AUTHORIZATION_SCHEME = /^(?:authorization: *)?(?:bearer|basic|token) +/i;
/** Nothing, a list or a table, what refers to a variable, or a placeholder. */
const NO_LITERAL = /^$|^[[{<]|\$\{|^your[a-z_ -]+$|^[x.*]+$/i;
const LOOKS_RANDOM = /(?<![\w+=-])(?=[\w+=-]*\d)(?=[\w+=-]*[a-z])[\w+=-]{12,}/i;

/** A tool's settings with every credential emptied. What refers to a variable, as `${NPM_TOKEN}` does, stays. */
export function withoutCredentialValues(text: string): string {
  let cleaned = text.replace(PRIVATE_KEY, "");
  for (const { start, end } of passwordsIn(cleaned).sort((a, b) => b.start - a.start)) {
    cleaned = cleaned.slice(0, start) + "-".repeat(end - start) + cleaned.slice(end);
  }
  cleaned = cleaned.replace(URL_USER, (whole, user: string) => (HARMLESS_USER.test(user) ? whole : ""));
  // People keep an old token in a comment.
  cleaned = cleaned.replace(COMMENT, (comment) => (mentionsCredential(comment) ? "" : comment));
  cleaned = emptyValues(cleaned).replace(EMPTY_NPM_LINE, "");
  return [TOKEN_IN_PATH, ...TOKEN_FORMATS].reduce((rest, format) => rest.replace(format, "-"), cleaned);
}

/** The credentials that are written out in a tool's settings. */
export function credentialValuesIn(text: string): string[] {
  const named = [...assignedCredentials(text)].flatMap(({ value }) => {
    const [, , quoted, bare = ""] = /^("""|'''|["'])([^]*)\1$|^(.*)/.exec(value.trim()) ?? [];
    const written = (quoted ?? bare.replace(COMMENT, "")).trim().replace(AUTHORIZATION_SCHEME, "");
    return NO_LITERAL.test(written) ? [] : written;
  });
  const inUrls = passwordsIn(text).map(({ start, end }) => text.slice(start, end));
  return [...named, ...inUrls, ...[TOKEN_IN_PATH, ...TOKEN_FORMATS].flatMap((format) => text.match(format) ?? [])];
}

/** For a script, where far more is named like a credential than is one. */
export function holdsCredential(script: string): boolean {
  const assignments = [...script.matchAll(/(?<!\w)(\w+)=["']?([\w+/=-]+)/g)];
  return (
    [PRIVATE_KEY, ...TOKEN_FORMATS].some((format) => script.match(format)) ||
    passwordsIn(script).length > 0 ||
    assignments.some(([, name = "", value = ""]) => isCredentialName(name) && LOOKS_RANDOM.test(value))
  );
}

function mentionsCredential(comment: string): boolean {
  return LOOKS_RANDOM.test(comment) && (comment.match(/\w+/g) ?? []).some(namesCredential);
}

function namesCredential(name: string): boolean {
  return (isCredentialName(name) || /(authident|extraheader)$/i.test(name)) && !/providers?$/i.test(name);
}

function emptyValues(text: string): string {
  let [result, copied] = ["", 0];
  for (const { start, value, empty } of assignedCredentials(text)) {
    result += text.slice(copied, start) + empty;
    copied = start + value.length;
  }
  return result + text.slice(copied);
}

/** The values whose names say that they are credentials, each with how an empty one is written there. */
function* assignedCredentials(text: string): Generator<{ start: number; value: string; empty: string }> {
  let end = 0;
  for (const { 0: whole, 1: name = "", index } of text.matchAll(NAME)) {
    if (index < end || !namesCredential(name)) continue;
    const start = index + whole.length;
    const before = text.slice(text.lastIndexOf("\n", index) + 1, index);
    const value = valueAt(text, start, before, whole.trimEnd().endsWith(":"));
    if (HARMLESS_VALUE.test(value)) continue;
    yield { start, value, empty: /[?&]$/.test(before) ? "" : whole.endsWith(":") ? ' ""' : '""' };
    end = start + value.length;
  }
}

/** `before` is what its line has before the name. */
function valueAt(text: string, start: number, before: string, isYaml: boolean): string {
  const match = (pattern: RegExp): string => {
    pattern.lastIndex = start;
    return pattern.exec(text)?.[0] ?? "";
  };
  if (/[?&]$/.test(before)) return match(/[^\s&"']*/y);
  if (/(?<!\$)\{/.test(before)) return match(VALUE_IN_BRACES);
  // A value goes on in the lines that are indented further. In INI it does only if its own line is empty.
  const indent = /^[ \t]*/.exec(before)?.[0].length ?? 0;
  const firstLine = isYaml ? ".*" : "";
  const block = String.raw`${firstLine}(?:(?:\r?\n)+[ \t]{${indent + 1},}\S.*)+`;
  return match(new RegExp(block, "y")) || match(VALUE);
}
