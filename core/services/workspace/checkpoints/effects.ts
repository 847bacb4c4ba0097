import { homedir } from "node:os";
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { contains } from "../../../base/paths.ts";
import { analyzeCommand, type CommandPart } from "../../shell/analyze.ts";
import { splitGitOptions } from "../../shell/git.ts";
import { allKnown, type Condition, type GitCall, list, programName, type Word } from "../../shell/part.ts";
import { READERS } from "../../shell/readers.ts";
import { isShell } from "../../shell/wrappers.ts";
import { WRITERS } from "../../shell/writers.ts";
import { lookAt } from "../disk.ts";
import { type Change, EMPTY_SHA256, kindOf, sameContent, type State } from "../version.ts";

/** A path that a command visibly writes. */
export interface EffectTarget {
  path: string;
  how: "write" | "copy" | "remove" | "create" | "chmod";
  /** Writes of one step follow each other at once. Anything that may take time starts a new step. */
  step: number;
  /** Set if the write may not happen. New content at the path may then be the user's. */
  condition?: Condition;
  /** Whether something was there before the command. */
  existed?: boolean;
}

/** One start of git. */
export interface GitInvocation {
  /** Absent if the repository that it works in is not known. */
  cwd?: string;
  /** The subcommand. */
  name: string;
  words: string[];
}

/** What a command's text shows that it does. All paths are absolute. */
export interface Effects {
  targets: EffectTarget[];
  reads: string[];
  /** The git subcommands that it runs, apart from queries. */
  git: string[];
  /** Those and the queries, with their arguments. */
  gitCalls?: GitInvocation[];
  /** It starts a program other than git that may write any file, and so may run git itself. */
  runsOtherPrograms?: boolean;
  /** It starts a program that may write any file. */
  isOpaque: boolean;
}

const HOW_PROGRAMS_WRITE = new Map<string, EffectTarget["how"][]>(
  Object.entries({
    chgrp: ["chmod"],
    chmod: ["chmod"],
    chown: ["chmod"],
    cp: ["copy"],
    install: ["copy"],
    ln: ["copy"],
    mkdir: ["create"],
    mv: ["copy", "remove"],
    rm: ["remove"],
    rmdir: ["remove"],
    touch: ["create"],
    unlink: ["remove"],
  } satisfies Record<string, EffectTarget["how"][]>),
);
/** The arguments of these show only some of what they write. */
const WRITE_MORE = list("awk curl perl wget");

/** For a program of which nothing is known, except that it is meant to write `paths`. */
export function opaqueEffects(paths: string[] = []): Effects {
  const targets = paths.map((path): EffectTarget => ({ path, how: "write", step: 0 }));
  return { targets, reads: [], git: [], runsOtherPrograms: true, isOpaque: true };
}

/** Call it before the command runs, since globs and links are resolved on the disk. */
export function effectsOfCommand(command: string, cwd: string, roots: string[]): Effects {
  const { parts, reads, moved, conditions, gitCalls } = analyzeCommand(command, { cwd, roots, home: homedir() });
  const isSlow = (part: CommandPart): boolean => isOpaque(part) || part.words[0] === "sleep";
  // A command that is over at once leaves nobody else the time to write.
  const takesTime = parts.some(isSlow);
  const read = new Set(reads.values());
  const targets: EffectTarget[] = [];
  let step = 0;
  for (const part of parts) {
    // A timeout or a cancel may end the command in an earlier step.
    const condition = takesTime ? (conditions.get(part) ?? (step > 0 ? "on-success" : undefined)) : undefined;
    if (isSlow(part)) step++;
    for (const path of part.writes) {
      const existed = lookAt(path) !== undefined;
      for (const how of waysOfWriting(part, path)) {
        // As in `jq . a > tmp && mv tmp a`. Any other copy has new content only if somebody changed its source.
        const copiesOwnOutput = (): boolean =>
          targets.some((target) => target.how === "write" && read.has(target.path));
        const isDoubtful = takesTime && how === "copy" && (moved.has(path) || !copiesOwnOutput());
        targets.push({ path, how, step, existed, condition: isDoubtful ? "unknown" : condition });
      }
    }
  }
  const git = parts.filter((part) => !part.onlyReads).flatMap(gitSubcommands);
  return {
    targets,
    reads: [...read],
    git,
    gitCalls: toInvocations(gitCalls, parts),
    runsOtherPrograms: parts.some((part) => isOpaque(part) && !isOnlyGit(part)),
    isOpaque: parts.some(isOpaque),
  };
}

/** The analysis may list a call several times, so the parts say how often it is made. */
function toInvocations(calls: GitCall[], parts: CommandPart[]): GitInvocation[] {
  // The name of a call may be two words, as in `stash list`.
  const wordsOf = ({ name, args }: GitCall): string[] => [...name.split(" "), ...args.words];
  const distinct = new Map(calls.map((call) => [JSON.stringify([call.cwd, wordsOf(call)]), call]));
  return [...distinct.values()].flatMap((call) => {
    const [name = "", ...words] = wordsOf(call);
    const makers = parts.filter((part) => gitArguments(part).some((args) => isDeepStrictEqual(args, [name, ...words])));
    return Array.from({ length: Math.max(makers.length, 1) }, () => ({
      cwd: call.isRedirected ? undefined : call.cwd,
      name,
      words,
    }));
  });
}

/** The effects as they are known once the command has succeeded. */
export function afterSuccess(effects: Effects): Effects {
  const targets = effects.targets.map((target) =>
    target.condition === "on-success" ? { ...target, condition: undefined } : target,
  );
  return { ...effects, targets };
}

/**
 * Whether the command's text explains `change`. `rm` explains no edit, and `mkdir` nothing in its folder. Content that
 * is new to the workspace is explained only by a write that names the file, and that is known to have happened.
 */
export function explains(targets: EffectTarget[], change: Change<State>, isKnown: (state: State) => boolean): boolean {
  const { before, after } = change;
  return targets.some(({ path, how, condition }) => {
    if (!contains(path, change.path)) return how === "create" && !before && contains(change.path, path);
    const isNamed = path === change.path;
    if (how === "remove") return !after;
    if (how === "chmod") return sameContent(before, after);
    if (!after) return false;
    const isEmpty = kindOf(after) === "folder" || after.sha256 === EMPTY_SHA256;
    if (how === "create") return isNamed && !before && isEmpty;
    if (how === "copy" && (kindOf(after) === "folder" || (isNamed && kindOf(after) === "link") || isKnown(after)))
      return true;
    return isNamed && !condition;
  });
}

function isOpaque(part: CommandPart): boolean {
  if (part.onlyReads) return false;
  const name = part.words.length === 0 ? "echo" : programName(part.words[0]);
  if (WRITE_MORE.includes(name)) return true;
  if (WRITERS.has(name) && part.writes.length > 0) return !allKnown(part.words);
  const onlyPrints = name === "echo" || name === "printf" || READERS.has(name);
  return !onlyPrints || part.writes.length === 0;
}

function waysOfWriting(part: CommandPart, path: string): EffectTarget["how"][] {
  const programs = [...part.runs.map(([program]) => programName(program)), ...gitSubcommands(part)];
  const writers = programs.filter((name) => WRITERS.has(name));
  const isRedirected = part.redirections.some(({ target }) => basename(target) === basename(path));
  if (isRedirected || writers.length === 0) return ["write"];
  // Of `rm out/$name` the analysis gives the known start, which is not what is written.
  if (!part.runs.every(allKnown)) return [];
  const ways = writers.flatMap((name) => HOW_PROGRAMS_WRITE.get(name) ?? ["write" as const]);
  // The analysis does not list the redirections of a script, as in `bash -c`.
  return programs.some(isShell) && part.text.includes(">") ? [...ways, "write"] : ways;
}

function isOnlyGit(part: CommandPart): boolean {
  return gitSubcommands(part).length > 0 && !part.runs.some(([program]) => isShell(programName(program)));
}

function gitSubcommands(part: CommandPart): string[] {
  return gitArguments(part).flatMap(([subcommand]) => subcommand ?? []);
}

/** Those of each start of git, from its subcommand on. */
function gitArguments({ runs }: CommandPart): Word[][] {
  return runs.flatMap(([program, ...args]) => (programName(program) === "git" ? [splitGitOptions(args).rest] : []));
}
