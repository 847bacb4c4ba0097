import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { PalyraError, validate } from "../../base/errors.ts";
import { isFolder, projectOf } from "../../base/project.ts";
import { readSettingsText } from "../../base/whole-files.ts";
import { parseToml } from "../../platform/config/load-settings.ts";
import type { Services } from "../../platform/services.ts";
import { RULE_KINDS } from "../../schema/approval.ts";
import { Mode, MODES } from "../../schema/modes.ts";
import { RuleTable } from "../../schema/settings/approvals.ts";
import { Settings } from "../../schema/settings/settings.ts";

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
}

export interface ProjectSettings {
  /** The user's, with what counts of the project's. */
  settings: Settings;
  /** The names of the project's settings that do not count. */
  ignored: string[];
  /** Tells the user of those. */
  notice?: string;
}

/** Undefined where the project has no settings. */
export function readProjectFile({ store, paths }: Services, cwd: string): ProjectFile | undefined {
  const file = join(cwd, ".palyra", "config.toml");
  const config = isFolder(join(cwd, ".palyra")) && file !== paths.configFile ? readIfThere(file) : undefined;
  const mcp = isFolder(cwd) ? readIfThere(join(cwd, ".mcp.json")) : undefined;
  if (!config && !mcp) return undefined;
  const text = config?.text ?? "";
  // No valid TOML holds a NUL, so no other pair of texts that can be trusted has this hash.
  const sha256 = createHash("sha256")
    .update(mcp ? `${text}\0${mcp.text}` : text)
    .digest("hex");
  const trusted = store.get("SELECT 1 FROM trust WHERE project = ? AND sha256 = ?", projectOf(cwd), sha256);
  return { file, text, mcp, sha256, trusted: trusted !== undefined };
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
  const user = services.settings();
  const project = readProjectFile(services, cwd);
  return project ? combine(user, project) : { settings: user, ignored: [] };
}

/** The same services, with the settings of the project at `cwd`. */
export function inProject(services: Services, cwd: string): Services {
  const { settings } = projectSettings(services, cwd);
  return { ...services, settings: () => settings };
}

export function combine(user: Settings, { file, text, trusted }: ProjectFile): ProjectSettings {
  const { approvals, ...others } = validate(Tightening, parseToml(text, file), file);
  const { deny, default_mode: mode = user.approvals.default_mode, enable_full_access, ...loosening } = approvals;
  const isStricter = MODES.indexOf(mode) <= MODES.indexOf(user.approvals.default_mode);
  const modeCounts = isStricter || (trusted && mode !== "full-access");
  const denied = { ...user.approvals.deny };
  for (const kind of RULE_KINDS) denied[kind] = [...denied[kind], ...deny[kind]];
  const tightened = {
    ...user,
    approvals: { ...user.approvals, deny: denied, ...(modeCounts && { default_mode: mode }) },
  };

  const ignored = [
    ...(trusted ? [] : [...Object.keys(others), ...Object.keys(loosening).map((name) => `approvals.${name}`)]),
    ...(modeCounts ? [] : ["approvals.default_mode"]),
    ...(enable_full_access === undefined ? [] : ["approvals.enable_full_access"]),
  ];
  return {
    settings: trusted ? validate(Settings, merge(tightened, { ...others, approvals: loosening }), file) : tightened,
    ignored,
    notice: ignored.length > 0 ? noticeOf(file, ignored, trusted) : undefined,
  };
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
