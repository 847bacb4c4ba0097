import { resolve } from "node:path";
import { exists, UNKNOWN } from "../../base/disk.ts";
import { someOf } from "../../base/text.ts";
import { analyzeCommand } from "../shell/analyze.ts";
import { type Loss, lossesOf } from "../shell/git-losses.ts";
import { shown } from "../shell/inspection.ts";
import { type GitCall, list } from "../shell/part.ts";
import { GitFailure, type Repository } from "./git.ts";
import type { Place } from "./place.ts";

const MAX_ALIAS_DEPTH = 5;
const MOST_NAMED = 3;
const CANNOT_TELL = "Palyra cannot tell whether it would discard uncommitted or unpushed work.";
/** These leave the work that a later part of the command could discard as it is now. */
const KEEPS_WORK = list("fetch status diff log show rev-parse ls-files remote config");

export type OpenRepository = (folder: string) => Promise<Repository | undefined>;

/** Where one git call runs. */
interface Site {
  repository: Repository;
  cwd: string;
  open: OpenRepository;
}

interface FileStatus {
  /** Git's two letters, for the index and the working file. */
  code: string;
  path: string;
}

/** For each subcommand, as it is written, that would discard uncommitted or unpushed work: what that is, as a sentence. */
export async function discardCauses(
  calls: GitCall[],
  place: Place,
  open: OpenRepository,
): Promise<Map<string, string>> {
  const causes = new Map<string, string>();
  const earlier: string[] = [];
  const examine = async (call: GitCall, depth: number): Promise<string | undefined> => {
    const { name, args, cwd = place.root } = call;
    const losses = lossesOf(name, args.words);
    const inner = await innerCalls(call, losses === undefined, place, open);
    if (inner.length > 0 && depth >= MAX_ALIAS_DEPTH) return CANNOT_TELL;
    if (inner.length > 0) return firstOf(inner, (each) => examine(each, depth + 1));

    const before = [...earlier];
    if (!KEEPS_WORK.includes(name)) earlier.push(name);
    if (!losses?.length) return undefined;
    if (call.cwd === undefined || call.isRedirected) return CANNOT_TELL;
    const repository = await open(cwd);
    if (!repository) return undefined;
    const site = { repository, cwd, open };
    return firstOf(losses, async (loss) => {
      const isSure = before.length === 0 && !args.words.includes(UNKNOWN);
      const work = await (isSure ? workLost(loss, site) : workAtRisk(loss, site, before));
      return work && `It ${isSure ? "would" : "may"} discard ${work}.`;
    });
  };
  // The analysis may see one start of git twice in a row.
  const distinct = calls.filter((call, at) => JSON.stringify(call) !== JSON.stringify(calls[at - 1]));
  for (const call of distinct) {
    const cause = causes.get(call.name) ?? (await examine(call, 0).catch(() => CANNOT_TELL));
    if (cause) causes.set(call.name, cause);
  }
  return causes;
}

async function firstOf<Item>(
  items: Item[],
  find: (item: Item) => Promise<string | undefined>,
): Promise<string | undefined> {
  for (const item of items) {
    const found = await find(item);
    if (found) return found;
  }
  return undefined;
}

/** The git calls that an alias or `git submodule foreach` stands for. */
async function innerCalls(call: GitCall, mayBeAlias: boolean, place: Place, open: OpenRepository): Promise<GitCall[]> {
  const { name, args, cwd = place.root, settings = [] } = call;
  const callsIn = (script: string, folder: string): GitCall[] =>
    analyzeCommand(script, { cwd: folder, roots: place.readable, home: place.home }).gitCalls.map((inner) => ({
      ...inner,
      settings: [...settings, ...(inner.settings ?? [])],
      isRedirected: inner.isRedirected || call.isRedirected || call.cwd === undefined,
    }));
  if (name === "submodule" && args.operands[0] === "foreach") {
    const words = args.words.slice(args.words.indexOf(args.operands[1] ?? ""));
    const script = words.length === 1 ? words.join("") : quoted(words);
    return ((await (await open(cwd))?.submodules()) ?? []).flatMap(({ root }) => callsIn(script, root));
  }
  if (!mayBeAlias || call.isQuery) return [];
  const key = `alias.${name.toLowerCase()}`;
  const repository = await open(cwd);
  const given = settings.findLast((setting) => setting.toLowerCase().startsWith(`${key}=`));
  const alias = given?.slice(key.length + 1) ?? repository?.setting(key);
  if (alias === undefined) return [];
  if (!alias.startsWith("!")) return callsIn(`git ${alias} ${quoted(args.words)}`, cwd);
  return callsIn(`${alias.slice(1)} ${quoted(args.words)}`, repository?.root ?? cwd);
}

function quoted(words: string[]): string {
  return words.map((word) => (word.includes(UNKNOWN) ? '"$unknown"' : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** Names the work that the loss takes from the repository as it is now, if it takes any. */
async function workLost(loss: Loss, site: Site): Promise<string | undefined> {
  const { repository, cwd } = site;
  switch (loss.of) {
    case "changes":
      return changesLost(site, loss.paths, loss.source);
    case "checkout": {
      const [first = "", ...paths] = loss.operands;
      if (!(await commitOf(first, site))) return changesLost(site, loss.operands);
      return paths.length > 0 ? changesLost(site, paths, first) : undefined;
    }
    case "staged": {
      const staged = (await statusOf(site, loss.paths, false)).filter(({ code }) => /^[^ ][^ ]$/.test(code));
      return describeFiles("the staged version of", staged);
    }
    case "untracked": {
      const printed = await repository.query(["-c", "core.quotePath=false", "clean", "-n", ...loss.args], { cwd });
      const removed = Array.from(printed.matchAll(/^Would remove (.+)$/gm), ([, path = ""]) => ({ path }));
      return describeFiles("the untracked", removed);
    }
    case "commits":
      return commitsLost(site, loss.refs, loss.keeping);
    case "stash":
      return (await commitOf("refs/stash", site)) && "stashed changes";
    case "reflog": {
      const only = await repository.query(list("rev-list -1 --reflog --not --branches --tags --remotes"));
      return only && "commits or stashes that only the reflog leads to";
    }
    case "worktree": {
      const folder = resolve(cwd, loss.path);
      // Git also takes the end of a worktree's path.
      if (!exists(folder)) throw new Error(`There is no worktree at ${folder}.`);
      const worktree = await site.open(folder);
      return worktree && uncommittedIn({ ...site, repository: worktree, cwd: folder });
    }
    case "submodules":
      return firstOf(await repository.submodules(), (each) =>
        workLost({ of: "anything" }, { ...site, repository: each, cwd: each.root }),
      );
    default:
      return (await uncommittedIn(site)) || (await unpushedIn(site)) || workLost({ of: "stash" }, site);
  }
}

/** The same where an argument is unknown, or the subcommands `before` change the repository: any work of its kind. */
async function workAtRisk(loss: Loss, site: Site, before: string[]): Promise<string | undefined> {
  const isKnown = !JSON.stringify(loss).includes(JSON.stringify(UNKNOWN).slice(1, -1));
  const stashed = async (): Promise<string | undefined> =>
    before.includes("stash") ? workLost({ of: "stash" }, site) : undefined;
  if (loss.of === "checkout" && isKnown) {
    // Changing the branch discards nothing, and the command may itself make that branch.
    const [first = "", ...paths] = loss.operands;
    if (paths.length === 0 && !(await isPath(first, site))) return workLost(loss, site);
  }
  switch (loss.of) {
    case "changes":
    case "checkout":
      return (await uncommittedIn(site)) || stashed();
    case "staged":
      return workLost({ of: "staged", paths: [] }, site);
    case "untracked":
      return (await workLost(isKnown ? loss : { of: "untracked", args: ["-dx"] }, site)) || uncommittedIn(site);
    case "commits":
      if (await isPath(loss.keeping, site)) return undefined;
      return (await unpushedIn(site)) || (before.includes("commit") ? uncommittedIn(site) : undefined);
    case "stash":
      return (await workLost(loss, site)) || (before.includes("stash") ? uncommittedIn(site) : undefined);
    default:
      return (await workLost(loss, site)) || workLost({ of: "anything" }, site);
  }
}

async function changesLost(site: Site, paths: string[], source?: string): Promise<string | undefined> {
  const commit = source && (await commitOf(source, site));
  const files = await statusOf(site, paths, Boolean(commit));
  const hasUntracked = commit && files.some(({ code }) => code === "??");
  const listed = hasUntracked ? await site.repository.query(["ls-tree", "-rz", "--name-only", commit]) : "";
  const overwritten = new Set(listed.split("\0"));
  // A file that was only deleted holds no work.
  const lost = files.filter(({ code, path }) => (code === "??" ? overwritten.has(path) : code !== " D"));
  return describeFiles("uncommitted changes to", lost);
}

async function uncommittedIn(site: Site): Promise<string | undefined> {
  return describeFiles("uncommitted changes to", await statusOf(site, [], true));
}

async function unpushedIn({ repository }: Site): Promise<string | undefined> {
  const found = await repository.query(list("rev-list -1 --ignore-missing HEAD --branches --not --remotes"));
  return found && "commits that were not pushed";
}

async function commitsLost(site: Site, names: string[], keeping?: string): Promise<string | undefined> {
  const { repository } = site;
  const kept = keeping === undefined ? [] : [await commitOf(keeping, site)];
  if (await isPath(keeping, site)) return undefined;
  const tips = (await Promise.all(names.map((name) => commitOf(name, site)))).filter(Boolean);
  if (tips.length === 0) return undefined;

  const moved = await Promise.all(names.map((name) => verify(site, "--symbolic-full-name", name)));
  const refs = await repository.query(
    list("for-each-ref --format=%(objectname):%(refname) refs/heads refs/tags refs/remotes"),
  );
  const others = refs.split("\n").flatMap((line) => {
    const [id = "", name = ""] = line.split(":");
    return moved.includes(name) ? [] : id;
  });
  const input = [...tips, ...[...kept, ...others].filter(Boolean).map((id) => `^${id}`), ""].join("\n");
  const lost = Number(await repository.query(["rev-list", "--count", "--stdin"], { input }));
  if (lost === 0) return undefined;
  return `${lost === 1 ? "a commit" : `${lost} commits`} that no remote or other branch has`;
}

/** For an operand that may be a revision or a path: `git reset FILE` moves no branch. */
async function isPath(operand: string | undefined, site: Site): Promise<boolean> {
  if (operand === undefined || !(/[*?[:]/.test(operand) || exists(resolve(site.cwd, operand)))) return false;
  return !(await commitOf(operand, site));
}

/** Empty if there is none. */
function commitOf(revision: string, site: Site): Promise<string> {
  return verify(site, "--quiet", `${revision === "-" ? "@{-1}" : revision}^{commit}`);
}

async function verify({ repository }: Site, flag: string, name: string): Promise<string> {
  try {
    return (await repository.query(["rev-parse", "--verify", flag, "--end-of-options", name])).trim();
  } catch (error) {
    if (error instanceof GitFailure) return "";
    throw error;
  }
}

async function statusOf({ repository, cwd }: Site, paths: string[], untracked: boolean): Promise<FileStatus[]> {
  const flags = ["--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", untracked ? "-uall" : "-uno"];
  const printed = await repository.query(["status", ...flags, "--", ...paths], { cwd });
  return Array.from(printed.matchAll(/(..) ([^\0]+)\0/g), ([, code = "", path = ""]) => ({ code, path }));
}

function describeFiles(what: string, files: { path: string }[]): string | undefined {
  const names = files.map(({ path }) => shown(path));
  return names.length > 0 ? `${what} ${someOf(names, MOST_NAMED)}` : undefined;
}
