/** Part of a text. `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

/** Some registries' tokens have about 2,000 characters. */
const MAX_PASSWORD_LENGTH = 4096;

/** JSON may escape the slashes. */
const AFTER_SCHEME = String.raw`:\\?/\\?/`;
/** In `git@host:owner/repo@v1` a path follows the colon. */
const USER = String.raw`(?!git@)[^\s/:?#"'\x60<>[\]\\]{0,256}`;
/** What follows a colon may also be a port, or the path on a Windows drive. */
const NO_PORT_OR_PATH = String.raw`(?!/|\d{1,5}[/?#,;)])`;
/** People leave `@` and `/` unescaped in passwords, so both may be part of one. */
const BEFORE_AT = String.raw`(?:(?!://)[^\s@"'\x60<>[\]\\]){1,${MAX_PASSWORD_LENGTH}}`;
const MORE_ATS = String.raw`(?:@[^\s@/?,;"'\x60<>[\]\\]{0,256}){0,4}`;
const PARAMETER = String.raw`[?&;](?:password|passwd|pwd|access_token|private_token|api_?key|client_secret)=`;
const VALUE = String.raw`[^\s&;#,)"'\x60<>[\]\\]`;

/** The group of each is the secret. A long user name of letters and digits is a token, as GitHub takes them. */
const PASSWORDS = [
  String.raw`${AFTER_SCHEME}${USER}:${NO_PORT_OR_PATH}(${BEFORE_AT}${MORE_ATS})(?<!/)@(?!sha256:)`,
  String.raw`${AFTER_SCHEME}(?=[\w-]{0,256}\d)([\w-]{20,256})(?::|:x-oauth-basic)?@`,
  String.raw`${PARAMETER}(${VALUE}{1,${MAX_PASSWORD_LENGTH}})`,
].map((source) => new RegExp(source, "dgi"));

/** The same, cut short by the end of the text. */
const UNFINISHED = [
  String.raw`${AFTER_SCHEME}(?!localhost:|[\d.]{7,15}:)${USER}:${NO_PORT_OR_PATH}((?:${BEFORE_AT}${MORE_ATS})?)$`,
  String.raw`${AFTER_SCHEME}([\w-]{1,256}|[\w-]{20,256}:[\w-]{0,13})$`,
  String.raw`${PARAMETER}(${VALUE}{1,${MAX_PASSWORD_LENGTH}})$`,
].map((source) => new RegExp(source, "di"));

/** `${NAME}`, `{name}`, `$(command)`, `%(name)s`, `$NAME`, `%NAME%`, `%s`, `***` and the like. */
const TEMPLATE =
  /^\{|\{[^{}]*\}|[$#]\{|[$%]\(|^\$(?:[A-Z_][A-Z_\d]*|[A-Za-z_]+|\d)(?:$|\/)|^%[A-Za-z_]+%$|^%[sv]$|^[^\p{L}\p{N}]*$/u;
const EXAMPLE = /^(?:(?:my|db)[-_]?)?(?:pass(?:word|wd)?|pwd?)$|^(?:your[a-z_-]+|changeme|example|test|x+)$/i;

/** Where the passwords of URLs are. Templates and the usual examples are none. */
export function passwordsIn(text: string): Span[] {
  return PASSWORDS.flatMap((pattern) => [...text.matchAll(pattern)]).flatMap((match) => {
    const [whole, password = ""] = match;
    const [start, end] = match.indices?.[1] ?? [0, 0];
    // As in postgres:postgres, where a mask would hide nothing.
    const repeatsUser = whole.endsWith(`/${password}:${password}@`);
    const isPlaceholder = TEMPLATE.test(password) || EXAMPLE.test(password);
    return repeatsUser || isPlaceholder ? [] : { start, end };
  });
}

/** Where a password may begin that more text would complete. The text's length if none can. */
export function unfinishedPasswordAt(text: string): number {
  const from = Math.max(0, text.length - 2 * MAX_PASSWORD_LENGTH);
  const tail = text.slice(from);
  return from + Math.min(...UNFINISHED.map((pattern) => pattern.exec(tail)?.indices?.[1]?.[0] ?? tail.length));
}

export const HIDDEN = "[hidden]";
const PASSWORD_IN_ADDRESS = /(?<=:\/\/)[^/\s]+(?=@)/g;
const QUERY = /(?<=:\/\/[^?\s]*\?)\S+/g;

/** Hides the login and the query of each address in `text`. */
export function hideInAddress(text: string): string {
  return text.replace(PASSWORD_IN_ADDRESS, HIDDEN).replace(QUERY, HIDDEN);
}
