import { join, posix } from "node:path";
import { exists } from "../../base/disk.ts";
import type { Change } from "../workspace/version.ts";
import { isInTestFolder } from "./file-names.ts";
import { changesDependencies } from "./manifests.ts";

const NPM = "npm install --no-save --no-audit --no-fund";
const BUN = "bun install --frozen-lockfile";

/** Each adds to what is installed, so it fetches only what has changed. Cargo and Go fetch as they build. */
const NODE_INSTALLS = new Map([
  ["package-lock.json", NPM],
  ["npm-shrinkwrap.json", NPM],
  ["pnpm-lock.yaml", "pnpm install --frozen-lockfile"],
  ["yarn.lock", "yarn install --frozen-lockfile"],
  ["bun.lock", BUN],
  ["bun.lockb", BUN],
]);
const INSTALLS = new Map([
  ...NODE_INSTALLS,
  ["uv.lock", "uv sync --frozen --inexact"],
  ["poetry.lock", "poetry install --no-interaction"],
  ["pdm.lock", "pdm sync"],
  ["Pipfile.lock", "pipenv sync --dev"],
  ["Gemfile.lock", "bundle install"],
  ["composer.lock", "composer install --no-interaction"],
  ["mix.lock", "mix deps.get"],
]);
const REQUIREMENTS = /^[\w.-]*requirements[\w.-]*\.txt$/;
const PYTHONS = [".venv/bin/python", "venv/bin/python"];
/** A setup may also do something else, such as generating code. */
const SETUP_THAT_INSTALLS = /install|\b(ci|sync|deps)\b|lock|depend|bootstrap|setup/i;

export interface Install {
  command: string;
  /** A lock file has changed. Where only a manifest has, the checks may well pass with what is there. */
  isRequired: boolean;
}

/** What must be installed again in `cwd`, which holds the patch. A setup that installs knows best how to. */
export function installsFor(patch: Change[], cwd: string, setup?: string | null): Install[] {
  const wanted = patch.flatMap(
    (change) => (change.after && !isInTestFolder(change.path) && installFor(change, cwd)) || [],
  );
  const required = new Set(wanted.filter(({ isRequired }) => isRequired).map(({ command }) => command));
  if (required.size === 0) return wanted.slice(0, 1);
  const commands = setup && SETUP_THAT_INSTALLS.test(setup) ? [setup] : [...required];
  return commands.map((command) => ({ command, isRequired: true }));
}

function installFor(change: Change, cwd: string): Install | undefined {
  const { dir, base: name } = posix.parse(change.path);
  if (dir.split("/").includes("node_modules")) return undefined;
  const has = (file: string): boolean => exists(join(cwd, file));
  const locked = INSTALLS.get(name);
  if (locked) return { command: dir ? `cd ${quoted(`./${dir}`)} && ${locked}` : locked, isRequired: true };
  if (REQUIREMENTS.test(name) && !dir) {
    const python = PYTHONS.find(has);
    // An environment that uv has made has no pip.
    const pip = python && has(`${posix.dirname(python)}/pip`) ? `${python} -m pip` : "uv pip";
    return python ? { command: `${pip} install -r ./${name}`, isRequired: true } : undefined;
  }
  if (change.path !== "package.json" || !changesDependencies(change)) return undefined;
  return { command: [...NODE_INSTALLS].find(([lockFile]) => has(lockFile))?.[1] ?? NPM, isRequired: false };
}

function quoted(word: string): string {
  return `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
