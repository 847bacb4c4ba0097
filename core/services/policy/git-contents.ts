import { join, relative, resolve, sep } from "node:path";
import { isInside } from "../../base/paths.ts";
import { type Arguments, type Flag, hasFlag, valuesOf } from "../shell/flags.ts";
import { type GitCall, list } from "../shell/part.ts";
import { GitFailure, type Repository } from "./git.ts";

// Finds the files whose contents a git command would print, by asking git the same question for names only.
// Where that cannot be done, every file that the repository has ever held counts as printed.

const PATCH_FLAGS = list(`-p -u -U -L -S -G -c --patch --unified --binary --check --word-diff --color-words --cc --dd
  --patch-with-stat --patch-with-raw --diff-merges --remerge-diff --word-diff-regex`);
const SUMMARY_FLAGS = `-s --no-patch --quiet --raw --stat --numstat --shortstat --dirstat --summary --compact-summary
  --name-only --name-status`;
/** With these, what counts as a rename decides which commits and files are shown. */
const RENAME_FLAGS = "-B -C -M -G -S --find-renames --find-copies --follow --diff-filter";
/** The flags of a diff or a log that choose commits and files. The others only change how those are shown. */
const SELECTING_FLAGS = list(`${RENAME_FLAGS} --no-renames --cached --staged --merge-base --root -# -n -m -g -i -E -F -R
  --max-count --skip --all --branches --tags --remotes --author --committer --grep --invert-grep --all-match --since
  --until --after --before --regexp-ignore-case --merges --no-merges --first-parent --topo-order --date-order --cherry
  --cherry-pick --cherry-mark --left-only --right-only --ancestry-path --full-history --no-walk --parents --reverse
  --simplify-by-decoration`);
const MATCHING_FLAGS = list(
  "-e -E -F -G -P -i -I -v -w --cached --ignore-case --fixed-strings --extended-regexp --word-regexp",
);
/** Commands that are never read-only, and so are not taken apart, but that `auto` or a rule may allow. */
const EXPORTERS = list("archive bundle difftool fast-export format-patch merge-tree unpack-file");

const NO_DRIVERS = ["--no-ext-diff", "--no-textconv", "--no-color", "-z"];
const RAW = ["--raw", "--no-abbrev", ...NO_DRIVERS];
const RAW_LOG = ["--format=", ...RAW];
/** Unlike `--raw`, this leaves out a working file that was only touched. */
const NUMSTAT = ["--numstat", "--ignore-submodules=dirty", ...NO_DRIVERS];
const NO_SUCH_REVISION =
  /bad revision|unknown revision|does not have any commits|No stash entries|not a valid reference/;
const MAX_PATHSPECS = 100;

/** What a command does before it gets to one git call. */
export interface Prelude {
  /** The git calls that may change the repository. */
  changes: GitCall[];
  /** The paths that it visibly writes. */
  writes: string[];
  /** Whether all of the command only reads. */
  onlyReads: boolean;
}

/** A file's part in a commit. A rename or a copy has its old paths first. */
interface Change {
  paths: string[];
  ids: string[];
}

interface GitObject {
  type: string;
  id: string;
}

export function printsContents({ name, args }: GitCall): boolean {
  const flags = [...args.flags.map((flag) => flag.name), ...args.unknown];
  const has = (names: string[]): boolean => flags.some((flag) => names.includes(flag));
  if (list("blame annotate grep show").includes(name) || EXPORTERS.includes(name)) return true;
  if (name === "am" || name === "rebase") return has(["--show-current-patch"]);
  if (name === "rerere") return args.operands.includes("diff");
  if (name === "cat-file") return !has(list("-e -s -t --batch-check"));
  if (name === "status" || (name === "commit" && has(["--dry-run"]))) return has(["-v", "--verbose"]);
  if (list("add checkout request-pull reset restore stash").includes(name)) return has(["-p", "--patch"]);
  if (name === "stash show" || name === "diff" || name === "range-diff") return showsPatch(args);
  return /^(log|whatchanged|reflog|stash list|diff-(tree|index|files))/.test(name) && has(PATCH_FLAGS);
}

/** For the commands that show one unless they are asked for a summary. */
function showsPatch(args: Arguments): boolean {
  const asksForPatch = hasFlag(args, PATCH_FLAGS.join(" ")) || args.unknown.some((flag) => PATCH_FLAGS.includes(flag));
  return asksForPatch || !hasFlag(args, SUMMARY_FLAGS);
}

/** The absolute paths of the files that the call would print, in any version. It throws if git cannot tell. */
export async function printedFiles(call: GitCall, repository: Repository, prelude: Prelude): Promise<string[]> {
  const onlyStages = prelude.changes.every(({ name }) => name === "add" || name === "commit");
  const isExact = call.isQuery && call.isUnderstood && onlyStages && !hasFlag(call.args, "--not");
  const exact = isExact ? await selectedFiles(call, repository, prelude) : undefined;
  const paths = [...(exact ?? (await everyFile(repository))), ...(await upcomingFiles(call, repository, prelude))];
  const files = paths.map((path) => join(repository.root, path));

  const mayEnter = !call.isUnderstood || repository.setting("diff.submodule") === "diff";
  for (const submodule of mayEnter ? await repository.submodules() : []) {
    const isShown =
      exact === undefined || readsWorkingTree(call) || files.some((file) => isInside(file, submodule.root));
    for (const path of isShown ? await everyFile(submodule) : []) files.push(join(submodule.root, path));
  }
  return files;
}

/** The names that these files were later given, since a file that was moved still has its text under the old name. */
export async function laterNames(files: string[], repository: Repository): Promise<string[]> {
  const tracked = new Set((await repository.index()).map(({ path }) => path));
  const seen = new Set(files.filter((file) => isInside(repository.root, file)).map((file) => pathIn(repository, file)));
  const renames = ["-M", "--diff-filter=R"];
  const later: string[] = [];
  let gone = [...seen].filter((path) => !tracked.has(path));
  while (gone.length > 0) {
    const pathspecs = gone.length > MAX_PATHSPECS ? [] : gone.map((path) => `:(literal)${path}`);
    const [committed, staged] = await Promise.all([
      repository.query(["log", "--all", "--full-diff", ...renames, ...RAW_LOG, "--", ...pathspecs]),
      repository.query(["diff", "--cached", ...renames, ...RAW]),
    ]);
    const sources = new Set(gone);
    gone = [];
    for (const {
      paths: [from = "", to = ""],
    } of parseRaw(committed + staged)) {
      if (!sources.has(from) || seen.has(to)) continue;
      seen.add(to);
      later.push(join(repository.root, to));
      if (!tracked.has(to)) gone.push(to);
    }
  }
  return later;
}

/** Paths from the repository's root, or undefined where git cannot list them. */
async function selectedFiles(call: GitCall, repository: Repository, prelude: Prelude): Promise<string[] | undefined> {
  try {
    return await listFiles(call, repository);
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    // The command itself will fail in the same way, unless it first makes the revision.
    return NO_SUCH_REVISION.test(error.message) && prelude.onlyReads ? [] : undefined;
  }
}

async function listFiles(call: GitCall, repository: Repository): Promise<string[] | undefined> {
  const { name, args, cwd = repository.root } = call;
  const query = (...words: string[]): Promise<string> => repository.query(words, { cwd });
  const changed = async (...words: string[]): Promise<string[]> => pathsOf(parseRaw(await query(...words)));
  const flags = selectingFlags(call);
  const { revisions, pathspecs } = operandsOf(args);

  if (name === "blame") return args.operands.map((path) => pathIn(repository, resolve(cwd, path)));
  if (name === "status") {
    const unstaged = args.flags.filter((flag) => flag.name === "-v").length > 1;
    return parseNumstat(
      (await query("diff", "--cached", ...NUMSTAT)) + (unstaged ? await query("diff", ...NUMSTAT) : ""),
    );
  }
  if (name === "range-diff") {
    const [base, ...tips] = revisions;
    const ranges = tips.length === 2 ? tips.map((tip) => `${base}..${tip}`) : revisions;
    const logs = ranges.map((range) => changed("log", "--no-renames", ...RAW_LOG, range, ...pathspecs));
    return (await Promise.all(logs)).flat();
  }
  if (hasFlag(args, "-L")) {
    const followed = valuesOf(args, "-L").map((range) => range.replace(/^.*:/s, ""));
    const starts = flags.filter((flag) => /^(-g|--(all|branches|tags|remotes))(=|$)/.test(flag));
    const logs = followed.map((path) => changed("log", "--follow", ...starts, ...RAW_LOG, ...revisions, "--", path));
    return [...followed.map((path) => pathIn(repository, resolve(cwd, path))), ...(await Promise.all(logs)).flat()];
  }
  if (name === "stash show") {
    const untracked = hasFlag(args, "-u") ? ["--include-untracked"] : [];
    return changed("stash", "show", ...untracked, ...flags, ...RAW, ...revisions);
  }
  if (name === "log" || name === "stash list" || name.startsWith("reflog")) {
    return changed(...list(name === "reflog" ? "reflog show" : name), ...flags, ...RAW_LOG, ...revisions, ...pathspecs);
  }
  return listObjects(call, repository);
}

/** The same for the commands that take blobs and trees as well as commits. */
async function listObjects(call: GitCall, repository: Repository): Promise<string[] | undefined> {
  const { name, args, cwd = repository.root } = call;
  const query = (...words: string[]): Promise<string> => repository.query(words, { cwd });
  const changed = async (...words: string[]): Promise<string[]> => pathsOf(parseRaw(await query(...words)));
  const flags = selectingFlags(call);
  const { revisions, pathspecs } = operandsOf(args);
  const pattern = name === "grep" && !hasFlag(args, "-e") ? args.operands.slice(0, 1) : [];
  const operands = revisions.slice(pattern.length);
  const { blobs, trees, others } = await sortObjects(operands, repository, cwd);
  if (name === "cat-file") return blobs;
  if (name === "show") {
    const hasCommits = (others.length > 0 || operands.length === 0) && showsPatch(args);
    // A merge shows lines of the file that it was renamed from.
    const merges = hasFlag(args, "-m --first-parent") ? [] : ["--cc", "--combined-all-paths"];
    return [
      ...blobs,
      ...(hasCommits ? await changed("show", ...merges, ...flags, ...RAW_LOG, ...others, ...pathspecs) : []),
    ];
  }
  // The names in a tree do not say which folder it is.
  if (trees.length > 0) return undefined;
  if (name === "diff")
    return [...blobs, ...parseNumstat(await query("diff", ...flags, ...NUMSTAT, ...operands, ...pathspecs))];
  if (name === "diff-tree") return changed("diff-tree", "-r", ...flags, ...RAW, ...operands, ...pathspecs);
  if (name !== "grep" || args.separator === 0) return undefined;

  const matching = args.flags.filter((flag) => MATCHING_FLAGS.includes(flag.name)).flatMap(spellForGrep);
  const names = ["-l", "-z", "--full-name", "--no-color"];
  const found = await query("grep", ...names, ...matching, ...pattern, ...operands, ...pathspecs);
  const withoutRevision = (match: string): string[] =>
    operands.flatMap((operand) => (match.startsWith(`${operand}:`) ? match.slice(operand.length + 1) : []));
  return [...blobs, ...namesIn(found).flatMap((match) => withoutRevision(match)[0] ?? match)];
}

/** Before `--` an operand may be a path as well, which git tells for itself. */
function operandsOf({ operands, separator }: Arguments): { revisions: string[]; pathspecs: string[] } {
  if (separator === undefined) return { revisions: operands, pathspecs: [] };
  return { revisions: operands.slice(0, separator), pathspecs: ["--", ...operands.slice(separator)] };
}

function selectingFlags({ name: command, args }: GitCall): string[] {
  const flags = args.flags.flatMap(({ name, value }) => {
    // A graph also changes the order, and so which commits a count keeps.
    if (name === "--graph") return "--topo-order";
    if (!SELECTING_FLAGS.includes(name)) return [];
    if (name === "-#") return `-${value}`;
    if (value === undefined) return name;
    if (value === "" && !name.startsWith("--")) return [name, value];
    // Attached, a value cannot be taken for a flag.
    return name.startsWith("--") ? `${name}=${value}` : name + value;
  });
  // Both names of a renamed file are listed without looking for renames, which is slow over a long history.
  return command !== "log" || hasFlag(args, RENAME_FLAGS) ? flags : ["--no-renames", ...flags];
}

function spellForGrep({ name, value }: Flag): string[] {
  return value === undefined ? [name] : [name, value];
}

/** Sorts operands by what they name. Blobs are given as the paths that hold them. */
async function sortObjects(
  operands: string[],
  repository: Repository,
  cwd: string,
): Promise<Record<"blobs" | "trees" | "others", string[]>> {
  const describe = async (name: string): Promise<GitObject> => {
    const printed = await repository.query(["cat-file", "--batch-check"], { cwd, input: `${name}\n` });
    const [, id = "", type = "missing"] = /^([\da-f]+) (\w+) \d+\n$/.exec(printed) ?? [];
    return { id, type };
  };
  const sorted = { blobs: [] as string[], trees: [] as string[], others: [] as string[] };
  for (const operand of operands) {
    const types: string[] = [];
    for (const name of new Set([operand, ...operand.split(/\.{2,3}(?!\/)/).filter(Boolean)])) {
      const [, revision, path] = /^(?!:\/)((?:[^:{]|\{[^}]*\})*):(?:[0-3]:)?(.*)$/s.exec(name) ?? [];
      const { id, type } = await describe(path === undefined ? `${name}^{}` : name);
      types.push(type);
      if (type !== "blob") continue;
      const isFromRoot = path !== undefined && (!revision || (await describe(`${revision}^{}`)).type === "commit");
      if (!isFromRoot) sorted.blobs.push(...(await pathsOfBlob(id, repository)));
      else sorted.blobs.push(/^\.\.?\//.test(path) ? pathIn(repository, resolve(cwd, path)) : path);
    }
    if (types.includes("tree")) sorted.trees.push(operand);
    else if (!types.includes("blob")) sorted.others.push(operand);
  }
  return sorted;
}

async function pathsOfBlob(id: string, repository: Repository): Promise<string[]> {
  const paths = pathsOf((await everyVersion(repository)).filter(({ ids }) => ids.includes(id)));
  // A secret that was staged and then taken back is still an object.
  if (paths.length === 0) throw new Error(`No file has the blob ${id}.`);
  return paths;
}

async function everyFile(repository: Repository): Promise<string[]> {
  return pathsOf(await everyVersion(repository));
}

async function everyVersion(repository: Repository): Promise<Change[]> {
  const history = ["log", "--all", "--reflog", "--root", "--diff-merges=separate", "--no-renames", ...RAW_LOG];
  const [committed, index] = await Promise.all([repository.query(history), repository.index()]);
  return [...parseRaw(committed), ...index.map(({ id, path }) => ({ paths: [path], ids: [id] }))];
}

/** The files that the command itself may change, stage or commit before the call prints them. */
async function upcomingFiles(call: GitCall, repository: Repository, { changes, writes }: Prelude): Promise<string[]> {
  const pathspecs = call.isUnderstood ? operandsOf(call.args).pathspecs : [];
  const names = async (...words: string[]): Promise<string[]> =>
    namesIn(await repository.query([...words, "-z", ...pathspecs], { cwd: call.cwd }));
  const files = (...flags: string[]): Promise<string[]> => names("ls-files", "--full-name", ...flags);
  const isWritten = (path: string): boolean => writes.some((written) => isInside(written, join(repository.root, path)));
  const written =
    writes.length > 0 && (readsWorkingTree(call) || changes.length > 0) ? (await files()).filter(isWritten) : [];
  if (changes.length === 0) return written;

  const addsIgnored = changes.some(
    ({ name, args }) => name === "add" && args.unknown.some((flag) => /^(-f|--force)$/.test(flag)),
  );
  const pending = await Promise.all([
    files("--others", ...(addsIgnored ? [] : ["--exclude-standard"])),
    names("diff", "--cached", "--name-only", "--no-renames"),
    repository.query(["diff", ...NUMSTAT, ...pathspecs], { cwd: call.cwd }).then(parseNumstat),
  ]);
  return [...written, ...pending.flat()];
}

function readsWorkingTree({ name }: GitCall): boolean {
  return name === "diff" || name === "status";
}

function pathIn({ root }: Repository, file: string): string {
  return relative(root, file).replaceAll(sep, "/");
}

function pathsOf(changes: Change[]): string[] {
  return [...new Set(changes.flatMap(({ paths }) => paths))];
}

function namesIn(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

function parseRaw(output: string): Change[] {
  const changes: Change[] = [];
  for (const field of namesIn(output)) {
    const last = changes.at(-1);
    // A tag's message may come before the line of modes, ids and status.
    const ids = last?.paths.length === 0 ? undefined : /(?:^|\n):+([\da-f ]+) [A-Z]+\d*$/.exec(field)?.[1];
    if (ids === undefined) last?.paths.push(field);
    else changes.push({ paths: [], ids: ids.split(" ") });
  }
  return changes;
}

/** The counts come before a path, or in a field of their own before the two paths of a rename. */
function parseNumstat(output: string): string[] {
  return namesIn(output).flatMap((field) => field.replace(/^[\d-]+\t[\d-]+\t/, "") || []);
}
