import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { toFailure } from "../../../base/errors.ts";
import { someOf } from "../../../base/text.ts";
import { PREFIXES } from "../../../schema/workspace/git-change.ts";
import type { Launch } from "../launch.ts";
import { GitFiles } from "./files.ts";
import type { HiddenFiles } from "./hidden-files.ts";
import { saveObjects } from "./objects.ts";
import { OPERATION_STATE, saveOperationState } from "./operation-state.ts";
import { type Manifest, openFolders } from "./private-folder.ts";
import { readRefs, targetOf } from "./refs.ts";
import { assertNoLinks, type Worktree } from "./repository.ts";
import { saveIndex } from "./save-index.ts";
import { saveRefs } from "./save-refs.ts";
import { Saving } from "./saving.ts";
import { listSettings, saveBranchSettings } from "./settings.ts";

/** Git never removes these. */
const PERMANENT = ["config", "packed-refs", "objects/info/alternates"];
/** What is saved by a step of its own, and what git can do without. */
const ACCOUNTED_FOR = new RegExp(
  `^(objects|refs|logs|lfs|rr-cache|reftable)/|^(config|packed-refs|info/refs|gc\\.\\w+)$|(\\.lock|_EDITMSG|EDIT_DESCRIPTION)$`,
);
const OF_A_WORKTREE = new RegExp(`^(HEAD|index.*|sharedindex.*|MERGE_RR|refs|logs|${OPERATION_STATE.join("|")})(/|$)`);

/** Copies what a command did in a private folder to the real repository, as far as it is safe. Returns notes on the rest. */
export async function saveWork(folder: string, launch: Launch, hidden: HiddenFiles): Promise<string[]> {
  const manifest = new GitFiles(folder).isFile("manifest.json") && readFileSync(join(folder, "manifest.json"), "utf8");
  if (!manifest) return [];
  openFolders(folder);
  return saveAll(new Saving(folder, JSON.parse(manifest) as Manifest, launch, hidden));
}

async function saveAll(saving: Saving): Promise<string[]> {
  const { repository, format } = saving.manifest;
  assertNoLinks(saving.commonDir);
  await saveObjects(saving.after, saving.commonDir, saving.git, format);
  if (isDamaged(saving)) {
    return [
      `The command removed git's own files in ${saving.display(saving.commonDir)}. The repository was left as it was before the command.`,
    ];
  }
  for (const gitDir of saving.gitDirs) saving.baseIndexes.set(gitDir, await saving.readIndex(saving.base, gitDir));
  await saveRefs(saving);
  for (const worktree of repository.worktrees)
    await attemptSave(saving, "The index", () => saveWorktree(saving, worktree));
  await attemptSave(saving, "The change to git's settings", () => saveSettings(saving));
  noteOtherFiles(saving);
  return saving.notes;
}

function isDamaged(saving: Saving): boolean {
  const own = saving.gitDirs.flatMap((gitDir) => [join(gitDir, "HEAD"), join(gitDir, "logs/HEAD")]);
  const isLost = (name: string): boolean => saving.base.isFile(name) && !saving.after.isFile(name);
  return !saving.after.isFolder("refs") || [...PERMANENT, ...own].some(isLost);
}

async function attemptSave(saving: Saving, what: string, save: () => Promise<void>): Promise<void> {
  await save().catch((error: unknown) => saving.notes.push(`${what} was not saved: ${toFailure(error).message}.`));
}

async function saveWorktree(saving: Saving, worktree: Worktree): Promise<void> {
  const gitDir = relative(saving.commonDir, worktree.gitDir) || ".";
  const head = join(gitDir, "HEAD");
  // They would describe a commit that the worktree is not on.
  if (
    [head, targetOf(readRefs(saving.after, [gitDir]).get(head)) ?? head].some((name) => saving.unsavedRefs.has(name))
  ) {
    return void saving.notes.push("So the index was left as it was too. The working files have the command's changes.");
  }
  const incomplete = await saveOperationState(saving.commonDir, gitDir, saving.base, saving.after);
  if (incomplete.length > 0) {
    saving.notes.push(
      `What could make git start a program, such as an \`exec\` line, was left out of ${someOf(incomplete)}.`,
    );
  }
  const name = join(gitDir, "index");
  if (saving.after.isFile(name) && saving.after.read(name) !== saving.base.read(name))
    await saveIndex(saving, worktree, gitDir);
}

async function saveSettings(saving: Saving): Promise<void> {
  if (saving.after.read("config") === saving.base.read("config")) return;
  const [before = [], after = []] = await Promise.all(
    [saving.base, saving.after].map((side) =>
      listSettings(saving.git, ["--no-includes", "--file", side.path("config")]),
    ),
  );
  const { saved, refused } = await saveBranchSettings(saving.git, before, after);
  saving.recordShared(saved.map((key) => PREFIXES.upstream + key));
  if (refused.length > 0)
    saving.notes.push(
      `The change to ${someOf(refused)} was not saved, because git's settings are locked in the sandbox. It needs outside_sandbox.`,
    );
}

function noteOtherFiles(saving: Saving): void {
  const isAccountedFor = (name: string): boolean =>
    ACCOUNTED_FOR.test(name) || saving.gitDirs.some((gitDir) => OF_A_WORKTREE.test(relative(gitDir, name)));
  const changed = saving.after
    .files(".")
    .filter((name) => !isAccountedFor(name) && saving.after.read(name) !== saving.base.read(name));
  const names = new Set(changed.map((name) => saving.display(join(saving.commonDir, ...name.split("/", 2)))));
  if (names.size === 0) return;
  saving.notes.push(
    `What the command wrote to ${someOf([...names])} was not saved. The sandbox saves only commits, refs, the index and an unfinished merge or rebase. The rest needs outside_sandbox.`,
  );
}
