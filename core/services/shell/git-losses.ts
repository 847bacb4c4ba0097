import { UNKNOWN } from "../../base/disk.ts";
import { type Arguments, hasFlag, parseArguments, valuesOf } from "./flags.ts";
import { list } from "./part.ts";

/** Work that a git command would discard, if the repository has any. No `paths` means all of them. */
export type Loss =
  /** Changes to tracked files, and the untracked files that `source` would overwrite. */
  | { of: "changes"; paths: string[]; source?: string }
  /** Operands of `git checkout`, of which the first may be a branch and the rest are paths. */
  | { of: "checkout"; operands: string[] }
  /** Staged content that is neither committed nor in the working file. */
  | { of: "staged"; paths: string[] }
  /** What `git clean` removes with these arguments. */
  | { of: "untracked"; args: string[] }
  /** The commits that only these refs lead to, and `keeping` does not. */
  | { of: "commits"; refs: string[]; keeping?: string }
  | { of: "worktree"; path: string }
  | { of: "stash" | "reflog" | "submodules" | "anything" };

interface Subcommand {
  /** Those that matter here, and those that take a value. An abbreviation stands for the first that it fits. */
  flags: string;
  losses: (args: Arguments) => Loss[];
}

const ALL_CHANGES: Loss = { of: "changes", paths: [] };
const ANYTHING: Loss = { of: "anything" };
const FROM_FILE = "--pathspec-from-file=";
/** Giving up a merge or the like discards the conflicts that were resolved by hand. */
const ABORTS: Subcommand = {
  flags: "--abort --skip -m= --message=",
  losses: (args) => when(hasFlag(args, "--abort --skip"), ALL_CHANGES),
};
const REWRITES_HISTORY: Subcommand = { flags: "", losses: () => [ANYTHING] };

const SUBCOMMANDS = new Map<string, Subcommand>(
  Object.entries({
    am: ABORTS,
    branch: { flags: "-dDfmMcCr -u= --delete --force --move --copy --remotes --set-upstream-to=", losses: ofBranch },
    checkout: { flags: `-fp -bB= --force --patch --orphan= --conflict= ${FROM_FILE}`, losses: ofCheckout },
    "checkout-index": {
      flags: "-f --force",
      losses: (args) => when(hasFlag(args, "-f --force"), { of: "changes", paths: args.operands }),
    },
    "cherry-pick": ABORTS,
    clean: { flags: "-dfinqxX -e= --dry-run --force --exclude=", losses: ofClean },
    commit: {
      flags: "--amend -mFCct= --message= --file=",
      losses: (args) => when(hasFlag(args, "--amend"), { of: "commits", refs: ["HEAD"] }),
    },
    fetch: { flags: "-f --force", losses: ofFetch },
    "filter-branch": REWRITES_HISTORY,
    "filter-repo": REWRITES_HISTORY,
    merge: ABORTS,
    mv: {
      flags: "-f --force",
      losses: (args) =>
        when(
          hasFlag(args, "-f --force"),
          { of: "untracked", args: ["--", ...args.operands.slice(-1)] },
          {
            of: "changes",
            paths: args.operands.slice(-1),
          },
        ),
    },
    pull: {
      flags: "-r? --rebase?",
      losses: ({ flags }) =>
        when(
          flags.some(({ value }) => value !== "false"),
          { of: "commits", refs: ["HEAD"] },
        ),
    },
    "read-tree": {
      flags: "-u --reset",
      losses: (args) => (hasFlag(args, "-u") ? [ALL_CHANGES] : [{ of: "staged", paths: [] }]),
    },
    rebase: { flags: "--abort --skip --continue --quit --onto= --exec= -xsX=", losses: ofRebase },
    reflog: { flags: "-n --dry-run", losses: ofReflog },
    reset: { flags: `--hard --merge --keep --soft --mixed ${FROM_FILE}`, losses: ofReset },
    restore: { flags: `-SW -s= --staged --worktree --source= --conflict= ${FROM_FILE}`, losses: ofRestore },
    revert: ABORTS,
    rm: { flags: `-fn --force --cached --dry-run ${FROM_FILE}`, losses: ofRemove },
    stash: {
      flags: "-m= --message=",
      losses: ({ operands: [verb = ""] }) => when(["drop", "clear", UNKNOWN].includes(verb), { of: "stash" }),
    },
    submodule: { flags: "-f --force", losses: (args) => when(hasFlag(args, "-f --force"), { of: "submodules" }) },
    switch: { flags: "-f -cC= --force --discard-changes --create= --force-create= --orphan=", losses: ofSwitch },
    tag: { flags: "-df -mFu= --delete --force --message= --file=", losses: ofTag },
    "update-ref": { flags: "-d -m= --stdin", losses: ofUpdateRef },
    worktree: { flags: "-f -bB= --force --reason=", losses: ofWorktree },
    [UNKNOWN]: { flags: "", losses: () => [ANYTHING] },
  } satisfies Record<string, Subcommand>),
);

/** What `git NAME WORDS…` would discard, going by its words alone. Undefined for a name that may be an alias. */
export function lossesOf(name: string, words: string[]): Loss[] | undefined {
  const subcommand = SUBCOMMANDS.get(name);
  return subcommand?.losses(parseArguments(words, subcommand.flags, { abbreviations: true }));
}

function when(condition: boolean, ...losses: Loss[]): Loss[] {
  return condition ? losses : [];
}

function pathsOf(args: Arguments): string[] {
  return hasFlag(args, "--pathspec-from-file") ? [] : args.operands;
}

/** For a flag that makes a branch, and moves one of that name if there is one. */
function ofResetBranch(args: Arguments, flags: string, keeping = "HEAD"): Loss[] {
  return valuesOf(args, flags).map((name) => ({ of: "commits", refs: [`refs/heads/${name}`], keeping }));
}

function ofBranch(args: Arguments): Loss[] {
  if (!hasFlag(args, "-f --force -D -M -C")) return [];
  const refs = args.operands.map((name) => `refs/${hasFlag(args, "-r --remotes") ? "remotes" : "heads"}/${name}`);
  if (hasFlag(args, "-d -D --delete")) return [{ of: "commits", refs }];
  if (!hasFlag(args, "-m -M -c -C --move --copy")) {
    return [{ of: "commits", refs: refs.slice(0, 1), keeping: args.operands[1] ?? "HEAD" }];
  }
  return [{ of: "commits", refs: refs.slice(-1), keeping: args.operands.at(-2) ?? "HEAD" }];
}

function ofCheckout(args: Arguments): Loss[] {
  const { operands, separator } = args;
  const source = separator === 0 ? undefined : operands[0];
  const paths = operands.slice(separator ?? 1);
  const everything: Loss = { of: "changes", paths: [], source };
  const isForced = hasFlag(args, "-f --force");
  if (hasFlag(args, "-b -B --orphan")) return [...ofResetBranch(args, "-B", source), ...when(isForced, everything)];
  if (paths.length === 0 && (isForced || hasFlag(args, "-p --patch --pathspec-from-file"))) return [everything];
  if (separator === undefined) return when(operands.length > 0, { of: "checkout", operands });
  return when(paths.length > 0, { of: "changes", paths, source });
}

function ofSwitch(args: Arguments): Loss[] {
  const [source] = args.operands;
  const isForced = hasFlag(args, "-f --force --discard-changes");
  return [...ofResetBranch(args, "-C --force-create", source), ...when(isForced, { of: "changes", paths: [], source })];
}

function ofClean(args: Arguments): Loss[] {
  const choosing = args.flags.flatMap(({ name, value }) => {
    if (value !== undefined) return `--exclude=${value}`;
    return list("-d -f -x -X --force").includes(name) ? name : [];
  });
  return when(!hasFlag(args, "-n --dry-run"), { of: "untracked", args: [...choosing, "--", ...args.operands] });
}

function ofFetch(args: Arguments): Loss[] {
  const forced = args.operands.slice(1).filter((refspec) => refspec.startsWith("+") || hasFlag(args, "-f --force"));
  const refs = forced.flatMap((refspec) => /:(?!refs\/remotes\/)(.+)/.exec(refspec)?.[1] ?? []);
  return when(refs.length > 0, refs.some((ref) => ref.includes("*")) ? ANYTHING : { of: "commits", refs });
}

function ofRebase(args: Arguments): Loss[] {
  if (hasFlag(args, "--abort --skip")) return [ALL_CHANGES];
  const [keeping, branch = "HEAD"] = args.operands;
  return when(!hasFlag(args, "--continue --quit"), { of: "commits", refs: [branch], keeping });
}

function ofReflog(args: Arguments): Loss[] {
  const removes = list("expire delete drop").includes(args.operands[0] ?? "") && !hasFlag(args, "-n --dry-run");
  return when(removes, { of: "reflog" });
}

function ofReset(args: Arguments): Loss[] {
  const { operands, separator } = args;
  const target = separator === 0 ? undefined : operands[0];
  const paths = operands.slice(separator ?? 1);
  const moves = when(target !== undefined && paths.length === 0, { of: "commits", refs: ["HEAD"], keeping: target });
  if (hasFlag(args, "--hard --merge")) return [{ of: "changes", paths: [], source: target }, ...moves];
  return [...when(!hasFlag(args, "--soft"), { of: "staged", paths }), ...moves];
}

function ofRestore(args: Arguments): Loss[] {
  const paths = pathsOf(args);
  if (hasFlag(args, "-S --staged") && !hasFlag(args, "-W --worktree")) return [{ of: "staged", paths }];
  return [{ of: "changes", paths, source: valuesOf(args, "-s --source").at(-1) }];
}

function ofRemove(args: Arguments): Loss[] {
  const of = hasFlag(args, "--cached") ? "staged" : "changes";
  return when(hasFlag(args, "-f --force") && !hasFlag(args, "-n --dry-run"), { of, paths: pathsOf(args) });
}

function ofTag(args: Arguments): Loss[] {
  const refs = args.operands.map((name) => `refs/tags/${name}`);
  if (hasFlag(args, "-d --delete")) return [{ of: "commits", refs }];
  const keeping = args.operands[1] ?? "HEAD";
  return when(hasFlag(args, "-f --force"), { of: "commits", refs: refs.slice(0, 1), keeping });
}

function ofUpdateRef(args: Arguments): Loss[] {
  const [ref, value] = args.operands;
  if (ref === undefined) return when(hasFlag(args, "--stdin"), ANYTHING);
  if (ref === "refs/stash") return [{ of: "stash" }];
  return [{ of: "commits", refs: [ref], keeping: hasFlag(args, "-d") || /^0*$/.test(value ?? "") ? undefined : value }];
}

function ofWorktree(args: Arguments): Loss[] {
  const [verb, path = "", start] = args.operands;
  if (verb === "add") return ofResetBranch(args, "-B", start);
  return when(verb === "remove" && hasFlag(args, "-f --force"), { of: "worktree", path });
}
