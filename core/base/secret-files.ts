const TEMPLATES = ["example", "sample", "template"];
const PUBLIC = ["pub", "public", "pubkey", "public_key", "public-key"];

/** The ends of paths that usually hold a secret. What the `*` stands for may not end in a listed word. */
const SECRETS: Record<string, string[]> = {
  ".env.*": [...TEMPLATES, "dist"],
  "*.env": TEMPLATES,
  "*.key": PUBLIC,
  "*.pem": [...PUBLIC, "ca", "cert", "certificate", "chain", "bundle", "certs", "roots"],
  ".ssh/*": [".pub", "config", "known_hosts", "authorized_keys"],
  ...withoutExceptions(`
    .envrc .env~ .dev.vars
    id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk ssh_host_*_key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore
    .npmrc .pypirc .netrc _netrc .pgpass .my.cnf .htpasswd .git-credentials .vault-token .s3cfg .dockercfg
    .terraformrc credentials.tfrc.json serviceAccountKey.json
    .aws/credentials .docker/config.json .kube/config .gem/credentials .cargo/credentials .config/gh/hosts.yml gateway/token
    credentials.json .credentials.json credentials.toml application_default_credentials.json client_secret*.json
    secrets.json secrets.yaml secrets.yml secrets.toml *.tfstate *.tfstate.backup
    proc/*/environ proc/*/task/*/environ etc/shadow`),
};

function withoutExceptions(globs: string): Record<string, string[]> {
  return Object.fromEntries(globs.match(/\S+/g)?.map((glob) => [glob, []]) ?? []);
}

function toRegExpSource([glob, exceptions]: [string, string[]]): string {
  const escapeDots = (text: string): string => text.replaceAll(".", "\\.");
  const guard = exceptions.length > 0 ? `(?<!${escapeDots(exceptions.join("|"))})` : "";
  return escapeDots(glob).replaceAll("*", `[^/]*${guard}`);
}

const SECRET_PATH = new RegExp(`(?:^|/)(?:${Object.entries(SECRETS).map(toRegExpSource).join("|")})$`, "i");

/** Judges by name alone. A caller that follows symbolic links asks about both ends. */
export function isLikelySecret(path: string): boolean {
  // Windows opens the same file with a stream name, or with dots and spaces at the end.
  return SECRET_PATH.test(path.replaceAll("\\", "/").replace(/(::\$DATA|(?<=[^./ ])[. ]+)$/i, ""));
}

const TOOL_SETTINGS =
  /(?:^|[/\\])(?:\.npmrc|\.yarnrc(?:\.yml)?|\.?bunfig\.toml|pip\.(?:conf|ini)|uv\.toml|\.condarc|\.cargo[/\\]config(?:\.toml)?|\.?mcp\.json)$/i;

/** Whether it is a file that a tool needs in order to work, and in which some people keep a token. */
export function isToolSettings(path: string): boolean {
  return TOOL_SETTINGS.test(path);
}

/**
 * Globs for any text that ends in `tail` but in none of `endings`. Exceptions have to be spelled out like this,
 * because one glob that includes a file makes ripgrep skip all the files that no glob includes.
 */
function notEndingIn(endings: string[], tail = ""): string[] {
  if (endings.includes(tail)) return [];
  const letters = new Set(endings.filter((word) => word.endsWith(tail)).map((word) => word.at(-tail.length - 1)));
  // Sorted, so that a hyphen comes first and is not read as a range.
  const others = letters.size > 0 ? `*[!${[...letters].map(String).sort().join("")}]` : "*";
  return [tail, others + tail, ...[...letters].flatMap((letter) => notEndingIn(endings, `${letter}${tail}`))];
}

/** The files that `isLikelySecret` accepts. To skip them, give ripgrep `--iglob` and `!` + each, after other globs. */
export const SECRET_GLOBS: readonly string[] = Object.entries(SECRETS).flatMap(([glob, exceptions]) => {
  const stars = exceptions.length > 0 ? notEndingIn(exceptions) : ["*"];
  return stars.map((star) => `**/${glob.replace("*", star)}`).filter((spelled) => !spelled.endsWith("/"));
});
