import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse as parseToml, stringify as toToml } from "smol-toml";
import { unlessItFails } from "../../base/errors.ts";
import { type Change, kindOf, type Version } from "../workspace/version.ts";

type Table = Record<string, unknown>;

const OVERRIDES = ["overrides", "resolutions", "pnpm"];
const DEPENDENCIES = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/** The keys that describe the product and what it depends on. Any other may be a script, or some tool's settings. */
const PRODUCT_KEYS = new Map(
  Object.entries({
    "package.json": `${DEPENDENCIES.join(" ")} peerDependenciesMeta overrides resolutions pnpm.overrides name version
      description keywords license author contributors homepage repository bugs funding private publishConfig engines
      type main module browser types typings exports imports files sideEffects`,
    "composer.json": "require require-dev name version description keywords license authors autoload",
    "pyproject.toml": `project dependency-groups build-system tool.poetry tool.uv tool.setuptools tool.hatch.build
      tool.pdm.dev-dependencies`,
    "Cargo.toml": `dependencies dev-dependencies build-dependencies target workspace.dependencies workspace.package
      package.name package.version package.edition package.rust-version package.description package.license`,
  }).map(([name, keys]) => [name, keys.split(/\s+/)]),
);

/** A folder, an address or another package, in the place of a version. */
const NOT_A_VERSION = /[:/]/;

export function isManifest(path: string): boolean {
  return PRODUCT_KEYS.has(posix.basename(path));
}

/**
 * A manifest holds both what the patch may change freely and what defines the checks. This gives it with only the first
 * kind of change: `after` itself if it has no other, and `before` if the two cannot be told apart.
 */
export function withOriginalSettings({ path, before, after }: Change): Version | string | null {
  const [old, now] = [before ? parse(path, before) : {}, parse(path, after)];
  if (!after || !old || !now) return before;
  const merged = merge(old, now, PRODUCT_KEYS.get(posix.basename(path)) ?? []);
  for (const key of DEPENDENCIES) if (replacesPackage(old, now[key])) merged[key] = old[key];
  for (const key of OVERRIDES) if (addsRedirection(old[key], now[key])) merged[key] = old[key];
  if (isDeepStrictEqual(merged, now)) return after;
  if (isDeepStrictEqual(merged, old)) return before;
  if (path.endsWith(".toml")) return `${toToml(merged)}\n`;
  // A check may be a formatter.
  const indent = /^[ \t]+/m.exec(after.content.toString())?.[0];
  return `${JSON.stringify(merged, null, indent)}\n`;
}

/** Whether npm's lock file now takes a package that it had already from a folder, or puts another in its place. */
export function redirectsPackage({ path, before, after }: Change): boolean {
  if (!/(^|\/)(package-lock|npm-shrinkwrap)\.json$/.test(path)) return false;
  const [old, now] = [before, after].map((version) => tableOf(parse(path, version)?.packages));
  const sourceOf = (entry: unknown): string => {
    const { name, resolved } = tableOf(entry);
    // A registry's address ends in the version, which may change.
    return JSON.stringify([
      name,
      typeof resolved === "string" ? resolved.replace(/^https?:.*?([^/]+)\/-\/.*/, "$1") : null,
    ]);
  };
  return Object.entries(now ?? {}).some(
    ([place, entry]) => place.includes("node_modules/") && old?.[place] && sourceOf(old[place]) !== sourceOf(entry),
  );
}

export function changesDependencies({ path, before, after }: Change): boolean {
  const [old, now] = [parse(path, before), parse(path, after)];
  return DEPENDENCIES.some((key) => !isDeepStrictEqual(old?.[key], now?.[key]));
}

/** Whether a package that was installed already, such as the test runner, would come from somewhere else. */
function replacesPackage(old: Table, dependencies: unknown): boolean {
  const had = new Map(DEPENDENCIES.flatMap((key) => Object.entries(tableOf(old[key]))));
  return Object.entries(tableOf(dependencies)).some(
    ([name, source]) => had.has(name) && had.get(name) !== source && NOT_A_VERSION.test(String(source)),
  );
}

function addsRedirection(old: unknown, now: unknown): boolean {
  if (typeof now === "string") return now !== old && NOT_A_VERSION.test(now);
  return Object.entries(tableOf(now)).some(([key, value]) => addsRedirection(tableOf(old)[key], value));
}

/** `old`, with the keys that `taken` names as `now` has them. */
function merge(old: Table, now: Table, taken: string[]): Table {
  const entries = [...new Set([...Object.keys(now), ...Object.keys(old)])].map((key): [string, unknown] => {
    if (taken.includes(key)) return [key, now[key]];
    const below = taken.flatMap((path) => (path.startsWith(`${key}.`) ? path.slice(key.length + 1) : []));
    if (below.length === 0) return [key, old[key]];
    const table = merge(tableOf(old[key]), tableOf(now[key]), below);
    return [key, Object.keys(table).length > 0 ? table : undefined];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function parse(path: string, version: Version | null): Table | undefined {
  if (!version || kindOf(version) !== "file") return undefined;
  const text = new TextDecoder().decode(version.content);
  // The copy makes plain objects of TOML's tables, so that they compare equal to merged ones.
  return unlessItFails(() => tableOf(path.endsWith(".toml") ? structuredClone(parseToml(text)) : JSON.parse(text)));
}

function tableOf(value: unknown): Table {
  return typeof value === "object" && value !== null ? (value as Table) : {};
}
