import { rmdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { unlessUnreadable } from "../../workspace/disk.ts";
import { GitFiles, updateLocked } from "./files.ts";

/** Not COMMIT_EDITMSG, in which `commit -v` leaves the diff of hidden files too. */
const FILES = `ORIG_HEAD FETCH_HEAD MERGE_HEAD MERGE_MSG MERGE_MODE MERGE_AUTOSTASH AUTO_MERGE SQUASH_MSG
  CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD BISECT_HEAD BISECT_LOG BISECT_START BISECT_TERMS BISECT_NAMES
  BISECT_EXPECTED_REV BISECT_ANCESTORS_OK BISECT_FIRST_PARENT`.split(/\s+/);
const FOLDERS = ["rebase-merge", "rebase-apply", "sequencer"];

/** Where git keeps a merge, rebase, cherry-pick or bisection that is under way, in a worktree's git folder. */
export const OPERATION_STATE = [...FILES, ...FOLDERS];

/** The files in those folders that hold only ids, messages, patches or switches. */
const DATA = new Set(
  `head-name onto onto_name orig-head head abort-safety msgnum end next last message message-squash message-fixup
  current-fixups author-script amend patch stopped-sha rewritten rewritten-list rewritten-pending autostash interactive
  quiet verbose signoff sign keep utf8 threeway messageid scissors quoted-cr applying rebasing dirtyindex info msg
  final-commit original-commit squash-onto refs-to-delete update-refs drop_redundant_commits keep_redundant_commits
  allow_rerere_autoupdate cdate_is_adate ignore_date reschedule-failed-exec no-reschedule-failed-exec
  patch-merge-index`.split(/\s+/),
);

const TODO_LINE =
  /^\s*(#.*|(p|pick|revert|r|reword|e|edit|s|squash|f|fixup|d|drop|l|label|t|reset|m|merge|u|update-ref) .*|b|break|noop|)$/;

/** In these, other lines can name a program, or options for one. */
const INERT_LINES: [name: RegExp, line: RegExp][] = [
  [/\/(git-rebase-todo(\.backup)?|done|todo)$/, TODO_LINE],
  [/\/strategy$/, /^(ort|recursive|resolve|octopus|ours|subtree|)$/],
  [/\/strategy_opts$/, /^( *["']?-*(ours|theirs|patience|ignore-[a-z-]+)["']?)*$/],
  [/\/opts$/, /^(\[options\]|\s*(?!strategy =|gpg-sign)[a-z-]+ = [\w-]+|)$/],
  [/\/apply-opt$/, /^\s*$/],
  [/^BISECT_NAMES$/, /^( *'[\w./-]+')*\s*$/],
  [/^BISECT_START$/, /^(\w\S*|)$/],
];

/** Saves what a command changed of that state. Returns the files of which something was left out. */
export async function saveOperationState(
  commonDir: string,
  gitDir: string,
  base: GitFiles,
  after: GitFiles,
): Promise<string[]> {
  const names = OPERATION_STATE.flatMap((name) => [base, after].flatMap((side) => side.files(join(gitDir, name))));
  const incomplete: string[] = [];
  for (const name of new Set(names)) {
    const [before, now] = [base.read(name), after.read(name)];
    if (before === now) continue;
    const inert = now === undefined ? null : inertPart(relative(gitDir, name), now, before);
    if (now !== undefined && inert !== now) incomplete.push(name);
    await updateLocked(join(commonDir, name), () => {
      const isUnchangedOutside = new GitFiles(commonDir).read(name) === before;
      return isUnchangedOutside || name.endsWith("FETCH_HEAD") ? inert : undefined;
    });
  }
  // Git takes even an empty one for an operation that is under way.
  for (const folder of FOLDERS.map((name) => join(gitDir, name))) {
    if (base.isFolder(folder) && !after.isFolder(folder)) unlessUnreadable(() => rmdirSync(join(commonDir, folder)));
  }
  return incomplete;
}

/** Lines that were there before are the user's own. */
function inertPart(name: string, content: string, before = ""): string | undefined {
  const [, inertLine] = INERT_LINES.find(([pattern]) => pattern.test(name)) ?? [];
  if (inertLine) {
    const usersLines = new Set(before.split("\n"));
    const lines = content.split("\n").filter((line) => inertLine.test(line) || usersLines.has(line));
    return lines.join("\n") || (content === "" || name.includes("todo") ? "" : undefined);
  }
  const inFolder = name.slice(name.indexOf("/") + 1);
  const isData = dirname(name) === "." ? FILES.includes(name) : DATA.has(inFolder) || /^\d+$/.test(inFolder);
  return isData ? content : undefined;
}
