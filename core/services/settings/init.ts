import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { unlessItFails } from "../../base/errors.ts";
import { readSettingsText } from "../../base/whole-files.ts";

export const SETTINGS_FILE = ".palyra/config.toml";
const SETTINGS = `# Palyra's settings for this project. Those under approvals apply at once, as they only tighten policy.
# Any other counts after "palyra trust grant".

[approvals]
# default_mode = "plan"

[approvals.deny]
# command = ["git push"]
# edit = ["db/migrations/**"]`;

/** The only files that Palyra leaves in a workspace: those of a patch that was cut short. */
const IGNORED = ".palyra-*.tmp";

/** A new AGENTS.md would take the place of any of these. */
const INSTRUCTIONS = ["AGENTS.md", "agents.md", "Agents.md", "CLAUDE.md", ".cursor/rules"];

export interface Draft {
  patch: string;
  isEmpty: boolean;
  notes: string[];
}

/** The patch that adds what the project lacks, and notes on what it has already. */
export function initPatch(cwd: string): Draft {
  const has = (path: string): boolean => lstatSync(join(cwd, path), { throwIfNoEntry: false }) !== undefined;
  const sections: string[] = [];
  const notes: string[] = [];
  const create = (path: string, text: string): void => void sections.push(`*** Add File: ${path}`, added(text));

  if (has(SETTINGS_FILE)) notes.push(`${SETTINGS_FILE} is there already.`);
  else create(SETTINGS_FILE, `${SETTINGS}\n\n${draftChecks(cwd)}`);

  const ignored = readSettingsText(join(cwd, ".gitignore")).split("\n");
  if (ignored.some((line) => line.trim() === IGNORED)) notes.push(`.gitignore has ${IGNORED} already.`);
  else if (has(".gitignore")) sections.push("*** Update File: .gitignore", "@@", added(IGNORED), "*** End of File");
  else create(".gitignore", IGNORED);

  const instructions = INSTRUCTIONS.find(has);
  if (instructions) notes.push(`${instructions} is there already, so no instructions were drafted.`);
  else create("AGENTS.md", draftInstructions(cwd));

  const patch = ["*** Begin Patch", ...sections, "*** End Patch"].join("\n");
  return { patch, isEmpty: sections.length === 0, notes };
}

function added(text: string): string {
  return text.replace(/^/gm, "+");
}

const MAX_BYTES = 4 * 1024 * 1024;
/** The names of scripts and targets that only pass or fail. */
const CHECKS = ["build", "test", "check", "lint", "typecheck"];
/** What `npm init` writes. It always fails. */
const PLACEHOLDER_TEST = "Error: no test specified";

const LOCKFILES = { "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun" };

/** The usual commands of a project that has this file. */
const TOOLCHAINS = {
  "Cargo.toml": ["cargo build", "cargo test"],
  "go.mod": ["go build ./...", "go test ./..."],
  "pytest.ini": ["pytest"],
  "pom.xml": ["mvn verify"],
  gradlew: ["./gradlew build"],
};

const Manifest = z.object({ scripts: z.record(z.string(), z.unknown()) });

/** Commands that could be the project's `[verify] commands`. Palyra runs none of them until the user has chosen it. */
export function findChecks(cwd: string): string[] {
  return findCommands(cwd, CHECKS);
}

/** A comment, since the setting would count only in a trusted project. */
export function draftChecks(cwd: string): string {
  const commands = findChecks(cwd).map((command) => JSON.stringify(command));
  return `# [verify]\n# commands = [${commands.join(", ")}]`;
}

/** The scripts and targets that have one of these names, and the toolchain's usual commands. */
function findCommands(cwd: string, names: string[]): string[] {
  const has = (name: string): boolean => existsSync(join(cwd, name));
  const runner = Object.entries(LOCKFILES).find(([lockfile]) => has(lockfile))?.[1] ?? "npm";
  const scripts = scriptsOf(textOf(join(cwd, "package.json")));
  const makefile = textOf(join(cwd, "Makefile"));
  const commands = [
    ...names.filter((name) => scripts.includes(name)).map((name) => `${runner} run ${name}`),
    ...names.filter((name) => new RegExp(`^${name} *:(?!=)`, "m").test(makefile)).map((name) => `make ${name}`),
    ...Object.entries(TOOLCHAINS).flatMap(([file, usual]) => (has(file) ? usual : [])),
    ...(textOf(join(cwd, "pyproject.toml")).includes("[tool.pytest") ? ["pytest"] : []),
  ];
  return [...new Set(commands)];
}

/** A first AGENTS.md. It holds only Palyra's own words, chosen by what is in the folder, and needs no model. */
function draftInstructions(cwd: string): string {
  const commands = findCommands(cwd, [...CHECKS, "format"]);
  return [
    "# Working in this project",
    "<!-- A draft. Agents read this file before each task, so keep it short and true. -->",
    "## Commands",
    commands.map((command) => `- \`${command}\``).join("\n") || "<!-- How to build, test and lint. -->",
    "## Conventions",
    "<!-- What the code does not show: where things go, what to leave alone, and what counts as done. -->",
  ].join("\n\n");
}

function textOf(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= MAX_BYTES ? new TextDecoder().decode(readFileSync(file)) : "";
}

function scriptsOf(manifest: string): string[] {
  // A draft can do without them.
  const scripts = unlessItFails(() => Manifest.parse(JSON.parse(manifest)).scripts) ?? {};
  return Object.keys(scripts).filter((name) => !String(scripts[name]).includes(PLACEHOLDER_TEST));
}
