import { join, resolve, sep } from "node:path";
import { UNKNOWN } from "../../../base/disk.ts";
import { contains, nameIn } from "../../../base/paths.ts";
import { repositoryOf } from "../../../base/project.ts";
import {
  branchOfUpstream,
  type GitChange,
  gitKindOf,
  gitNames,
  indexPath,
  ofKind,
  parseHead,
  parseStash,
  PREFIXES,
} from "../../../schema/workspace/git-change.ts";
import type { Gap } from "../../../schema/workspace/result.ts";
import { type Arguments, hasFlag, parseArguments, valuesOf } from "../../shell/flags.ts";
import { list } from "../../shell/part.ts";
import { runGit } from "../git.ts";
import { gitValuesAfter } from "../history/records.ts";
import type { WorkContext } from "../workspace.ts";
import type { Comparison, OpenCheckpoint, Start } from "./command-patch.ts";
import type { GitInvocation } from "./effects.ts";
import type { GitActivity, ReflogEntry } from "./git-activity.ts";
import { gitDifferences, readGitState, valueIn } from "./git-state.ts";
import { entryAt, type Snapshot } from "./snapshot.ts";

type Owner = "command" | "unsure" | "others";

interface Call extends Omit<GitInvocation, "words"> {
  args: Arguments;
}

interface Evidence {
  repository: string;
  /** The command's calls of git in this repository. */
  calls: Call[];
  activity: GitActivity;
  hasSucceeded: boolean;
  /** Whose a change is that no call explains. */
  unexplained: Owner;
  /** The names of the index entries that differ from HEAD after the command. */
  staged: Set<string>;
}

/** These may leave any file staged. */
const STAGE_ANY = list("am apply cherry-pick merge pull read-tree rebase reset revert stash update-index");
const STAGE_NAMED = list("add checkout mv restore rm stage");
const WRITE_INDEX = [...STAGE_ANY, ...STAGE_NAMED, "commit", "switch"];
/** Undo takes back all that these do, apart from moving remote-tracking refs. */
const COVERED = [...WRITE_INDEX, ...list("branch clean fetch symbolic-ref tag update-ref")];
/** Any other subcommand may be an alias, or may run a script. */
const KNOWN = [...COVERED, ...list("config gc init pack-refs push remote worktree")];
/** These write any number of entries to HEAD's reflog, which start with their name. */
const SEQUENCES = list("am cherry-pick merge pull rebase revert");
const WRITE_ONE_ENTRY = list("checkout commit reset switch");
const FLAGS_WITH_VALUES = new Map(
  Object.entries({
    branch: "-u= --set-upstream-to=",
    checkout: "-bB= --orphan=",
    commit: "-mFCct= --message=",
    stash: "-m= --message=",
    switch: "-cC= --create= --force-create= --orphan=",
    tag: "-mFu= --message= --file= --local-user=",
    "update-ref": "-m=",
    worktree: "-bB=",
  }),
);
const PLAIN_FLAGS = "-aAcCdDefMmnqsuv --all --copy --delete --move --update";

/** What a command did to the repository's refs and index, and what it did there that undo cannot take back. */
export async function attributeGit(
  context: WorkContext,
  open: OpenCheckpoint,
  start: Start,
  { before, until, hasSucceeded }: Comparison,
  activity: GitActivity,
): Promise<{ changes: GitChange[]; gaps: Gap[] }> {
  const { store } = context.workspace.services;
  const { effects, gitState, roots } = start;
  const repository = repositoryOf(open.root);
  const state = repository && gitState && (await readGitState(context, repository));
  const differences = state && gitDifferences(store, gitState, state);
  const isMain = open.root === (roots[0] ?? open.root);
  if (!differences) return { changes: [], gaps: isMain ? effects.git.map(uncoveredCall) : [] };

  const invocations = effects.gitCalls ?? [];
  const isIn = (folders: string[], { cwd }: GitInvocation): boolean =>
    cwd !== undefined && folders.some((folder) => repositoryOf(folder) === repositoryOf(cwd));
  const isCovered = (name: string): boolean =>
    COVERED.includes(name) && invocations.every((call) => call.name !== name || isIn(roots, call));
  const gaps = isMain ? effects.git.filter((name) => !isCovered(name)).map(uncoveredCall) : [];
  if (differences.length === 0) return { changes: [], gaps };

  const ofOtherRuns = gitValuesAfter(store, start.lastPatch, open.run_id);
  const found = differences.filter(({ name, after }) => ofOtherRuns.get(name) !== after);
  const calls = invocations.filter((call) => call.cwd === undefined || isIn([repository], call)).map(parseCall);
  const mayHideGit =
    effects.runsOtherPrograms ||
    effects.git.some((name) => !KNOWN.includes(name) || !invocations.some((call) => call.name === name));
  const head = valueIn(state, "HEAD");
  const evidence: Evidence = {
    repository,
    calls,
    activity,
    hasSucceeded,
    unexplained: mayHideGit ? "unsure" : "others",
    staged: await stagedAmong(context, repository, found, parseHead(head).commit),
  };
  const owners = start.isAlone ? new Map(found.map(({ name }) => [name, "command"])) : ownersOf(found, evidence);
  const isLate = Math.max(state.refs.changedAt, state.index.changedAt) > until && !start.isAlone;

  const changes: GitChange[] = [];
  for (const change of found.filter(({ name }) => owners.get(name) !== "others")) {
    const why = "it holds files that undo cannot put back";
    if (await stashesUncovered(context, repository, open.root, before, change)) {
      gaps.push(...gitNames([change]).map((what) => ({ what, why })));
    } else changes.push({ ...change, attributed: owners.get(change.name) === "command" && !isLate });
  }
  if (ofKind(changes, "index").length > 0 && ofKind(changes, "head").length === 0) {
    changes.push({ name: "HEAD", before: head, after: head, attributed: true });
  }
  const mayHaveMovedHead =
    activity.saved?.names.has("HEAD") ??
    (mayHideGit || activity.entries.some((entry) => calls.some((call) => wrote(call, entry, evidence))));
  if (owners.get("HEAD") === "others" && mayHaveMovedHead) {
    const [moved] = ofKind(found, "head");
    const names = gitNames(found.filter(({ name }) => name === "HEAD" || name === parseHead(moved?.after).ref));
    gaps.push(...names.map((what) => ({ what, why: "somebody else may have moved it while the command ran" })));
  }
  if (activity.byCommand) gaps.push(...filesOutside(repository, roots, changes));
  return { changes, gaps };
}

function uncoveredCall(name: string): Gap {
  const why = name === "push" ? "what was sent to a remote stays there" : "undo has no record of what it did in git";
  return { what: `git ${name}`, why };
}

function parseCall({ name, cwd, words }: GitInvocation): Call {
  return { name, cwd, args: parseArguments(words, `${PLAIN_FLAGS} ${FLAGS_WITH_VALUES.get(name) ?? ""}`) };
}

/** The sandbox says what the command changed. Somebody else may have changed the same checkout too, though. */
function ownersInSandbox(
  changes: GitChange[],
  entries: ReflogEntry[],
  saved: NonNullable<GitActivity["saved"]>,
): Map<string, Owner> {
  const [head] = ofKind(changes, "head");
  const [before, after] = [parseHead(head?.before), parseHead(head?.after)];
  // A merge that stops at a conflict moves no ref.
  const hasMoved = before.ref !== after.ref || before.commit !== after.commit;
  const isSaved = hasMoved ? saved.names.has("HEAD") || saved.names.has(after.ref) : saved.names.size > 0;
  const headOwner = isSaved && saved.entries.length === entries.length ? "command" : "others";
  const ownerOf = (change: GitChange): Owner => {
    const kind = gitKindOf(change);
    if (kind === "head") return headOwner;
    if (!saved.names.has(kind === "stash" ? change.name.replaceAll("+", "") : change.name)) return "others";
    if (!head || headOwner === "command") return "command";
    if (kind === "index") return "others";
    return [before.ref, after.ref].includes(change.name) ? "unsure" : "command";
  };
  return new Map(changes.map((change) => [change.name, ownerOf(change)]));
}

function ownersOf(changes: GitChange[], evidence: Evidence): Map<string, Owner> {
  const { calls, activity, unexplained } = evidence;
  if (activity.saved) return ownersInSandbox(changes, activity.entries, activity.saved);
  const [head] = ofKind(changes, "head");
  const headOwner = ownerOfHead(head, evidence);
  const visited = new Set([
    ...[head?.before, head?.after].map((value) => parseHead(value).ref),
    ...activity.entries.flatMap((entry) => (entry.verb === "checkout" ? PREFIXES.branch + targetOf(entry) : [])),
  ]);
  const reached = new Set(activity.entries.map(({ commit }) => commit));

  const ownerOfRef = (change: GitChange): Owner => {
    const { name, after } = change;
    if (visited.has(name) && after && (reached.has(after) || activity.entries.length === 0)) return headOwner;
    const written = calls.flatMap(refsWrittenBy);
    if (written.includes(name)) return visited.has(name) && headOwner !== "command" ? "unsure" : "command";
    return written.some((ref) => ref.includes(UNKNOWN)) ? "unsure" : unexplained;
  };
  const ownerOf = (change: GitChange): Owner => {
    switch (gitKindOf(change)) {
      case "head":
        return headOwner;
      case "index":
        if (head && headOwner !== "command") return headOwner;
        return calls.some((call) => stages(call, change, evidence)) ? "command" : unexplained;
      case "stash":
        return ownerOfStash(change, changes, evidence);
      case "upstream": {
        const branch = changes.find(({ name }) => name === branchOfUpstream(change));
        if (branch && !(branch.before && branch.after)) return ownerOfRef(branch);
        const setsUpstream = ({ name, args }: Call): boolean =>
          name === "branch" && args.words.some((word) => /^(-u$|--(un)?set-upstream)/.test(word));
        return calls.some(setsUpstream) ? "command" : "others";
      }
      default:
        return ownerOfRef(change);
    }
  };
  return new Map(changes.map((change) => [change.name, ownerOf(change)]));
}

/** HEAD's move is the command's only if each new entry of its reflog is. */
function ownerOfHead(head: GitChange | undefined, evidence: Evidence): Owner {
  const { calls, activity, unexplained } = evidence;
  const unused = new Set(calls);
  const strangers: ReflogEntry[] = [];
  for (const entry of activity.entries.toReversed()) {
    const call = [...unused].find((each) => wrote(each, entry, evidence));
    if (!call) strangers.push(entry);
    else if (WRITE_ONE_ENTRY.includes(call.name)) unused.delete(call);
  }
  if (strangers.length > 0) {
    // The files of somebody else's checkout or reset stay, so HEAD must too.
    if (activity.byOthers) return "others";
    const mayBeOwn = ({ verb }: ReflogEntry): boolean => [...unused].some(({ name }) => name === verb);
    return strangers.every(mayBeOwn) ? "unsure" : unexplained;
  }
  if (activity.entries.length > 0 || !head) return "command";

  // There is no entry for a branch that has no commit, for a merge that stops at a conflict, or with reflogs turned off.
  const [before, after] = [parseHead(head.before), parseHead(head.after)];
  const isNamed = before.ref !== after.ref && calls.flatMap(refsWrittenBy).includes(after.ref);
  const isOperation = before.commit === after.commit && before.operation !== after.operation;
  if (isNamed || (isOperation && calls.some(({ name }) => SEQUENCES.includes(name)))) return "command";
  return calls.some(({ name }) => WRITE_INDEX.includes(name) || name.endsWith("-ref")) ? "unsure" : unexplained;
}

/** Whether `call` explains this entry of HEAD's reflog. */
function wrote({ name, args }: Call, entry: ReflogEntry, { hasSucceeded }: Evidence): boolean {
  const { verb, message } = entry;
  const { words } = args;
  const target = targetOf(entry);
  const namesTarget = words.some((word) => word === target || word.endsWith(`/${target}`) || word.includes(UNKNOWN));
  if (SEQUENCES.includes(name)) {
    if (words.includes("--continue") && verb === "commit") return true;
    return verb === name || (verb === "reset" && words.some((word) => word === "--abort" || word === "--skip"));
  }
  switch (name) {
    case "commit": {
      const [given] = valuesOf(args, "-m --message");
      if (verb !== "commit") return false;
      if (given === undefined || given.includes(UNKNOWN)) return hasSucceeded;
      // A hook may have added to the subject, and a reflog keeps no repeated spaces.
      const [subject = ""] = given.trim().split("\n");
      return ` ${message} `.includes(` ${list(subject).join(" ")} `);
    }
    case "checkout":
    case "switch":
      return verb === "checkout" && (namesTarget || words.some((word) => /^(-|--detach|@\{-\d+\})$/.test(word)));
    case "reset":
      return verb === "reset" && (namesTarget || target === "HEAD");
    case "stash":
      return (verb === "reset" && target === "HEAD") || (verb === "checkout" && namesTarget);
    case "branch":
      return verb === "Branch";
    default:
      return false;
  }
}

/** Of "checkout: moving from a to b" and "reset: moving to b". */
function targetOf({ message }: ReflogEntry): string {
  return message.slice(message.lastIndexOf(" ") + 1);
}

/** The refs that a call names in order to create, move or delete them. */
function refsWrittenBy({ name, args }: Call): string[] {
  const { operands } = args;
  const branches = (names: string[]): string[] => names.map((each) => PREFIXES.branch + each);
  switch (name) {
    case "branch":
      if (hasFlag(args, "-c -C --copy")) return branches(operands.slice(-1));
      return branches(hasFlag(args, "-d -D --delete -m -M --move") ? operands : operands.slice(0, 1));
    case "tag":
      return (hasFlag(args, "-d --delete") ? operands : operands.slice(0, 1)).map((each) => PREFIXES.tag + each);
    case "checkout":
    case "switch":
    case "worktree":
      return branches(valuesOf(args, "-b -B -c -C --create --force-create --orphan"));
    case "fetch":
      return branches(operands.slice(1).flatMap((refspec) => /:(?:refs\/heads\/)?(.+)/.exec(refspec)?.[1] ?? []));
    case "update-ref":
      return args.words.includes("--stdin") ? [UNKNOWN] : operands.slice(0, 1);
    case "symbolic-ref":
      return operands.slice(1);
    default:
      return [];
  }
}

function ownerOfStash({ after }: GitChange, changes: GitChange[], { calls, unexplained }: Evidence): Owner {
  const actions = calls
    .filter(({ name }) => name === "stash")
    .map(({ args }) => (args.separator === 0 ? undefined : args.operands[0]) ?? "push");
  if (!after && actions.includes("clear")) return "command";
  const explained = actions.filter((action) => list(after ? "push save store" : "pop drop branch").includes(action));
  const alike = ofKind(changes, "stash").filter((other) => !other.after === !after);
  if (alike.length <= explained.length) return "command";
  return explained.length > 0 || calls.some(({ name }) => SEQUENCES.includes(name)) ? "unsure" : unexplained;
}

/** Whether `call` explains a change to the index. */
function stages({ name, cwd, args }: Call, change: GitChange, { repository, staged }: Evidence): boolean {
  if (!staged.has(change.name) && name !== "add") return WRITE_INDEX.includes(name);
  if (STAGE_ANY.includes(name)) return true;
  if (!STAGE_NAMED.includes(name)) return false;
  if (args.operands.length === 0 || cwd === undefined) return name !== "checkout";
  const path = join(repository, indexPath(change));
  const isPattern = (operand: string): boolean => /^:|[*?[]/.test(operand) || operand.includes(UNKNOWN);
  return args.operands.some((operand) => isPattern(operand) || contains(resolve(cwd, operand), path));
}

async function stagedAmong(
  context: WorkContext,
  repository: string,
  changes: GitChange[],
  commit: string,
): Promise<Set<string>> {
  const entries = ofKind(changes, "index");
  if (entries.length === 0 || !commit) return new Set(entries.map(({ name }) => name));
  const args = ["diff-index", "--cached", "--name-only", "--ignore-submodules=dirty", "-z", commit, "--"];
  const listed = await runGit(context, repository, args, { encoding: "latin1" });
  return new Set(listed.split("\0").map((path) => PREFIXES.index + path));
}

/** Whether this is a new stash entry with a file of which the snapshot has no copy. */
async function stashesUncovered(
  context: WorkContext,
  repository: string,
  root: string,
  snapshot: Snapshot,
  change: GitChange,
): Promise<boolean> {
  if (gitKindOf(change) !== "stash" || !change.after) return false;
  const { commit } = parseStash(change.name, change.after);
  const git = (...args: string[]): Promise<string> => runGit(context, repository, args);
  const changed = await git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", `${commit}^`, commit);
  // Only an entry with untracked files has a third parent.
  const untracked = await git("ls-tree", "-r", "-z", "--name-only", `${commit}^3`).catch(() => "");
  const isKept = (path: string): boolean =>
    contains(root, path) && "mode" in (entryAt(snapshot, nameIn(root, path).replaceAll(sep, "/")) ?? {});
  return (changed + untracked).split("\0").some((name) => name !== "" && !isKept(join(repository, name)));
}

/** A checkout also writes in the part of the repository that is not in the workspace. */
function filesOutside(repository: string, roots: string[], changes: GitChange[]): Gap[] {
  return ofKind(changes, "index")
    .map((change) => join(repository, indexPath(change)))
    .filter((path) => !roots.some((root) => contains(root, path)))
    .map((what) => ({ what, why: "outside the workspace" }));
}
