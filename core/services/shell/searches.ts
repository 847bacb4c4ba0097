import { basename, isAbsolute, join, relative, sep } from "node:path";
import { ancestry, exists, textOf } from "../../base/disk.ts";
import { isInside } from "../../base/paths.ts";
import { type Arguments, type Flag, hasFlag, valuesOf } from "./flags.ts";
import { expandBraces, nameSource } from "./globs.ts";
import { type Inspection, shown } from "./inspection.ts";
import type { TreeFilter } from "./trees.ts";

// Which files a recursive search opens. Where in doubt, a file counts as opened.

/** A line of .gitignore, or a glob given to grep or ripgrep. */
interface Selector {
  includes: boolean;
  matches: (path: string, isFolder: boolean) => boolean;
}

/** The ripgrep types that hold secrets under another ending than the type's own name. */
const TYPE_GLOBS = new Map(Object.entries({ all: "*", sh: "*.env", yaml: "*.{yaml,yml}" }));

function pathSource(glob: string): string | undefined {
  const segments = glob.replace(/^\/|\/$/g, "").split("/");
  const sources = segments.map((segment) => (segment === "**" ? "**" : nameSource(segment)));
  if (sources.includes(undefined) || segments.filter((segment) => segment === "**").length > 2) return undefined;
  const start = /\/./.test(glob) ? "^" : "(?:^|/)";
  return `${start}${sources.join("/").replaceAll("**/", "(?:.*/)?").replace("**", ".*")}$`;
}

function selector(glob: string, includes: boolean, { braces = false } = {}): Selector {
  const sources = (braces ? expandBraces(glob) : [glob])?.map(pathSource);
  if (!sources || sources.includes(undefined)) return { includes, matches: () => includes };
  const pattern = new RegExp(sources.join("|"), includes ? "isu" : "su");
  return { includes, matches: (path, isFolder) => (isFolder || !glob.endsWith("/")) && pattern.test(path) };
}

/** The last selector that matches decides. */
function verdict(selectors: Selector[], path: string, isFolder: boolean): boolean | undefined {
  return selectors.findLast(({ matches }) => matches(path, isFolder))?.includes;
}

function searchedPaths(args: Arguments): string[] {
  return hasFlag(args, "-e --regexp -f --file --files") ? args.operands : args.operands.slice(1);
}

function readTrees(paths: string[], opens: TreeFilter, followsLinks: boolean, inspection: Inspection): void {
  for (const path of paths.length > 0 ? paths : ["."]) {
    if (!inspection.readTree(path, opens, { followsLinks })) {
      inspection.askToRead(`It searches ${shown(path)}, which has too many files to check for secrets.`);
    }
  }
}

export function inspectDiff(args: Arguments, inspection: Inspection): void {
  // Even without `-r`, diff compares the files directly inside two folders.
  const recurses = hasFlag(args, "-r --recursive");
  const excluded = valuesOf(args, "-x --exclude").map((glob) => selector(glob, false));
  const opens: TreeFilter = ({ path, isFolder }) =>
    (recurses || !isFolder) && verdict(excluded, basename(path), false) !== false;
  readTrees(args.operands, opens, true, inspection);
}

export function inspectGrep(args: Arguments, inspection: Inspection): void {
  const paths = searchedPaths(args);
  if (!hasFlag(args, "-r -R --recursive")) return paths.forEach((path) => inspection.read(path));
  // Unlike ripgrep, grep gives a slash no meaning of its own.
  const byName = ({ name, value = "" }: Flag): Selector => {
    const includes = name === "--include";
    return value.includes("/") ? { includes, matches: () => includes } : selector(value, includes);
  };
  const files = args.flags.filter(({ name }) => name === "--include" || name === "--exclude").map(byName);
  const folders = args.flags.filter(({ name }) => name === "--exclude-dir").map(byName);
  const opens: TreeFilter = ({ path, isFolder }) =>
    verdict(isFolder ? folders : files, basename(path), isFolder) ?? (isFolder || !files[0]?.includes);
  readTrees(paths, opens, hasFlag(args, "-R"), inspection);
}

export function inspectRipgrep(args: Arguments, inspection: Inspection): void {
  const named = searchedPaths(args);
  if (named.length === 0 && inspection.piped && !hasFlag(args, "--files -f --file")) return;
  const paths = named.length > 0 ? named : ["."];
  const followsLinks = hasFlag(args, "-L --follow");
  if (hasFlag(args, "--files --type-list") && !followsLinks) return paths.forEach((path) => inspection.look(path));

  const unrestricted = args.flags.filter(({ name }) => name === "-u").length;
  const hidden = unrestricted > 1 || hasFlag(args, "-. --hidden");
  const ignores = unrestricted === 0 && !hasFlag(args, "--no-ignore --no-ignore-vcs");
  const globs = [...valuesOf(args, "-g --glob"), ...valuesOf(args, "--iglob")].map((glob) =>
    selector(glob.replace(/^!/, ""), !glob.startsWith("!"), { braces: true }),
  );
  const types = valuesOf(args, "-t --type").map((type) =>
    selector(TYPE_GLOBS.get(type) ?? `*.${type}`, true, { braces: true }),
  );
  const gitignore = ignores ? gitignoreOf(inspection) : undefined;

  // In ripgrep's own order: a glob overrides .gitignore, and a glob, a type or a `!` line reveals a hidden file.
  const opens: TreeFilter = ({ path, real, isFolder }) => {
    const printed = isAbsolute(path) ? relative(inspection.locate(".") ?? "", path) : path.replace(/^(\.\/)+/, "");
    const byGlob = verdict(globs, printed.replaceAll(sep, "/"), isFolder);
    if (byGlob !== undefined) return byGlob;
    if (!isFolder && globs.some(({ includes }) => includes)) return false;
    const byGit = gitignore?.(real, isFolder);
    if (byGit === false) return false;
    if (!isFolder && types.length > 0) return verdict(types, basename(path), false) ?? false;
    return byGit ?? (hidden || !basename(path).startsWith("."));
  };
  if (hidden || !ignores || followsLinks) return readTrees(paths, opens, followsLinks, inspection);
  // A plain search skips the usual places for secrets by itself, so a tree's size is no reason to ask.
  for (const path of paths) inspection.readTree(path, opens);
}

/** `git grep` opens tracked files, which are taken to be those that are not ignored. An operand may be a revision. */
export function noteTrackedFiles(operands: string[], inspection: Inspection): void {
  const gitignore = gitignoreOf(inspection);
  const opens: TreeFilter = ({ real, isFolder }) => basename(real) !== ".git" && gitignore?.(real, isFolder) !== false;
  const arePaths = operands.length > 0 && operands.every((operand) => inspection.isPresent(operand));
  for (const path of arePaths ? operands : ["."]) inspection.noteTree(path, opens);
}

/** The verdicts of the .gitignore at the top of the workspace, which counts only inside a repository. */
function gitignoreOf(inspection: Inspection): ((real: string, isFolder: boolean) => boolean | undefined) | undefined {
  const cwd = inspection.locate(".");
  const root = inspection.site.roots.find((each) => cwd !== undefined && isInside(each, cwd));
  if (root === undefined || !ancestry(root).some((folder) => exists(join(folder, ".git")))) return undefined;
  const lines = textOf(join(root, ".gitignore")).match(/^[^#\s].*/gm) ?? [];
  const selectors = lines.map((line) => selector(line.trimEnd().replace(/^!/, ""), line.startsWith("!")));
  return (real, isFolder) =>
    isInside(root, real) ? verdict(selectors, relative(root, real).replaceAll(sep, "/"), isFolder) : undefined;
}
