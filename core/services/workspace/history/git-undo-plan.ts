import { join } from "node:path";
import { repositoryOf } from "../../../base/project.ts";
import { someOf } from "../../../base/text.ts";
import {
  branchOfUpstream,
  type GitChange,
  gitKindOf,
  gitNames,
  indexPath,
  ofKind,
  parseHead,
  parseStash,
  refName,
  sameValue,
} from "../../../schema/workspace/git-change.ts";
import type { Gap } from "../../../schema/workspace/result.ts";
import { type GitState, readGitState, valueIn } from "../checkpoints/git-state.ts";
import { runGit } from "../git.ts";
import type { WorkContext } from "../workspace.ts";

/** What an undo does in git. */
export interface GitPlan {
  changes: GitChange[];
  /** What it leaves, since taking it back would lose or break something. */
  conflicts: Gap[];
  /** What it leaves, since somebody else may have made the change. */
  unsure: string[];
  /** The files that a checkout wrote, if that checkout is among the conflicts or the unsure changes. */
  checkedOut: Record<"conflicts" | "unsure", string[]>;
  notes: string[];
}

/** The reason for leaving each change, by its name. */
type Reasons = Map<string, string>;

const MOVED = "it has changed since, and undoing it would lose that";
const UNSURE = "unsure";
/** Each costs two starts of git. */
const MOST_CHECKED_FOR_PUSH = 5;

export function emptyGitPlan(): GitPlan {
  return { changes: [], conflicts: [], unsure: [], checkedOut: { conflicts: [], unsure: [] }, notes: [] };
}

/** What takes back `steps`: the changes of each patch, the latest first. With `all`, that includes unsure ones. */
export async function planGitUndo(
  context: WorkContext,
  root: string,
  steps: GitChange[][],
  all: boolean,
): Promise<GitPlan> {
  const repository = repositoryOf(root);
  const state = repository && (await readGitState(context, repository));
  if (!state) {
    const why = "git cannot read the repository";
    return { ...emptyGitPlan(), conflicts: gitNames(steps.flat()).map((what) => ({ what, why })) };
  }

  const { reversals, reasons } = walkBack(state, steps.flat(), all);
  await holdPruned(context, repository, reversals, reasons);
  const withHead = tiedToHead(reversals, steps.flat());
  const elsewhere = await checkedOutElsewhere(context, repository, state);
  for (const change of ofKind(reversals, "branch")) {
    const isHere = change.name === parseHead(valueIn(state, "HEAD")).ref && !withHead.includes(change);
    if (isHere || elsewhere.has(change.name))
      reasons.set(change.name, `it is checked out in ${elsewhere.get(change.name) ?? repository}`);
  }
  const headReason = reasonToLeaveHead(state, withHead, steps.flat(), reasons, elsewhere);
  if (headReason) for (const { name } of withHead) reasons.set(name, headReason);
  for (const change of ofKind(reversals, "upstream")) {
    const reason = reasons.get(branchOfUpstream(change));
    if (reason) reasons.set(change.name, reason);
  }

  const plan = emptyGitPlan();
  // Where a ref stays with its index entries, naming the ref is enough.
  const isImplied = (change: GitChange): boolean =>
    Boolean(headReason) && gitKindOf(change) === "index" && gitNames(ofKind(withHead, "head", "branch")).length > 0;
  for (const change of reversals) {
    const why = reasons.get(change.name);
    const names = why && !isImplied(change) ? gitNames([change]) : [];
    if (!why) plan.changes.push(change);
    else if (why === UNSURE) plan.unsure.push(...names);
    else plan.conflicts.push(...names.map((what) => ({ what, why })));
  }
  if (gitNames(plan.changes).length === 0) plan.changes = [];
  if (headReason) plan.checkedOut[headReason === UNSURE ? "unsure" : "conflicts"] = checkedOut(repository, steps);
  plan.notes = await pushedNotes(context, repository, plan.changes, state);
  return plan;
}

/** A stash entry is deleted only when all that it holds is back in the files and the index. */
export function keepStashEntries(plan: GitPlan, files: Record<"conflicts" | "unsure", unknown[]>): GitPlan {
  const deleted = ofKind(plan.changes, "stash").filter(({ after }) => !after);
  const changes = plan.changes.filter((change) => !deleted.includes(change));
  const names = gitNames(deleted);
  if (files.conflicts.length + plan.conflicts.length > 0) {
    const why = "it may hold the only copy of something that was not put back";
    return { ...plan, changes, conflicts: [...plan.conflicts, ...names.map((what) => ({ what, why }))] };
  }
  return files.unsure.length > 0 ? { ...plan, changes, unsure: [...plan.unsure, ...names] } : plan;
}

/** For each name, the change from its value now to the one before the earliest step. */
function walkBack(state: GitState, steps: GitChange[], all: boolean): { reversals: GitChange[]; reasons: Reasons } {
  const byName = new Map<string, GitChange[]>();
  for (const step of steps) byName.set(step.name, [...(byName.get(step.name) ?? []), step]);
  const reversals: GitChange[] = [];
  const reasons: Reasons = new Map();
  for (const [name, own] of byName) {
    const [current, wanted] = [valueIn(state, name), own.at(-1)?.before ?? null];
    if (name !== "HEAD" && sameValue(name, current, wanted)) continue;
    reversals.push({ name, before: current, after: wanted, attributed: true });
    const isUnbroken = own.every(({ after }, at) => sameValue(name, after, at === 0 ? current : own[at - 1]?.before));
    if (!isUnbroken && !sameValue(name, current, wanted)) reasons.set(name, MOVED);
    else if (!all && own.some(({ attributed }) => !attributed)) reasons.set(name, UNSURE);
  }
  return { reversals, reasons };
}

/** HEAD, the branches that it was on and the index describe one checkout, so they go back together or not at all. */
function tiedToHead(reversals: GitChange[], steps: GitChange[]): GitChange[] {
  const values = ofKind(steps, "head").flatMap(({ before, after }) => [before, after]);
  const branches = new Set(values.map((value) => parseHead(value).ref));
  return reversals.filter((change) => branches.has(change.name) || ["head", "index"].includes(gitKindOf(change)));
}

function reasonToLeaveHead(
  state: GitState,
  tied: GitChange[],
  steps: GitChange[],
  reasons: Reasons,
  elsewhere: Map<string, string>,
): string | undefined {
  const [head] = ofKind(tied, "head");
  if (!head) return undefined;
  const [current, wanted] = [parseHead(head.before), parseHead(head.after)];
  if (current.operation) return `a ${current.operation} is in progress; "git ${current.operation} --abort" ends it`;
  if (wanted.operation) return `undo cannot bring back the ${wanted.operation} that was in progress`;

  const branches = ofKind(tied, "branch");
  // Whoever left the branch may have left work in its commits that is in no file now.
  const hasLeft = branches.length > 0 && ofKind(steps, "head")[0]?.after !== head.before;
  if (hasLeft || reasons.get("HEAD") === MOVED) return "somebody has committed or moved HEAD since";
  if (elsewhere.has(wanted.ref)) return `${refName(wanted.ref)} is checked out in ${elsewhere.get(wanted.ref)}`;
  const restored = branches.find(({ name }) => name === wanted.ref);
  const tip = restored ? restored.after : valueIn(state, wanted.ref);
  if (wanted.ref && (tip ?? "") !== wanted.commit) return `${refName(wanted.ref)} has moved since`;
  const found = [head, ...branches].flatMap(({ name }) => reasons.get(name) ?? []);
  return found.find((reason) => reason !== UNSURE) ?? found[0];
}

function checkedOut(repository: string, steps: GitChange[][]): string[] {
  return steps
    .filter((changes) => gitNames(ofKind(changes, "head")).length > 0)
    .flatMap((changes) => ofKind(changes, "index"))
    .map((change) => join(repository, indexPath(change)));
}

/** The folder of each branch that another worktree has checked out. */
async function checkedOutElsewhere(
  context: WorkContext,
  repository: string,
  state: GitState,
): Promise<Map<string, string>> {
  const listed = await runGit(context, repository, ["worktree", "list", "--porcelain"]);
  const found = listed.matchAll(/^worktree (.*)\nHEAD \w+\nbranch (.*)/gm);
  const folders = new Map([...found].map(([, folder = "", ref = ""]) => [ref, folder]));
  folders.delete(parseHead(valueIn(state, "HEAD")).ref);
  return folders;
}

async function holdPruned(
  context: WorkContext,
  repository: string,
  changes: GitChange[],
  reasons: Reasons,
): Promise<void> {
  const input = changes
    .flatMap(objectsNeededBy)
    .map((id) => `${id}\n`)
    .join("");
  const listed = await runGit(context, repository, ["cat-file", "--batch-check"], { input });
  const missing = new Set(listed.match(/^\w+(?= missing$)/gm));
  for (const change of changes.filter((each) => objectsNeededBy(each).some((id) => missing.has(id)))) {
    reasons.set(change.name, "git no longer has what it pointed to");
  }
}

function objectsNeededBy(change: GitChange): string[] {
  const { name, after } = change;
  if (!after) return [];
  switch (gitKindOf(change)) {
    case "head":
      return [parseHead(after).commit].filter(Boolean);
    case "stash":
      return [parseStash(name, after).commit];
    case "index":
      // Only files and links: a submodule's commit is in another repository.
      return after.match(/(?<=^1[02]\d{4} )\w+(?! \d intent-to-add)\b/gm) ?? [];
    case "upstream":
      return [];
    default:
      return [after];
  }
}

/** Says which of the commits that leave a branch are on a remote too. */
async function pushedNotes(
  context: WorkContext,
  repository: string,
  changes: GitChange[],
  state: GitState,
): Promise<string[]> {
  const git = async (...args: string[]): Promise<string[]> =>
    (await runGit(context, repository, args)).split("\n").filter(Boolean);
  const [head] = ofKind(changes, "head");
  const base = parseHead(head?.after ?? valueIn(state, "HEAD")).commit;
  const moves = ofKind(changes, "branch").map(({ before, after }) => ({ from: before, to: after ?? base }));
  if (head && !parseHead(head.before).ref && !parseHead(head.after).ref) {
    moves.push({ from: parseHead(head.before).commit, to: base });
  }
  const notes: string[] = [];
  for (const { from, to } of moves.slice(0, MOST_CHECKED_FOR_PUSH)) {
    const oldest = from && (await git("rev-list", "--first-parent", from, ...(to ? [`^${to}`] : []), "--")).at(-1);
    if (!oldest) continue;
    const format = "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2)%(end)";
    const remotes = await git("for-each-ref", format, `--contains=${oldest}`, "refs/remotes/");
    if (remotes.length > 0)
      notes.push(`Commit ${oldest.slice(0, 7)} was already pushed, and stays on ${someOf(remotes)}.`);
  }
  return notes;
}
