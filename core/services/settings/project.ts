import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { PalyraError, validate } from "../../base/errors.ts";
import { findProject, foldersOf, outerFoldersOf, type ProjectFolder } from "../../base/project-folders.ts";
import { isFolder } from "../../base/project.ts";
import { readSettingsText } from "../../base/whole-files.ts";
import { parseToml } from "../../platform/config/load-settings.ts";
import type { Services } from "../../platform/services.ts";
import { type Effect, PATH_KINDS, RULE_KINDS, type RuleKind } from "../../schema/approval.ts";
import { Mode, MODES } from "../../schema/modes.ts";
import { RuleTable } from "../../schema/settings/approvals.ts";
import { Settings } from "../../schema/settings/settings.ts";
import { isRelativePattern } from "../policy/path-patterns.ts";
import { patternsAt } from "../policy/rule-folders.ts";

export const CONFIG_FILE = join(".palyra", "config.toml");
const MAX_BYTES = 1024 * 1024;
const MAX_NAMES_SHOWN = 8;

/** All that a project may say without being trusted. */
const Tightening = z.looseObject({
  approvals: z.looseObject({ deny: RuleTable, default_mode: Mode.optional() }).prefault({}),
});

interface FileText {
  file: string;
  text: string;
}

/** The project's `.palyra/config.toml`, which is empty where there is only an `.mcp.json`. */
export interface ProjectFile extends FileText {
  mcp?: FileText;
  /** Of both texts. */
  sha256: string;
  /** Whether the user has trusted exactly these texts. */
  trusted: boolean;
  /** Whose settings they are. */
  folder: ProjectFolder;
  /** The working folder, which is that one or lies below it. */
  cwd: string;
}

export interface ProjectSettings {
  /** The user's, with what counts of the project's. */
  settings: Settings;
  /** The names of the project's settings that do not count. */
  ignored: string[];
  /** Tells the user of those. */
  notice?: string;
}

/** The settings of the project's root, and then those of the working folder, as far as they have any. */
export function readProjectFiles(services: Services, cwd: string): ProjectFile[] {
  const project = findProject(resolve(cwd));
  return foldersOf(project).flatMap((folder) => readProjectFile(services, folder, project.folder.here) ?? []);
}

/**
 * A worktree's own files count, since its branch may have other settings. Where it lacks one, as it does if git does not
 * track it, the main checkout's counts. Trust is for a text, so it holds in each checkout that has that text.
 */
export function readProjectFile(services: Services, folder: ProjectFolder, cwd: string): ProjectFile | undefined {
  const { store, paths } = services;
  const { here, main } = folder;
  const read = (name: string): FileText | undefined => {
    const readIn = (checkout: string): FileText | undefined => {
      const file = join(checkout, name);
      return isFolder(dirname(file)) && file !== paths.configFile ? readIfThere(file) : undefined;
    };
    return readIn(here) ?? (main === here ? undefined : readIn(main));
  };
  const config = read(CONFIG_FILE);
  const mcp = read(".mcp.json");
  if (!config && !mcp) return undefined;
  const { file = join(here, CONFIG_FILE), text = "" } = config ?? {};
  // No valid TOML holds a NUL, so no other pair of texts that can be trusted has this hash.
  const sha256 = createHash("sha256")
    .update(mcp ? `${text}\0${mcp.text}` : text)
    .digest("hex");
  const trusted = store.get("SELECT 1 FROM trust WHERE project IN (?, ?) AND sha256 = ?", here, main, sha256);
  return { file, text, mcp, sha256, trusted: trusted !== undefined, folder, cwd };
}

function readIfThere(file: string): FileText | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return undefined;
  // A repository can hold a link to a device, which would never finish being read.
  if (!stats.isFile() || stats.size > MAX_BYTES) {
    throw new PalyraError("invalid", `${file} must be a regular file of at most 1 MiB.`);
  }
  // Git may check the same file out with either line ending.
  return { file, text: readSettingsText(file).replaceAll("\r\n", "\n") };
}

/** The settings in force in the project at `cwd`. */
export function projectSettings(services: Services, cwd: string): ProjectSettings {
  const project = findProject(resolve(cwd));
  const filesOf = (folders: ProjectFolder[]): ProjectFile[] =>
    folders.flatMap((folder) => readProjectFile(services, folder, project.folder.here) ?? []);
  let settings = services.settings();
  for (const file of filesOf(outerFoldersOf(project)))
    settings = combine(settings, { ...file, trusted: false }).settings;
  const ignored: string[] = [];
  const notices: string[] = [];
  for (const file of filesOf(foldersOf(project))) {
    const combined = combine(settings, file);
    settings = combined.settings;
    ignored.push(...combined.ignored);
    if (combined.notice) notices.push(combined.notice);
  }
  return { settings, ignored, notice: notices.join(" ") || undefined };
}

/** The same services, with the settings of the project at `cwd`. */
export function inProject(services: Services, cwd: string): Services {
  const { settings } = projectSettings(services, cwd);
  return { ...services, settings: () => settings };
}

export function combine(user: Settings, project: ProjectFile): ProjectSettings {
  const { file, text, trusted } = project;
  const { approvals, ...others } = validate(Tightening, parseToml(text, file), file);
  const { deny, default_mode: mode = user.approvals.default_mode, enable_full_access, ...loosening } = approvals;
  const isStricter = MODES.indexOf(mode) <= MODES.indexOf(user.approvals.default_mode);
  const modeCounts = isStricter || (trusted && mode !== "full-access");
  const denied = { ...user.approvals.deny };
  for (const kind of RULE_KINDS) denied[kind] = [...denied[kind], ...movedRules(project, "deny", kind, deny[kind])];
  const tightened = {
    ...user,
    approvals: { ...user.approvals, deny: denied, ...(modeCounts && { default_mode: mode }) },
  };

  const ignored = [
    ...(trusted ? [] : [...Object.keys(others), ...Object.keys(loosening).map((name) => `approvals.${name}`)]),
    ...(modeCounts ? [] : ["approvals.default_mode"]),
    ...(enable_full_access === undefined ? [] : ["approvals.enable_full_access"]),
  ];
  const notice = ignored.length > 0 ? noticeOf(file, ignored, trusted) : undefined;
  if (!trusted) return { settings: tightened, ignored, notice };
  const merged = validate(Settings, merge(tightened, { ...others, approvals: loosening }), file);
  return { settings: withAdditionsMoved(tightened, merged, project), ignored, notice };
}

/** Paths and commands in a project's settings start from its folder, wherever below it the session works. */
function withAdditionsMoved(before: Settings, merged: Settings, project: ProjectFile): Settings {
  const { folder, cwd } = project;
  if (folder.here === cwd && folder.main === cwd) return merged;
  const up = relative(cwd, folder.here).replaceAll(sep, "/");
  const inFolder = (command: string): string => (up ? `cd ${up} && ${command}` : command);
  // Lists join, so the project's entries are the last.
  const moved = <Entry>(select: (settings: Settings) => Entry[], move: (added: Entry[]) => Entry[]): void => {
    const list = select(settings);
    list.push(...move(list.splice(select(before).length)));
  };
  const settings = structuredClone(merged);
  for (const kind of PATH_KINDS) {
    moved(
      ({ approvals }) => approvals.allow[kind],
      (added) => movedRules(project, "allow", kind, added),
    );
  }
  for (const event of ["before_tool", "after_tool", "run_end"] as const) {
    moved(
      ({ hooks }) => hooks[event],
      (added) => added.map((hook) => ({ ...hook, command: inFolder(hook.command) })),
    );
  }
  moved(
    ({ sandbox }) => sandbox.writable_paths,
    (added) => added.map((path) => (isRelativePattern(path) ? join(up, path) : path)),
  );
  moved(
    ({ verify }) => verify.commands,
    (added) => added.map(inFolder),
  );
  return settings;
}

function movedRules({ folder, cwd }: ProjectFile, effect: Effect, kind: RuleKind, patterns: string[]): string[] {
  // A negated pattern is refused when it is used, and must still be one then.
  return patterns.flatMap((pattern) =>
    pattern.startsWith("!") ? pattern : patternsAt({ effect, kind, pattern }, folder, cwd),
  );
}

function noticeOf(file: string, ignored: string[], trusted: boolean): string {
  const names = ignored.slice(0, MAX_NAMES_SHOWN).map((name) => name.slice(0, 40));
  const wayOut = trusted
    ? "Only your own config.toml can offer full access."
    : "A project may only tighten policy until you trust it. In its folder, run palyra trust show, then palyra trust grant.";
  return `Ignored in ${file}: ${names.join(", ")}${ignored.length > names.length ? " and more" : ""}. ${wayOut}`;
}

/** Tables merge and lists join. Of anything else, the project's value wins. */
function merge(user: unknown, project: unknown): unknown {
  if (Array.isArray(user) && Array.isArray(project)) return [...(user as unknown[]), ...(project as unknown[])];
  if (!isTable(user) || !isTable(project)) return project;
  const own = new Map(Object.entries(user));
  const merged = Object.entries(project).map(([name, value]) => {
    // A server is replaced whole: one's arguments or headers must not go to another.
    const isServers = name === "mcp_servers" && isTable(value);
    return [name, isServers ? { ...(own.get(name) as object), ...value } : merge(own.get(name), value)] as const;
  });
  return Object.fromEntries([...own, ...merged]);
}

function isTable(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
