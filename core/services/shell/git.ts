import { basename, join } from "node:path";
import { ancestry, exists, UNKNOWN } from "../../base/disk.ts";
import { type Arguments, hasFlag, parseArguments, valuesOf } from "./flags.ts";
import { expandGlob, hasWildcard } from "./globs.ts";
import { type Inspection, shown } from "./inspection.ts";
import { type GitCall, list, programName, type Word } from "./part.ts";
import { inspectReader, type Reader } from "./readers.ts";
import { inspectDiff, noteTrackedFiles } from "./searches.ts";
import { inspectWriter } from "./writers.ts";

const DIFF = `-abpRsuwWz -BCMU? -GS= --patch --no-patch --raw --stat? --numstat --shortstat --dirstat? --summary
  --compact-summary --name-only --name-status --unified? --color? --no-color --color-words? --color-moved? --word-diff?
  --check --exit-code --quiet --diff-filter= --find-renames? --find-copies? --no-renames --ignore-all-space
  --ignore-space-change --ignore-space-at-eol --ignore-blank-lines --ignore-cr-at-eol --function-context --minimal
  --patience --histogram --relative? --no-prefix --no-ext-diff --no-textconv --full-index --binary --abbrev?`;
// Git takes the value of `--format` and `--pretty` only after `=`.
const HISTORY = `-# -giEF -n= --max-count= --skip= --all --branches? --tags? --remotes? --oneline --graph --decorate?
  --no-decorate --pretty? --format? --date= --abbrev-commit --author= --committer= --grep= --invert-grep --all-match
  --regexp-ignore-case --since= --until= --after= --before= --merges --no-merges --first-parent --reverse --topo-order
  --date-order --left-right --cherry-pick --ancestry-path --parents --full-history --no-walk --count
  --source --not --cherry --cherry-mark --left-only --right-only --simplify-by-decoration --relative-date`;
const REFS = "--sort= --format= --contains --no-contains --merged --no-merged --points-at= --color? --no-color";
const LOG: Reader = { flags: `${DIFF} ${HISTORY} -m -L= --follow`, operands: readObjects };
/** Other settings can hold a token. */
const PLAIN_SETTING = /^(user\.(name|email)|(core|init|branch|pull|push)\.[\w./-]+|remote\.[\w-]+\.url)$/i;

const SUBCOMMANDS = new Map<string, Reader>(
  Object.entries({
    blame: { flags: "-eflnpstw -CM? -L= --porcelain --line-porcelain --date= --show-email", operands: readObjects },
    branch: { flags: `-alrv --all --list --remotes --verbose --show-current ${REFS}`, operands: listRefs },
    "cat-file": { flags: "-epst", operands: readObjects },
    "check-ignore": { flags: "-nqv --verbose --quiet --no-index", operands: "names" },
    cherry: { flags: "-v", operands: "names" },
    config: { flags: "--get --get-all --local --global", operands: readSetting },
    "count-objects": { flags: "-vH", operands: "names" },
    describe: { flags: "--all --always --tags --long --dirty? --abbrev? --exact-match --match=", operands: "names" },
    diff: { flags: `${DIFF} --cached --staged --merge-base`, operands: readDiff },
    "diff-tree": { flags: `${DIFF} -r --no-commit-id --root`, operands: readObjects },
    "for-each-ref": { flags: `${REFS} --count=`, operands: "names" },
    grep: {
      flags: `-# -cEFGhHiIlLnoPpqvwW -eABC= --cached --line-number --ignore-case --count --name-only --heading --break
        --files-with-matches --fixed-strings --extended-regexp --word-regexp --color? --no-color`,
      operands: searchObjects,
    },
    log: LOG,
    "ls-files": {
      flags: `-cdimostuvz --cached --deleted --ignored --modified --others --stage --unmerged --exclude-standard
        --directory --error-unmatch --full-name --eol`,
      operands: "names",
    },
    "ls-tree": { flags: "-dlrtz --name-only --long --full-tree --full-name", operands: "names" },
    "merge-base": { flags: "--all --is-ancestor --fork-point", operands: "names" },
    "name-rev": { flags: "--name-only --tags --always", operands: "names" },
    "range-diff": { flags: DIFF, operands: readObjects },
    reflog: { ...LOG, operands: /^HEAD$/ },
    "reflog show": LOG,
    remote: { flags: "-v --verbose", operands: /(?!)/ },
    "remote get-url": { flags: "--all --push", operands: "names" },
    "rev-list": { flags: HISTORY, operands: "names" },
    "rev-parse": {
      flags: `-q --quiet --verify --short? --abbrev-ref? --symbolic-full-name --show-toplevel --show-prefix --show-cdup
        --git-dir --git-common-dir --is-inside-work-tree --is-shallow-repository`,
      operands: "names",
    },
    shortlog: { flags: "-ens --email --numbered --summary --all --no-merges --since= --until=", operands: "names" },
    show: LOG,
    "show-ref": { flags: "-dq --heads --tags --head --verify --quiet --hash?", operands: "names" },
    "stash list": LOG,
    "stash show": { flags: DIFF, operands: readObjects },
    status: {
      flags: "-bsvz -u? --short --branch --long --porcelain? --untracked-files? --ignored? --show-stash --no-renames",
      operands: "names",
    },
    "submodule status": { flags: "--recursive --cached", operands: "names" },
    "symbolic-ref": { flags: "-q --quiet --short", operands: readSymbolicRef },
    tag: { flags: `-l -n? --list ${REFS}`, operands: listRefs },
    "worktree list": { flags: "-v --porcelain", operands: "names" },
  } satisfies Record<string, Reader>),
);

const CONFIG_QUERIES = "-l --list --get --get-all --get-regexp --get-urlmatch --get-color --get-colorbool";
/** Flags of `git config` that say where to look and how to print. */
const CONFIG_OPTIONS = `-hz -ft= --help --local --global --system --worktree --file= --blob= --type= --bool --int --path
  --default= --null --name-only --show-origin --show-scope --includes --no-includes`;

const OPTIONS_WITH_VALUE = list("-C -c --git-dir --work-tree --namespace --config-env --attr-source");
const HARMLESS_OPTIONS = list("--no-pager -P --no-optional-locks --literal-pathspecs");
const REDIRECTS = /^(--(git-dir|work-tree)|core\.worktree=|GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE)=)/i;
const DISPLAY_SETTING = /^(color\.\w+=\w+|core\.quote[pP]ath=\w+|core\.pager=(cat)?)$/;

/** Splits git's arguments where the subcommand begins. */
export function splitGitOptions<Arg extends Word>(args: Arg[]): { options: Arg[]; rest: Arg[] } {
  let at = 0;
  while (args[at]?.startsWith("-")) at += OPTIONS_WITH_VALUE.includes(args[at] ?? "") ? 2 : 1;
  return { options: args.slice(0, at), rest: args.slice(at) };
}

export function inspectGit(args: string[], outer: Inspection): void {
  const { options, rest } = splitGitOptions(args);
  const settings = options.filter((_, at) => options[at - 1] === "-c");
  const isRedirected = [...options, ...outer.assignments].some((word) => word === undefined || REDIRECTS.test(word));
  let inspection = outer;
  let isPlain = !options.includes("--literal-pathspecs") && !outer.assignments.some(redirectsGit);
  for (let option = options.shift(); option !== undefined; option = options.shift()) {
    if (option === "-C") inspection = inspection.within(options.shift() ?? "");
    else if (option === "-c" && DISPLAY_SETTING.test(options[0] ?? "")) options.shift();
    else if (!HARMLESS_OPTIONS.includes(option)) {
      outer.ask(`${shown(`git ${option}`)} is not known to be read-only.`);
      isPlain = false;
    }
  }
  const call = toGitCall(rest, inspection.locate("."), isPlain);
  inspection.site.gitCalls.push({ ...call, settings, isRedirected });
  const { name } = call;
  const reader = SUBCOMMANDS.get(name);
  if (!reader) {
    outer.ask(`${shown(`git ${name}`.trim())} is not known to be read-only.`);
    if (name === "mv" || (name === "rm" && !rest.includes("--cached"))) inspectWriter(name, rest.slice(1), inspection);
    return;
  }
  inspection.look(".");
  if (repositoryKind(inspection) === "bare") {
    // Unlike `.git`, such a folder can arrive with a checkout.
    inspection.ask("It runs git in a folder that looks like a bare repository, whose settings can run programs.");
  }
  inspectReader(`git ${name}`, reader, call.args.words, inspection);
  for (const path of valuesOf(parseArguments(rest, "--output="), "--output")) inspection.write(path);
}

/** `words` start with the subcommand. `isPlain` says that nothing before it changes what they mean. */
export function toGitCall(words: string[], folder: string | undefined, isPlain: boolean): GitCall {
  const length = SUBCOMMANDS.has(words.slice(0, 2).join(" ")) ? 2 : 1;
  const name = words.slice(0, length).join(" ");
  const reader = SUBCOMMANDS.get(name);
  const args = parseArguments(words.slice(length), reader?.flags ?? "");
  // A folder that the command has yet to make belongs to the repository above it.
  const cwd = folder === undefined ? undefined : ancestry(folder).find(exists);
  const isKnown =
    cwd !== undefined && cwd === folder && args.unknown.length === 0 && !words.some((word) => word.includes(UNKNOWN));
  return { cwd, name, args, isQuery: reader !== undefined, isUnderstood: isPlain && isKnown };
}

function redirectsGit(assignment: Word): boolean {
  return assignment === undefined || /^GIT_(?!PAGER=)/.test(assignment);
}

/** Whether this is a `git config` that is not certainly a query. Git takes no flag after the first operand. */
export function changesGitSettings([program, subcommand, ...rest]: Word[]): boolean {
  if (programName(program) !== "git" || subcommand !== "config") return false;
  const words = rest.map((word) => word ?? UNKNOWN);
  const args = parseArguments(words, `${CONFIG_QUERIES} ${CONFIG_OPTIONS}`, { inOrder: true });
  if (args.unknown.length > 0) return true;
  const [first, ...others] = args.operands;
  if (first === undefined || first === "get" || first === "list" || hasFlag(args, CONFIG_QUERIES)) return false;
  return others.length > 0 || !first.includes(".");
}

function repositoryKind(inspection: Inspection): "ordinary" | "bare" | "none" {
  const cwd = inspection.locate(".");
  for (const folder of cwd === undefined ? [] : ancestry(cwd)) {
    const has = (name: string): boolean => exists(join(folder, name));
    if (has("HEAD") && (has("objects") || has("commondir"))) return basename(folder) === ".git" ? "ordinary" : "bare";
    if (has(".git")) return "ordinary";
  }
  return "none";
}

/** Operands are revisions or paths, and a path may follow a colon: `HEAD:.env`, `:(top).env`, `-L1,5:.env`. */
function readObjects(args: Arguments, inspection: Inspection): void {
  for (const operand of [...args.operands, ...valuesOf(args, "-L")]) {
    if (/^:(\(.*exclude|[!^])/.test(operand)) continue;
    if (args.operands.includes(operand)) inspection.look(operand);
    const path = operand.replace(/^.*:(\(.*\)|\/)?/s, "");
    // Git expands the wildcards that were quoted against the shell.
    const matches = hasWildcard(path)
      ? expandGlob(path, inspection.locate("."), inspection.site.listings, () => {})
      : [];
    for (const each of [path, ...(matches ?? [])]) {
      inspection.noteRead(each);
      inspection.noteSecret(each);
    }
  }
}

function searchObjects(args: Arguments, inspection: Inspection): void {
  const operands = args.operands.slice(hasFlag(args, "-e") ? 0 : 1);
  readObjects({ ...args, operands }, inspection);
  noteTrackedFiles(operands, inspection);
}

function readDiff(args: Arguments, inspection: Inspection): void {
  // Outside a repository, `git diff a b` compares any two trees, as `--no-index` does.
  if (args.operands.length === 2 && repositoryKind(inspection) === "none") {
    inspectDiff({ ...args, flags: [{ name: "-r" }] }, inspection);
  }
  readObjects(args, inspection);
}

function listRefs(args: Arguments, inspection: Inspection): void {
  if (args.operands.length > 0 && !hasFlag(args, "-l --list --contains --no-contains --merged --no-merged")) {
    inspection.ask("Given a name and no `--list`, git creates a branch or a tag.");
  }
}

function readSymbolicRef({ operands }: Arguments, inspection: Inspection): void {
  if (operands.length > 1) inspection.ask("Given two names, `git symbolic-ref` points the first at the second.");
}

function readSetting({ operands }: Arguments, inspection: Inspection): void {
  if (operands.length !== 1 || !PLAIN_SETTING.test(operands[0] ?? "")) {
    inspection.ask("`git config` can change settings or show credentials.");
  }
}
