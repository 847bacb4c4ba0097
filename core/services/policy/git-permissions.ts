import { join } from "node:path";
import { displayPath } from "../../base/paths.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import { splitGitOptions, toGitCall } from "../shell/git.ts";
import { shown } from "../shell/inspection.ts";
import { type CommandAnalysis, type GitCall, list } from "../shell/part.ts";
import { Repository } from "./git.ts";
import { laterNames, printedFiles, printsContents } from "./git-contents.ts";
import { discardCauses, type OpenRepository } from "./git-discards.ts";
import { denialMatcher, pathMatcher, reachesInto } from "./path-patterns.ts";
import { secretNeed } from "./path-permissions.ts";
import type { RequiredPermission } from "./permission.ts";
import type { Place } from "./place.ts";

const TIMEOUT_MS = 20_000;
const MAX_FOLDERS = 32;
const ENTERS_SUBMODULES = list("describe diff grep status submodule");
const WAY_OUT = "Git could print it. Name other paths, leave it out with `-- ':!PATH'`, or ask only for `--stat`.";

type Open = (call: GitCall) => Promise<Repository | undefined>;

export interface GitFindings {
  /** Why the command's git queries may do more than read. */
  cause?: string;
  /** For the files that git would print. */
  needs: RequiredPermission[];
  /** By subcommand, the uncommitted or unpushed work that it would discard. */
  discards: Map<string, string>;
}

/** Looks at the repositories that a command runs git in. `deniedReads` are the patterns of the rules that deny reading. */
export async function examineGit(analysis: CommandAnalysis, place: Place, deniedReads: string[]): Promise<GitFindings> {
  const context = { env: place.env, signal: timeoutSignal(TIMEOUT_MS) };
  const repositories = new Map<string, Promise<Repository | undefined>>();
  const openAt: OpenRepository = async (cwd) => {
    if (!repositories.has(cwd)) {
      if (repositories.size >= MAX_FOLDERS) throw new RangeError("Too many folders to check.");
      repositories.set(cwd, Repository.open(cwd, context));
    }
    return repositories.get(cwd);
  };
  const open: Open = ({ cwd = place.root }) => openAt(cwd);
  const [cause, needs, discards] = await Promise.all([
    programCause(analysis.gitCalls, open).catch(() => "Palyra could not check whether git would run a program."),
    contentNeeds(analysis, place, deniedReads, open).catch(() => uncheckedNeeds(place)),
    discardCauses(place.isClone ? [] : analysis.gitCalls, place, openAt),
  ]);
  return { cause, needs, discards };
}

/** A clone never brings a repository's settings, but an archive does. */
async function programCause(calls: GitCall[], open: Open): Promise<string | undefined> {
  // `git add` makes a submodule of an embedded repository.
  const untracked = calls.some(({ isQuery }) => !isQuery);
  const entered = new Set<Repository>();
  for (const call of calls.filter(({ isQuery }) => isQuery)) {
    const repository = await open(call);
    if (!repository || entered.has(repository)) continue;
    const program = repository.program();
    if (program) return `The repository makes git run a program, by ${program}.`;
    const enters = ENTERS_SUBMODULES.includes(list(call.name)[0] ?? "");
    if (!enters && repository.setting("diff.submodule") !== "diff") continue;
    entered.add(repository);
    for (const submodule of await repository.submodules({ untracked })) {
      const [name, its] = [displayPath(repository.root, submodule.root), submodule.program()];
      if (its) return `The repository in ${shown(name)} makes git run a program, by ${its}.`;
    }
  }
  return undefined;
}

async function contentNeeds(
  analysis: CommandAnalysis,
  place: Place,
  deniedReads: string[],
  open: Open,
): Promise<RequiredPermission[]> {
  const files = await filesPrinted(analysis, open, protectionOf(place, deniedReads));
  if (files.length === 0) return [];
  const secrets = files.filter((file) => isLikelySecret(file) && !analysis.secrets.includes(file));
  return [
    ...secrets.map((file) => printedSecretNeed(file, place)),
    deniableNeed((pattern) => files.some(pathMatcher(pattern, place.root, "deny"))),
  ];
}

function protectionOf({ root }: Place, deniedReads: string[]): (file: string) => boolean {
  const isDenied = denialMatcher(deniedReads, root);
  return (file) => isLikelySecret(file) || isDenied(file);
}

async function filesPrinted(
  { gitCalls, writes, parts }: CommandAnalysis,
  open: Open,
  isProtected: (file: string) => boolean,
): Promise<string[]> {
  const onlyReads = parts.every((part) => part.onlyReads);
  const changes: GitCall[] = [];
  const asked = new Set<string>();
  const files = new Set<string>();
  for (const written of gitCalls) {
    const key = JSON.stringify([written, changes.length]);
    if (asked.has(key) || (written.isQuery && !printsContents(written))) continue;
    asked.add(key);
    const repository = await open(written);
    const call = repository ? expandAlias(written, repository) : written;
    if (repository && printsContents(call)) {
      const printed = await printedFiles(call, repository, { changes, writes, onlyReads });
      // Following renames reads the whole history, which a repository with nothing to protect is spared.
      const index = printed.length > 0 ? await repository.index() : [];
      const protects = index.some(({ path }) => isProtected(join(repository.root, path)));
      for (const file of [...printed, ...(protects ? await laterNames(printed, repository) : [])]) files.add(file);
    }
    if (!call.isQuery) changes.push(call);
  }
  return [...files];
}

function expandAlias(call: GitCall, repository: Repository): GitCall {
  const alias = call.isQuery ? undefined : repository.setting(`alias.${call.name.toLowerCase()}`);
  // An alias that starts with `!` is a script, and no more is known of it than of any other.
  if (alias === undefined || alias.startsWith("!")) return call;
  const { options, rest } = splitGitOptions(list(alias));
  const isPlain = call.isUnderstood && options.length === 0 && !/["'\\]/.test(alias);
  return toGitCall([...rest, ...call.args.words], call.cwd, isPlain);
}

function printedSecretNeed(file: string, place: Place): RequiredPermission {
  const cause = `Git could print ${shown(displayPath(place.root, file))}, which is likely a secret.`;
  return { ...secretNeed(file, file, place), cause, wayOut: WAY_OUT };
}

/** Only a rule that denies reading stops it. */
function deniableNeed(isDeniedBy: (pattern: string) => boolean): RequiredPermission {
  return {
    kind: "read",
    subject: "what git prints",
    changes: false,
    wayOut: WAY_OUT,
    matches: (pattern, effect) => effect === "deny" && isDeniedBy(pattern),
    suggest: () => undefined,
  };
}

function uncheckedNeeds({ root }: Place): RequiredPermission[] {
  const cause = "Palyra could not check which files git would print, and one may be a secret.";
  const wayOut = "Palyra could not check which files git would print. Name a few commits or paths.";
  return [
    { ...deniableNeed(() => false), kind: "secret", cause },
    { ...deniableNeed((pattern) => reachesInto(pattern, root, root)), wayOut },
  ];
}
