import { isDistinctive } from "../../base/masking/masker.ts";
import { HIDDEN, hideInAddress } from "../../base/masking/url-passwords.ts";
import { credentialsIn } from "../../base/masking/variables.ts";
import { rememberSecret } from "../../platform/secrets/credentials.ts";
import type { ServerSpec } from "../../schema/settings/mcp.ts";

/** Anything shorter occurs in ordinary text. */
const MIN_MASKED_LENGTH = 8;
const SECRET_NAME = /key|token|secret|passw|pwd|auth|bearer|credential|cookie|header/i;
const FLAG = /^--?[\w-]+$/;
const NAMED_VALUE = /([\w-]+)(=|: *(?!\/\/))(.+)/s;
/** As generated keys are: long, with letters and digits. */
const OPAQUE_WORD = /(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[a-z])[\w-]{24,}/gi;

/** For showing: people paste their settings into bug reports. In arguments and addresses, secrets are told by their look. */
export function withoutSecrets(spec: ServerSpec): ServerSpec {
  const { args, url, env, headers } = spec;
  const hideValues = (texts: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.keys(texts).map((name) => [name, HIDDEN]));
  return {
    ...spec,
    ...(args && { args: args.map((arg, index) => hideInArgument(arg, args[index - 1])) }),
    ...(url && { url: hideInAddress(url).replace(OPAQUE_WORD, HIDDEN) }),
    ...(env && { env: hideValues(env) }),
    ...(headers && { headers: hideValues(headers) }),
  };
}

/** A failure's text goes to the journal and the model, and often quotes what the server was given. */
export function maskSecrets(text: string, { args = [], url, env = {}, headers = {} }: ServerSpec): string {
  const variables = Object.entries(env).map(([name, value]) => ({
    given: value,
    shown: SECRET_NAME.test(name) ? HIDDEN : hideInAddress(value),
  }));
  const words = [...args, url ?? ""].map((given, index) => ({ given, shown: hideInArgument(given, args[index - 1]) }));
  // A server may quote the token without its scheme.
  const tokens = Object.values(headers).flatMap((value) => value.split(/\s+/));
  return [...variables, ...words, ...tokens.map((given) => ({ given, shown: HIDDEN }))]
    .filter(({ given }) => given.length >= MIN_MASKED_LENGTH)
    .reduce((masked, { given, shown }) => masked.replaceAll(given, () => shown), text);
}

/** Has the credentials that a server is given masked in all tool output, since its results may quote them. */
export function rememberCredentials({ args = [], url = "", env = {}, headers = {} }: ServerSpec): void {
  const inArguments = args.map((arg, index): [string, string] => {
    const [, name, value = arg] = /^([\w-]+)[=:](?!\/\/)(.+)/s.exec(arg) ?? [];
    const before = args[index - 1] ?? "";
    return [name ?? (FLAG.test(before) && !FLAG.test(arg) ? before : ""), value];
  });
  const named = [...Object.entries(env), ...Object.entries(headers), ...inArguments];
  const credentials = [...named.flatMap(([name, value]) => credentialsIn(name, value)), ...credentialsIn("url", url)];
  for (const credential of credentials.filter(isDistinctive)) rememberSecret(credential);
}

function hideInArgument(argument: string, before = ""): string {
  if (FLAG.test(argument)) return argument;
  if (FLAG.test(before) && SECRET_NAME.test(before)) return HIDDEN;
  const hideValue = (_: string, name: string, separator: string, value: string): string =>
    name + separator + (SECRET_NAME.test(name) ? HIDDEN : value.replace(NAMED_VALUE, hideValue));
  const shown = hideInAddress(argument).replace(NAMED_VALUE, hideValue);
  const isPath = /[/\\]/.test(argument) && !argument.includes("://");
  return isPath ? shown : shown.replace(OPAQUE_WORD, HIDDEN);
}

export function hasOpaqueWord(text: string): boolean {
  return text.search(OPAQUE_WORD) !== -1;
}
