import { text } from "node:stream/consumers";
import { type Child, type ChildOptions, startChild } from "./child.ts";

/**
 * Commands that read only the index, refs and objects. No flag turns off the filters that git runs on the content of
 * working files, so `status` and `diff` are not among them, and `--modified`, `--patch`, `--filters` and `--textconv` must not be passed.
 */
const QUERIES = new Set([
  "cat-file",
  "check-ignore",
  "diff-tree",
  "for-each-ref",
  "log",
  "ls-files",
  "ls-tree",
  "merge-base",
  "rev-list",
  "rev-parse",
]);

const INERT_SETTINGS = ["core.fsmonitor=", "core.hooksPath=/dev/null", "log.showSignature=false"];
const INERT_FLAGS = ["--no-optional-locks", ...INERT_SETTINGS.flatMap((setting) => ["-c", setting])];

/** A git hook that starts Palyra has `GIT_DIR` and others set, which would point git at another repository. */
const NOT_INHERITED = /^GIT_(?!CONFIG_)/i;

/** A partial clone would fetch a missing object. A git too old for the first variable is left with no protocol to use. */
const NO_FETCH = { GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" };

/**
 * What a git query prints, untrimmed, or undefined if git is missing or fails. `args` starts with one of `QUERIES`.
 * It writes nothing, and runs no program that the repository's config names, since a sandboxed command may have written that.
 */
export async function queryGit(args: string[], options: ChildOptions): Promise<string | undefined> {
  if (!QUERIES.has(args[0] ?? "")) throw new Error(`git ${args[0]} may write, or run a program of the repository's.`);
  const git = startInertGit(args, options);
  git.stderr.resume();
  const [stdout, exit] = await Promise.all([text(git.stdout), git.ended]).catch(() => []);
  options.signal.throwIfAborted();
  return exit?.code === 0 ? stdout : undefined;
}

/** Starts git with no hooks, monitor or fetching. Turning off filters and diff drivers is left to the caller. */
export function startInertGit(args: string[], options: ChildOptions, own?: NodeJS.ProcessEnv): Child {
  const inherited = Object.fromEntries(Object.entries(options.env).filter(([name]) => !NOT_INHERITED.test(name)));
  const env = { ...inherited, ...own, ...NO_FETCH };
  // Only signing starts another program, and that may start an agent.
  return startChild("git", [...INERT_FLAGS, ...args], { ...options, env, isContained: !args.includes("-S") });
}
