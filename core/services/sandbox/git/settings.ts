import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { realPath, textOf } from "../../../base/disk.ts";
import { credentialsIn, TOKEN_FORMATS } from "../../../base/masking/variables.ts";
import type { Launch } from "../launch.ts";
import { nameFor, Stamps, writeBytes } from "./files.ts";
import { HostGit } from "./repository.ts";

export interface Setting {
  scope: string;
  file: string;
  key: string;
  /** Undefined for a key without `=`, which means true. */
  value: string | undefined;
}

const INCLUDE = /^include(if\..*)?\.path$/;
const CREDENTIAL_KEY = /^credential\.|\.(extraheader|cookiefile|sslkey|\w*pass|\w*token)$/;
const NAMES_A_FILE = /^(core\.(excludesfile|attributesfile|hookspath)|commit\.template|init\.templatedir)$/;
/** A command can make a repository that includes any file. Of a hidden one, only what is plainly git's is shown. */
const GIT_SECTION = /^(user|author|committer|core|commit|tag|alias|diff|merge|pull|push|rebase|filter|remote|url)\./;

const OVERRIDES = Object.entries({
  // A hidden file that `.gitignore` un-ignores would keep all others from being staged.
  "add.ignoreerrors": "true",
  // These need keys or a daemon that the sandbox hides, or would pack and split files that are only copies.
  "commit.gpgsign": "false",
  "tag.gpgsign": "false",
  "core.fsmonitor": "false",
  "core.splitindex": "false",
  "core.untrackedcache": "false",
  "index.sparse": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
}).map(([key, value]) => ({ key, value }));

/** What commands do with branches, and what cannot name a program or a URL. */
const BRANCH_KEY = /^branch\..+\.(remote|pushremote|merge|rebase|description|vscode-merge-base)$/;
const BRANCH_VALUE = /^(\.|\w[^\s:]*)$/;

/** The user's git settings, with their includes followed. Git is asked again only once one of the files has changed. */
export class GitSettings {
  readonly #known = new Map<string, { settings: Setting[]; stamps: Stamps; head: string }>();

  /** Without `gitDir`, those that hold outside any repository. The result is the same array until they change. */
  async read(launch: Launch, gitDir = "/dev/null", commonDir = gitDir): Promise<Setting[]> {
    const known = this.#known.get(gitDir);
    const dependsOnBranch = known?.settings.some(({ key }) => key.startsWith("includeif.onbranch:")) ?? true;
    const head = dependsOnBranch ? textOf(join(gitDir, "HEAD")) : known?.head;
    if (known?.stamps.areSettled && known.stamps.areUnchanged() && known.head === head) return known.settings;
    const settings = await listSettings(new HostGit(gitDir, launch.place.env, launch.signal), ["--includes"]);
    const included = settings.filter(({ key }) => INCLUDE.test(key)).map((each) => pathIn(each, launch));
    const own = [join(commonDir, "config"), join(gitDir, "config.worktree")];
    const files = [...systemFiles(launch), ...globalFiles(launch), ...own, ...included];
    const stamps = new Stamps(files.flatMap((file) => [file, realPath(file)]));
    this.#known.set(gitDir, { settings, stamps, head: head ?? "" });
    return settings;
  }

  /** Shows the system's and the global settings without their credentials, and the files that they name. */
  async showGlobal(launch: Launch, folder: string, canMount: boolean): Promise<void> {
    const { view, env, rules } = launch;
    const files = globalFiles(launch).filter(existsSync);
    const all = files.length > 0 || systemFiles(launch).some(existsSync) ? await this.read(launch) : [];
    const [system, global] = [inScope(all, "system"), inScope(all, "global")];
    const defaults = ["ignore", "attributes"].map((name) => join(xdgFolder(launch), name));
    for (const path of defaults) if (!rules.covers("deny", "read", path)) view.add(path, "read");
    showNamedFiles(launch, global);
    const replace = (file: string, settings: Setting[], variable: string): void => {
      const text = formatSettings(cleaned(settings));
      const copy = join(folder, nameFor(text));
      if (!existsSync(copy)) writeBytes(copy, Buffer.from(text));
      if (canMount) return view.set(view.accessAt(file) === "hidden" ? file : realPath(file), "read", copy);
      view.hide(realPath(file));
      view.set(copy, "read");
      env[variable] = copy;
    };
    for (const file of files) replace(file, file === files.at(-1) ? global : [], "GIT_CONFIG_GLOBAL");
    const [first] = system;
    if (!first || !hasCredentials(system)) return;
    // The first file's copy also has the settings of those that it includes.
    for (const { file } of system.filter((setting) => hasCredentials([setting]))) view.hide(realPath(file));
    replace(first.file, system, "GIT_CONFIG_SYSTEM");
  }
}

export async function listSettings(git: HostGit, options: string[]): Promise<Setting[]> {
  const output = await git.text(["config", "--list", "-z", "--show-scope", "--show-origin", ...options]);
  return [...output.matchAll(/([^\0]*)\0(?:file:)?([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)].map(
    ([, scope = "", file = "", key = "", value]) => ({ scope, file, key, value }),
  );
}

export function inScope(settings: Setting[], scope: string): Setting[] {
  return settings.filter((setting) => setting.scope === scope);
}

/** The last value of a key, leaving out those that Palyra gave on git's command line. */
export function valueOf(settings: Setting[], key: string): string | undefined {
  const setting = settings.findLast((each) => each.key === key && each.scope !== "command");
  return setting && (setting.value ?? "true");
}

/** Only for global settings, which no command can have written. */
export function showNamedFiles(launch: Launch, settings: Setting[]): void {
  const { view, rules } = launch;
  for (const setting of inScope(settings, "global")) {
    if (!NAMES_A_FILE.test(setting.key) || !/^(~\/|\/)./.test(setting.value ?? "")) continue;
    const path = pathIn(setting, launch);
    if (!rules.covers("deny", "read", path) && !rules.isSecret(path, realPath(path))) view.add(path, "read");
  }
}

/** A repository's config file as commands see it. It starts with what `includeIf` adds to the `general` settings. */
export function repositoryConfig(launch: Launch, settings: Setting[], general: Setting[], commonDir: string): string {
  const outerOf = (all: Setting[]): Setting[] => [...inScope(all, "system"), ...inScope(all, "global")];
  const [here, anywhere] = [outerOf(settings), outerOf(general)];
  const conditional = here.filter(({ key }) => valuesOf(here, key) !== valuesOf(anywhere, key));
  const local = inScope(settings, "local").filter(
    ({ file, key }) =>
      realPath(file) === join(commonDir, "config") ||
      GIT_SECTION.test(key) ||
      launch.view.accessAt(realPath(file)) !== "hidden",
  );
  return formatSettings([...cleaned([...conditional, ...local]), ...OVERRIDES]);
}

export function worktreeConfig(settings: Setting[]): string {
  const own = inScope(settings, "worktree").filter(({ key }) => /^(core|user|sparse)\./.test(key));
  return formatSettings([...cleaned(own), ...OVERRIDES]);
}

export function hasCredentials(settings: Setting[]): boolean {
  return settings.some(
    (setting) => isCredential(setting) || withoutLogins(textOfSetting(setting)) !== textOfSetting(setting),
  );
}

/** Removes the user and password from each HTTP URL, and the password from any other. */
export function withoutLogins(text: string): string {
  return text.replace(/(https?:\/\/)[^\s/]*@/gi, "$1").replace(/(:\/\/[^\s/:@]*):[^\s/]*@/g, "$1@");
}

/** Saves the changes to branches' settings. Returns their keys, and the others that have changed. */
export async function saveBranchSettings(
  git: HostGit,
  before: Setting[],
  after: Setting[],
): Promise<Record<"saved" | "refused", string[]>> {
  const keys = [...new Set([...before, ...after].map(({ key }) => key))];
  const saved: string[] = [];
  const refused: string[] = [];
  for (const key of keys.filter((each) => valuesOf(before, each) !== valuesOf(after, each))) {
    const values = after.filter((setting) => setting.key === key).map(({ value }) => value ?? "true");
    const isInert = key.endsWith(".description") || values.every((value) => BRANCH_VALUE.test(value));
    if (!BRANCH_KEY.test(key) || !isInert) {
      refused.push(key);
      continue;
    }
    await git.succeeds(["config", "--local", "--unset-all", key]);
    for (const value of values) await git.text(["config", "--local", "--add", "--", key, value]);
    saved.push(key);
  }
  return { saved, refused };
}

function valuesOf(settings: Setting[], key: string): string {
  return JSON.stringify(settings.filter((setting) => setting.key === key).map(({ value }) => value));
}

function textOfSetting({ key, value = "" }: Setting): string {
  return `${key} ${value}`;
}

function isCredential(setting: Setting): boolean {
  const { key, value = "" } = setting;
  const name = key.startsWith("alias.") ? "" : key.slice(key.lastIndexOf(".") + 1);
  const hasToken = TOKEN_FORMATS.some((format) => withoutLogins(textOfSetting(setting)).match(format));
  const isName = key.startsWith("branch.");
  return !isName && (CREDENTIAL_KEY.test(key) || hasToken || credentialsIn(name, withoutLogins(value)).length > 0);
}

function cleaned(settings: Setting[]): Pick<Setting, "key" | "value">[] {
  return settings
    .filter((setting) => !INCLUDE.test(setting.key) && !isCredential(setting))
    .map(({ key, value }) => ({ key: withoutLogins(key), value: value && withoutLogins(value) }));
}

function formatSettings(settings: Pick<Setting, "key" | "value">[]): string {
  const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  let lastHeader = "";
  const lines = settings.flatMap(({ key, value }) => {
    const [, section, subsection, name] = /^([^.]*)(?:\.(.*))?\.([^.]*)$/.exec(key) ?? [];
    if (!section) return [];
    const header = subsection === undefined ? `[${section}]\n` : `[${section} ${quote(subsection)}]\n`;
    const line = `${header === lastHeader ? "" : header}\t${name}${value === undefined ? "" : ` = ${quote(value)}`}\n`;
    lastHeader = header;
    return line;
  });
  return lines.join("");
}

function pathIn({ file, value = "" }: Setting, { place }: Launch): string {
  return value.startsWith("~/") ? join(place.home, value.slice(2)) : resolve(dirname(file), value);
}

function xdgFolder({ place }: Launch): string {
  return join(place.env.XDG_CONFIG_HOME || join(place.home, ".config"), "git");
}

/** Where it is depends on how git was installed. */
function systemFiles({ place }: Launch): string[] {
  const named = place.env.GIT_CONFIG_SYSTEM;
  return named ? [named] : ["", "/usr/local", "/opt/homebrew"].map((prefix) => `${prefix}/etc/gitconfig`);
}

/** In the order in which git reads them. */
function globalFiles(launch: Launch): string[] {
  const named = launch.place.env.GIT_CONFIG_GLOBAL;
  if (named !== undefined) return isAbsolute(named) && named !== "/dev/null" ? [named] : [];
  return [join(xdgFolder(launch), "config"), join(launch.place.home, ".gitconfig")];
}
