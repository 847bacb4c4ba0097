import { existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { hideInAddress } from "../../../base/masking/url-passwords.ts";
import { contains, realLocation } from "../../../base/paths.ts";
import { shellProgram } from "../../../base/processes/shell-program.ts";
import { NO_PUSH, repositoryOf } from "../../../base/project.ts";
import { count, excerpt, someOf } from "../../../base/text.ts";
import { loadMasker } from "../../../platform/secrets/load-masker.ts";
import type { RunContext } from "../../../schema/run-policy.ts";
import { evaluate } from "../../../services/approvals/evaluate.ts";
import { analyzeCommand } from "../../../services/shell/analyze.ts";
import { hasFlag, parseArguments, valuesOf } from "../../../services/shell/flags.ts";
import { allKnown } from "../../../services/shell/part.ts";
import { quote } from "../../../services/shell/patterns.ts";
import { clonesFolder, removeFolder } from "../../../services/workspace/clones/folders.ts";
import { askGit, cloneRepository, git, type GitContext, originOf } from "../../../services/workspace/clones/git.ts";
import type { BoundCommand, Step } from "./rows.ts";

// Turns a command into one whose effect is fixed: commits for branch names, addresses for remotes, and text for files.
// A function here returns undefined for a command that it does not fully understand, and throws for one that cannot work.

const PUSH_FLAGS = "-uqvf --set-upstream --quiet --verbose --progress --no-verify --atomic --force --force-with-lease";
const TEXT_FLAGS = "-R= --repo= -b= --body= -F< --body-file<";
const CREATE_FLAGS = `${TEXT_FLAGS} -t= --title= -l= --label= -a= --assignee= -m= --milestone=`;
const GH_FLAGS = new Map([
  ["pr create", `${CREATE_FLAGS} -B= --base= -H= --head= -r= --reviewer= -d --draft -f --fill`],
  ["issue create", CREATE_FLAGS],
  ["pr comment", TEXT_FLAGS],
  ["issue comment", TEXT_FLAGS],
]);
/** GitHub takes 65,536 characters. */
const MAX_BODY_BYTES = 65_536;
const BRANCHES = "refs/heads/";

export interface BindingContext extends GitContext {
  run: RunContext;
  /** Where the model would run the command. */
  cwd: string;
  /** The user's own folder. */
  checkout: string;
  /** For a repository that the model cannot write. */
  folder: string;
  earlier: Step[];
}

export interface Binding {
  command: BoundCommand;
  /** The command, as it would be typed. */
  text: string;
  /** What it does, in a sentence or two. */
  effect: string;
}

type Bound = Omit<Binding, "text">;

export async function bindCommand(context: BindingContext, action: { command: string }): Promise<Binding | undefined> {
  const [program, verb, ...rest] = wordsOf(context, action.command) ?? [];
  if (!repositoryOf(context.checkout)) return undefined;
  let bound: Bound | undefined;
  if (program === "git" && verb === "push") bound = await bindPush(context, rest);
  if (program === "gh") bound = await bindGh(context, `${verb} ${rest[0]}`, rest.slice(1));
  return bound && { ...bound, text: bound.command.words.map(quote).join(" ") };
}

/** Those of the one program that the command runs. The `cat` of a here-document only supplies a word. */
function wordsOf({ services: { env }, cwd }: BindingContext, command: string): string[] | undefined {
  if (shellProgram(env).name !== "bash") return undefined;
  const { parts, conditions } = analyzeCommand(command, { cwd, roots: [cwd], home: env.HOME ?? homedir() });
  const [part, ...others] = parts.filter(({ words, readOnly }) => !(readOnly && words.join(" ") === "cat"));
  if (!part || others.length > 0 || conditions.has(part) || !part.matchable) return undefined;
  return part.assignments.length === 0 && part.redirections.length === 0 && allKnown(part.words)
    ? part.words
    : undefined;
}

async function bindPush(context: BindingContext, args: string[]): Promise<Bound | undefined> {
  const { cwd, folder } = context;
  const parsed = parseArguments(args, PUSH_FLAGS);
  const [name = "origin", ...refspecs] = parsed.operands;
  const isUnusual = refspecs.some((refspec) => /^\+?:|^\^|\*/.test(refspec) || refspec === "tag");
  if (parsed.unknown.length > 0 || parsed.flags.some(({ value }) => value !== undefined) || isUnusual) return undefined;
  const target = await targetOf(context, name);
  if (!target) return undefined;

  const options = new Set(hasFlag(parsed, "-f --force") ? ["--force"] : []);
  const updates: Update[] = [];
  for (const refspec of refspecs.length > 0 ? refspecs : ["HEAD"]) updates.push(await updateOf(context, refspec));
  if (updates.length > 1) options.add("--atomic");
  for (const { ref } of hasFlag(parsed, "--force-with-lease") ? updates : []) {
    const known = await objectOf(context, `refs/remotes/${name}/${ref.replace(BRANCHES, "")}`);
    options.add(`--force-with-lease=${ref}:${known ?? ""}`);
  }

  await makeRepository(context);
  const kept = updates.map(({ object }) => `${object}:refs/outgoing/${object}`);
  const fetch = ["fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--update-shallow"];
  await git(context, folder, ["-c", "protocol.version=2", ...fetch, repositoryOf(cwd) ?? cwd, ...kept]);
  const commits = await newCommits(
    context,
    folder,
    updates.map(({ object }) => object),
    "%h %s",
  );

  const pairs = updates.map(({ force, object, ref }) => `${force}${object}:${ref}`);
  const isForced = hasFlag(parsed, "-f --force --force-with-lease") || updates.some(({ force }) => force);
  const what = updates.map(({ object, ref }) => `${object.slice(0, 8)} as ${ref.replace(BRANCHES, "")}`).join(", ");
  const news = `It has ${count(commits.length, "commit")} that origin lacks: ${someOf(commits.map((line) => excerpt(line, 80)))}.`;
  return {
    command: {
      words: ["git", "push", ...options, "--", target.address, ...pairs],
      folder,
      remote: target.isUsers ? { name, address: target.address } : undefined,
      branches: updates.flatMap(({ ref }) => (ref.startsWith(BRANCHES) ? ref.slice(BRANCHES.length) : [])),
    },
    effect: `It ${isForced ? "force-pushes" : "pushes"} ${what} to ${target.address}, and no later commit.${commits.length > 0 ? ` ${news}` : ""}`,
  };
}

/** The clone's own remotes take no push, so their names stand for those of the user's checkout. */
async function targetOf(
  context: BindingContext,
  name: string,
): Promise<{ address: string; isUsers: boolean } | undefined> {
  const { services, run, cwd, checkout } = context;
  const own = await pushAddressOf(context, cwd, name);
  const users = own === undefined ? await pushAddressOf(context, checkout, name) : undefined;
  if (users) return { address: hideInAddress(users), isUsers: true };
  if (!own && !/[/\\:]/.test(name)) {
    throw new PalyraError("not_found", `The user's checkout has no remote named ${name}.`);
  }
  const address = own ?? absolute(cwd, name);
  // Such a transport runs a program. The model could give a repository in its own folders hooks, even after the approval.
  const writable = [clonesFolder(services), cwd, run.temporaryFolder ?? cwd].map(realLocation);
  const isUnsafe = /^[\w+.-]+::|^file:/i.test(address) || writable.some((folder) => contains(folder, address));
  return isUnsafe ? undefined : { address, isUsers: false };
}

export async function pushAddressOf(context: GitContext, cwd: string, remote: string): Promise<string | undefined> {
  const address = await askGit(context, cwd, ["remote", "get-url", "--push", "--", remote]);
  return address === undefined || address === NO_PUSH ? undefined : absolute(cwd, address);
}

/** Git takes a relative path from the top of the repository. */
function absolute(cwd: string, address: string): string {
  const isPath = !/^[^/\\]{2,}:/.test(address);
  return isPath ? realLocation(resolve(repositoryOf(cwd) ?? cwd, address)) : address;
}

interface Update {
  force: "+" | "";
  object: string;
  ref: string;
}

async function updateOf(context: BindingContext, refspec: string): Promise<Update> {
  const [source = "", destination] = refspec.replace(/^\+/, "").split(":");
  const object = await objectOf(context, source);
  if (!object) throw new PalyraError("not_found", `${source} is no branch, tag or commit.`);
  const full = await askGit(context, context.cwd, [
    "rev-parse",
    "--verify",
    "--symbolic-full-name",
    "--end-of-options",
    source,
  ]);
  const kind = /^refs\/(heads|tags)\//.exec(full ?? "")?.[0];
  const named = destination?.startsWith("refs/") ? destination : destination && `${kind ?? BRANCHES}${destination}`;
  const ref = named || (kind && full);
  if (!ref) throw new PalyraError("invalid", `${source} is no branch. Name one, as in: git push origin ${source}:NAME`);
  if ((await askGit(context, context.cwd, ["check-ref-format", ref])) === undefined)
    throw new PalyraError("invalid", `${ref} is no valid name for a branch or a tag.`);
  return { force: refspec.startsWith("+") ? "+" : "", object, ref };
}

function objectOf(context: BindingContext, revision: string): Promise<string | undefined> {
  return askGit(context, context.cwd, ["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{object}`]);
}

/** Those that are on no branch of origin, as far as the checkout knows. The oldest comes first. */
async function newCommits(context: GitContext, cwd: string, tips: string[], format: string): Promise<string[]> {
  const log = [
    "log",
    "-z",
    "--no-show-signature",
    "--reverse",
    `--format=${format}`,
    ...tips,
    "--not",
    "--remotes=origin",
    "--",
  ];
  return (await git(context, cwd, log)).split("\0").filter(Boolean);
}

/** It is made from the user's checkout, so it has none of the settings or hooks of the run's clone. */
async function makeRepository(context: BindingContext): Promise<void> {
  const { checkout, folder } = context;
  if (existsSync(folder)) return;
  const unfinished = `${folder}-new`;
  await removeFolder(unfinished);
  await cloneRepository(context, repositoryOf(checkout) ?? checkout, unfinished);
  renameSync(unfinished, folder);
}

async function bindGh(context: BindingContext, verb: string, args: string[]): Promise<Bound | undefined> {
  const declared = GH_FLAGS.get(verb);
  if (!declared) return undefined;
  const parsed = parseArguments(args, declared);
  const operands = verb.endsWith("comment") ? 1 : 0;
  if (parsed.unknown.length > 0 || parsed.operands.length !== operands) return undefined;
  const last = (names: string): string | undefined => valuesOf(parsed, names).at(-1);
  const file = parsed.files.at(-1);
  const fromFile = file === undefined ? undefined : await readBody(context, file);
  if (file !== undefined && fromFile === undefined) return undefined;

  const head = verb === "pr create" ? (last("-H --head") ?? (await proposedBranch(context))) : undefined;
  const filled = hasFlag(parsed, "-f --fill") ? await describeCommits(context) : undefined;
  const title = last("-t --title") ?? filled?.title;
  const body = fromFile ?? last("-b --body") ?? filled?.body;
  if (body === undefined || (operands === 0 && title === undefined))
    throw new PalyraError("invalid", `gh cannot prompt here. Give it ${operands === 0 ? "--title and " : ""}--body.`);
  const replaced = "-t --title -b --body -F --body-file -H --head -f --fill".split(" ");
  const others = parsed.flags
    .filter(({ name }) => !replaced.includes(name))
    .flatMap(({ name, value }) => (value === undefined ? name : [name, value]));
  const given = Object.entries({ head, title, body }).flatMap(([name, value]) =>
    value === undefined ? [] : [`--${name}`, value],
  );

  await makeRepository(context);
  const repository = last("-R --repo") ?? (await originOf(context, context.folder));
  if (!repository)
    throw new PalyraError("precondition", "The user's checkout has no remote named origin. Give --repo.");
  const created = head ? `opens a pull request from ${head}` : "opens an issue";
  return {
    command: {
      words: ["gh", ...verb.split(" "), ...parsed.operands, ...others, ...given],
      folder: context.folder,
      head,
    },
    effect: `It ${operands === 0 ? created : `comments on ${parsed.operands[0]}`} in ${hideInAddress(repository)}.`,
  };
}

/** Undefined for a file that the model may not read unasked. */
async function readBody({ services, signal, run, cwd }: BindingContext, file: string): Promise<string | undefined> {
  if (file === "-") return undefined;
  const path = realLocation(resolve(cwd, file));
  const reader = { ...run, cwd, chosenMode: () => "ask" as const };
  const { outcome } = await evaluate(services, reader, { type: "read", how: "file", path });
  if (outcome === "ask" || outcome === "deny") return undefined;
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new PalyraError("not_found", `There is no file ${file}.`);
  if (stats.size > MAX_BODY_BYTES) throw new PalyraError("invalid", `${file} is over ${MAX_BODY_BYTES} bytes.`);
  const text = readFileSync(path, "utf8");
  if (text.includes("\0")) throw new PalyraError("invalid", `${file} is not text.`);
  if ((await loadMasker(services, signal)).mask(text) !== text)
    throw new PalyraError("invalid", `${file} holds what looks like a secret.`);
  return text;
}

/** That of the latest queued push, since the clone's branch may have another name, or none. */
async function proposedBranch(context: BindingContext): Promise<string> {
  const current = await askGit(context, context.cwd, ["branch", "--show-current"]);
  const pushed = context.earlier.flatMap(({ command }) => command?.branches ?? []);
  const branch = current && pushed.includes(current) ? current : (pushed.at(-1) ?? current);
  if (branch) return branch;
  throw new PalyraError("invalid", "The clone is on no branch. Push one first, or give --head.");
}

/** In the place of `--fill`, which would read the commits only when it runs. */
async function describeCommits(context: BindingContext): Promise<{ title: string; body: string } | undefined> {
  const messages = await newCommits(context, context.cwd, ["HEAD"], "%s%n%b");
  const commits = messages.map((message) => message.split(/\n(.*)/s));
  const [title, body = ""] = commits[0] ?? [];
  if (title === undefined) return undefined;
  return { title, body: commits.length === 1 ? body.trim() : commits.map(([subject]) => `- ${subject}`).join("\n") };
}
