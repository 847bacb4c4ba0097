import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  writeFileSync,
} from "node:fs";
import { userInfo } from "node:os";
import { isAbsolute, join } from "node:path";
import { exists, statOf, textOf } from "../../../base/disk.ts";
import { unlessItFails } from "../../../base/errors.ts";
import { withoutCredentialValues } from "../../../base/masking/settings-text.ts";
import { isCredentialName } from "../../../base/masking/variables.ts";
import { isInside, realLocation } from "../../../base/paths.ts";
import { variableInAnyCase } from "../../../base/processes/windows.ts";
import { sha256 } from "../../../base/sha256.ts";
import type { Launch } from "../launch.ts";
import type { Survey } from "../survey.ts";
import { followLinks, Installations, type LinkChain } from "./installations.ts";

const MAX_SETTINGS_BYTES = 64 * 1024;
const PROXY_SETTING = /^[ \t]*(?:https?-)?proxy(?:[ \t]*[=:][ \t]*|[ \t]+)[^\s=:].*$/gim;

/** A file that names registries, and may hold credentials for them. */
interface SettingsFile {
  path: string;
  /** Tells the tool to read another file instead. */
  variable?: string;
}

/** By the survey, which lasts as long as a session's sandbox. */
const found = new WeakMap<Survey, Installations>();

/** Shows the programs that the user has installed outside the system's folders, and their settings, read-only. */
export function showToolchains(launch: Launch, platform = process.platform): void {
  const { view, place, env, rules, roots } = launch;
  const writable = view.entries().flatMap(({ path, access }) => (access === "write" ? path : []));
  const { shown, links, secrets, settings } = installationsFor(launch, writable);
  for (const path of shown) view.show(path);
  showLinks(launch, [...(followLinks(env.HOME ?? place.home, writable)?.links ?? []), ...links], platform);
  for (const path of secrets) if (exists(path) && !rules.covers("allow", "secret", path)) view.hide(path);

  // A virtualenv may be another project's, whose commands can put a link in it.
  const installed = [...settings].filter((path) => realLocation(path) === path);
  for (const path of [...usersSettings(launch, platform).map((file) => file.path), ...installed]) {
    const route = statOf(path)?.isFile() ? followLinks(path, writable) : undefined;
    if (!route) continue;
    showLinks(launch, route.links, platform);
    if (view.accessAt(route.real) === "write") continue;
    if (rules.covers("allow", "secret", route.real)) view.show(route.real);
    else showWithoutCredentials(launch, route.real, platform);
  }
  for (const root of roots) defineWithheld(env, textOf(join(root, ".yarnrc.yml")));
}

/** Shows a tool's settings without their credentials. `path` has its links resolved. */
export function showWithoutCredentials(launch: Launch, path: string, platform = process.platform): void {
  const { view, env } = launch;
  const text = readSettings(path);
  const isProjects = launch.roots.some((root) => isInside(root, path));
  // The sandbox cannot reach the user's proxy, and pip and Yarn 1 would prefer that to the one in their environment.
  const cleaned = withoutCredentialValues((isProjects ? text : text?.replace(PROXY_SETTING, "")) ?? "");
  defineWithheld(env, cleaned);
  // Where it can be, even a clean file is copied, since a running command would see a token that is added later.
  if (cleaned === text && (platform === "darwin" || view.accessAt(path) !== "hidden")) view.show(path);
  else view.set(path, "read", privateCopy(launch, cleaned));
}

/** macOS hides a file that it cannot replace, so each tool that can be is sent to the copy of its settings. */
export function redirectSettings(launch: Launch, platform = process.platform): void {
  if (platform !== "darwin") return;
  const { view, env } = launch;
  for (const { path, variable } of usersSettings(launch, platform)) {
    const copy = view.entryAt(realLocation(path))?.source;
    if (!variable || !copy) continue;
    view.show(copy);
    setVariable(env, variable, copy);
  }
}

/** Also unsets it in any other letter case, which npm and Yarn would read too. */
export function setVariable(env: NodeJS.ProcessEnv, name: string, value: string | undefined): void {
  for (const each of Object.keys(env)) if (each.toLowerCase() === name.toLowerCase()) delete env[each];
  env[name] = value;
}

/** The user's folders for tools' files, by the system's customs. */
export function toolFolders(
  { env, place: { home } }: Launch,
  platform: NodeJS.Platform,
): Record<"config" | "nativeConfig" | "cache" | "pnpm", string> {
  const config = env.XDG_CONFIG_HOME || join(home, ".config");
  const isMac = platform === "darwin";
  const data = env.XDG_DATA_HOME || join(home, isMac ? "Library" : ".local/share");
  return {
    config,
    nativeConfig: isMac ? join(home, "Library/Application Support") : config,
    cache: isMac ? join(home, "Library/Caches") : env.XDG_CACHE_HOME || join(home, ".cache"),
    pnpm: env.PNPM_HOME || join(data, "pnpm"),
  };
}

export function cargoHomeOf({ env, place }: Launch): string {
  return env.CARGO_HOME || join(place.home, ".cargo");
}

function installationsFor({ survey, place, roots, project, env }: Launch, writable: string[]): Installations {
  const search = { homes: [...new Set([place.home, ...accountHome()])], writable, projects: [...roots, project], env };
  const known = found.get(survey);
  const installations = known?.isCurrent(search) ? known : new Installations({ ...search, env: { ...env } });
  found.set(survey, installations);
  return installations;
}

function usersSettings(launch: Launch, platform: NodeJS.Platform): SettingsFile[] {
  const { env } = launch;
  const { home } = launch.place;
  const { config, nativeConfig } = toolFolders(launch, platform);
  const within = (folder: string, names: string, variable?: string): SettingsFile[] =>
    names.split(" ").map((name) => ({ path: join(folder, name), variable }));
  const named = (variable: string): SettingsFile[] => {
    const path = variableInAnyCase(env, variable);
    return path ? [{ path, variable }] : [];
  };
  // Of the files that share a variable, the last one wins, as it does for the tool.
  return [
    ...within(home, ".npmrc", "npm_config_userconfig"),
    ...within(home, ".pip/pip.conf", "PIP_CONFIG_FILE"),
    ...[...new Set([config, nativeConfig])].flatMap((folder) => within(folder, "pip/pip.conf", "PIP_CONFIG_FILE")),
    ...within(nativeConfig, "go/env", "GOENV"),
    ...within(home, ".yarnrc .yarnrc.yml .condarc Library/Preferences/pnpm/rc"),
    ...within(config, "pnpm/rc pnpm/config.yaml uv/uv.toml mise/config.toml"),
    ...within(cargoHomeOf(launch), "config config.toml"),
    ...within("/", "etc/npmrc usr/etc/npmrc usr/local/etc/npmrc etc/pip.conf etc/xdg/pip/pip.conf etc/uv/uv.toml"),
    ..."npm_config_userconfig npm_config_globalconfig PIP_CONFIG_FILE UV_CONFIG_FILE GOENV".split(" ").flatMap(named),
  ].filter(({ path }) => isAbsolute(path));
}

/** A file with this text that no command can change. */
export function privateCopy({ privateFolder }: Launch, text: string): string {
  const copy = join(privateFolder, sha256(text));
  if (!existsSync(copy)) writeFileSync(copy, text);
  return copy;
}

/** Undefined for what cannot be checked for credentials, and for a link that a command has just put in its way. */
function readSettings(path: string): string | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    const isThatFile = process.platform !== "linux" || readlinkSync(`/proc/self/fd/${descriptor}`) === path;
    if (!isThatFile || !stats.isFile() || stats.size > MAX_SETTINGS_BYTES) return undefined;
    const text = readFileSync(descriptor, "utf8");
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Yarn stops, and pnpm passes over the whole file, if settings refer to a variable that is not set. */
function defineWithheld(env: NodeJS.ProcessEnv, settings: string): void {
  for (const [, name = ""] of settings.matchAll(/\$\{(\w+)\}/g)) if (isCredentialName(name)) env[name] ??= "";
}

function showLinks({ view }: Launch, links: LinkChain["links"], platform: NodeJS.Platform): void {
  for (const [link, target] of links) {
    // Linux makes the link anew. On macOS it is there, and has to be readable.
    if (platform !== "darwin") view.links.set(link, target);
    else view.show(link);
  }
}

/** `HOME` may name another folder than the one that the account's toolchains are in. */
function accountHome(): string[] {
  // The user id has no account, as in many containers.
  return unlessItFails(() => [realLocation(userInfo().homedir)]) ?? [];
}
