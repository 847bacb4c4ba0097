import { passwordsIn } from "./url-passwords.ts";

/** The words of a name, in upper case and joined by `_`, are tested against these. */
const CREDENTIAL_NAME =
  /(TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|(API|ACCESS|PRIVATE|SECRET)_?KEYS?|CREDENTIALS?)\d*(_|$)|(^|_)(KEY|(DB|PG|SSH)?PASS|CREDS|MNEMONIC|(API|ACCESS|AUTH)_TOKENS)(_|$)|(^|_)(AUTH|AUTHORIZATION|COOKIE|DSN|JWT|PAT|WEBHOOK)$|_PWD?$|^OTEL_\w+_HEADERS$|WEBHOOK_URL$|CONNECTION_STRING$|^DOCKER_AUTH_CONFIG$|^BUNDLE_(?!MIRROR)\w+_(COM|ORG|NET|IO|DEV)$|^(BW|OP)_SESSION/;
/** A setting about a credential, or a key that is no secret. */
const HARMLESS_NAME =
  /_(FILE|PATH|DIR|NAME|TYPE|LENGTH|LIMIT|TTL|TIMEOUT|ENABLED|BACKEND|HELPER|STORE|ENDPOINT)$|(TOKEN|KEY)_UR[LI]$|(^|_)(PUBLIC|PUBLISHABLE)_|(CACHE|SORT|PARTITION|PRIMARY)_KEY$|^GIT_CONFIG_KEY_|^PASS_/;
/** Tokens that their issuers give a prefix or a form to be known by. */
export const TOKEN_FORMATS = [
  /(?<![\w-])((?:sk|[sr]k_(?:live|test)|gh[pousr]|github_pat|glpat|xox[a-z]|npm|hf)[-_](?=[\w-]{0,64}\d)[\w-]{16,})/g,
  /(?<![\w-])((?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})/g,
];
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY/;
const AUTHORIZATION = /^(?:authorization: *)?(?:bearer|basic|token) +(\S+)$/i;
const OPTION = /(?<!\S)-[D-]([\w.-]+)=["']?([^\s"']+)/g;
const HEADER = /authorization: *(?:bearer|basic|token) +([^\s"']+)/gi;

/** For a variable, a header or a flag. */
export function isCredentialName(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[^a-z\d]+/gi, "_")
    .toUpperCase();
  return CREDENTIAL_NAME.test(words) && !HARMLESS_NAME.test(words);
}

/** The credentials that a variable, a header or a flag holds, told by its name or by the form of its value. */
export function credentialsIn(name: string, given = ""): string[] {
  const value = given.trim();
  const isToken = TOKEN_FORMATS.some((format) => value.match(format)?.[0] === value);
  const isWhole = isCredentialName(name) || isToken || PRIVATE_KEY.test(value) || /^authorization:/i.test(value);
  const passwords = passwordsIn(value).map(({ start, end }) => value.slice(start, end));
  return isWhole ? [AUTHORIZATION.exec(value)?.[1] ?? value, ...passwords] : [...passwords, ...inOptions(value)];
}

/** As `MAVEN_OPTS` and `GIT_CONFIG_PARAMETERS` hold them. Java's trust store has a password that everybody knows. */
function inOptions(value: string): string[] {
  const options = [...value.matchAll(OPTION)].filter(
    ([, name = "", given]) => isCredentialName(name) && given !== "changeit",
  );
  return [
    ...options.map(([, , given = ""]) => given),
    ...Array.from(value.matchAll(HEADER), ([, token = ""]) => token),
  ];
}
