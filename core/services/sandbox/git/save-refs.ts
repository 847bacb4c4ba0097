import { dirname, join } from "node:path";
import { toFailure } from "../../../base/errors.ts";
import { someOf } from "../../../base/text.ts";
import { PREFIXES } from "../../../schema/workspace/git-change.ts";
import { type FileVersion, parseChanges, RAW_CHANGES, USERS_REFS } from "./history.ts";
import {
  idIn,
  isValid,
  keepCommit,
  messageIn,
  OBJECT_ID,
  type RefChange,
  refChanges,
  saveRef,
  saveStash,
  STASH,
  targetOf,
  tipsOf,
} from "./refs.ts";
import type { Saving } from "./saving.ts";

export async function saveRefs(saving: Saving): Promise<void> {
  const changes = refChanges(saving.base, saving.after, saving.gitDirs);
  const fetched = changes
    .filter((change) => change.name.startsWith("refs/remotes/") && isValid(change))
    .flatMap(tipsOf);
  // One check covers the usual case, in which all is well.
  const areAllSound = changes.every(isValid) && !(await objectionToTips(saving, changes.flatMap(tipsOf), fetched));
  for (const change of changes.toSorted((a, b) => Number(isHead(a)) - Number(isHead(b)))) {
    const objection = areAllSound ? undefined : await objectionTo(saving, change, fetched);
    try {
      if (objection) throw new Error(objection);
      await saveOneRef(saving, change);
    } catch (error) {
      if (change.from !== change.to) await noteUnsaved(saving, change, toFailure(error).message);
    }
  }
  const hasCommitted = changes.some(({ log }) =>
    log.some((entry) => /\t(commit|merge|rebase|cherry-pick|revert)/.test(entry)),
  );
  const { unstaged } = saving.manifest;
  if (hasCommitted && unstaged.length > 0) {
    saving.notes.push(`The staged change to ${someOf(unstaged)} was not committed, because the sandbox hides it.`);
  }
  if (hasCommitted && saving.manifest.signsCommits) {
    saving.notes.push(
      "The new commits are not signed, because the sandbox hides the signing keys. Tell the user, who can sign them with `git rebase --force-rebase --gpg-sign BASE`.",
    );
  }
}

async function saveOneRef(saving: Saving, change: RefChange): Promise<void> {
  const { name, from, to, log } = change;
  if (name === STASH) {
    const commits = await saveStash(saving.commonDir, saving.git, saving.base, saving.after, change);
    return saving.recordShared(commits.map((commit) => PREFIXES.stash + commit));
  }
  // HEAD's reflog would end at a commit that the worktree is not on.
  if (from === to && saving.unsavedRefs.has(targetOf(to) ?? "")) return;
  await saveRef(saving.commonDir, saving.git, change);
  if (!isHead(change)) return saving.recordShared(from === to ? [] : [name]);
  const saved = saving.saved.get(join(saving.commonDir, dirname(name)));
  saved?.names.add("HEAD");
  saved?.moves.push(...log.map((entry) => ({ commit: idIn(entry), message: messageIn(entry) })));
}

async function objectionTo(saving: Saving, change: RefChange, fetched: string[]): Promise<string | undefined> {
  if (!isValid(change)) return "a sandboxed command cannot make such a ref";
  const objection = await objectionToTips(saving, tipsOf(change), fetched);
  if (!objection || change.name === STASH) return objection;
  // The fault may be in a commit that the ref has since moved on from.
  change.log = [];
  return objectionToTips(saving, tipsOf(change), fetched);
}

/** Why refs may not point to `tips`, if they may not. */
async function objectionToTips(saving: Saving, tips: string[], fetched: string[]): Promise<string | undefined> {
  if (tips.length === 0) return undefined;
  const listNew = ["rev-list", "--stdin", "--not", ...USERS_REFS];
  const isComplete = await saving.git.succeeds([...listNew, "--objects", "--quiet", "--missing=allow-promisor"], tips);
  if (!isComplete) return "some of its objects are missing or damaged";
  if (saving.hidden.onDisk.length === 0 && saving.placeholders.size === 0) return undefined;

  const changesIn = async (revisions: string[]): Promise<FileVersion[]> => {
    const commits = (await saving.git.text([...listNew, "--ignore-missing"], revisions)).split("\n").filter(Boolean);
    return parseChanges(await saving.git.text(["diff-tree", "--stdin", "--no-commit-id", ...RAW_CHANGES], commits));
  };
  const all = await changesIn(tips);
  // Other people may change a hidden file.
  const own = fetched.length > 0 ? await changesIn([...tips, ...fetched.map((tip) => `^${tip}`)]) : all;
  const changed = own.filter(({ name, id }) => saving.wasHidden(name) || saving.placeholders.has(id));
  const invented = await saving.unknownVersions(changed, fetched);
  if (invented.length > 0) return `it records a change to ${someOf(invented)}, which the sandbox hides`;
  const exposed = await saving.unknownVersions(all.filter((version) => saving.exposes(version)));
  return exposed.length > 0 ? `it gives ${someOf(exposed)} the content of a hidden file` : undefined;
}

async function noteUnsaved(saving: Saving, change: RefChange, reason: string): Promise<void> {
  const { name, to = "" } = change;
  saving.unsavedRefs.add(name);
  const names: string[] = [];
  for (const id of new Set(name === STASH ? change.log.map(idIn) : [to])) {
    const check = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", id, "--not", "--all"];
    if (OBJECT_ID.test(id) && (await saving.git.succeeds(check))) names.push(await keepCommit(saving.commonDir, id));
  }
  const kept = names.length > 0 ? ` The command's version is kept as ${names.join(", ")}.` : "";
  saving.notes.push(`The change to ${name} in ${saving.display(saving.commonDir)} was not saved: ${reason}.${kept}`);
}

function isHead({ name }: RefChange): boolean {
  return /^(worktrees\/[^/]+\/)?HEAD$/.test(name);
}
