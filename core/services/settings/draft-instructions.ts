import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { unlessItFails } from "../../base/errors.ts";

const MAX_BYTES = 4 * 1024 * 1024;
const TASKS = ["build", "test", "check", "lint", "typecheck", "format"];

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

/** A first AGENTS.md. It holds only Palyra's own words, chosen by what is in the folder, and needs no model. */
export function draftInstructions(cwd: string): string {
  const has = (name: string): boolean => existsSync(join(cwd, name));
  const runner = Object.entries(LOCKFILES).find(([lockfile]) => has(lockfile))?.[1] ?? "npm";
  const scripts = scriptsOf(textOf(join(cwd, "package.json")));
  const makefile = textOf(join(cwd, "Makefile"));
  const commands = [
    ...TASKS.filter((task) => scripts.includes(task)).map((task) => `${runner} run ${task}`),
    ...TASKS.filter((task) => new RegExp(`^${task} *:(?!=)`, "m").test(makefile)).map((task) => `make ${task}`),
    ...Object.entries(TOOLCHAINS).flatMap(([file, usual]) => (has(file) ? usual : [])),
    ...(textOf(join(cwd, "pyproject.toml")).includes("[tool.pytest") ? ["pytest"] : []),
  ];
  return [
    "# Working in this project",
    "<!-- A draft. Agents read this file before each task, so keep it short and true. -->",
    "## Commands",
    [...new Set(commands)].map((command) => `- \`${command}\``).join("\n") || "<!-- How to build, test and lint. -->",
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
  return unlessItFails(() => Object.keys(Manifest.parse(JSON.parse(manifest)).scripts)) ?? [];
}
