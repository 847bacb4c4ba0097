import { resolve } from "node:path";
import { UNKNOWN } from "../../base/disk.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import { analyzeCommand, type CommandPart } from "../shell/analyze.ts";
import { changesGitSettings } from "../shell/git.ts";
import { list, programName, type Word } from "../shell/part.ts";
import { matchesPattern, suggestPattern } from "../shell/patterns.ts";
import { examineGit, type GitFindings } from "./git-permissions.ts";
import { guardsAt } from "./guards.ts";
import { commandReadNeed, secretNeed, treeNeed, writeNeed } from "./path-permissions.ts";
import type { RequiredPermission } from "./permission.ts";
import type { Place } from "./place.ts";

/** What a hook or a settings file is written with. */
const PLAIN_PROGRAMS = list("cat cd chmod cp echo ln mkdir mv printf rm rmdir sed tee touch");
const PLAIN_GIT = list("add init mv rm");

export async function commandNeeds(
  command: string,
  place: Place,
  deniedReads: string[],
): Promise<RequiredPermission[]> {
  const { cwd, readable, home } = place;
  const analysis = analyzeCommand(command, { cwd, roots: readable, home });
  const { parts, secrets, writes, reads, trees } = analysis;
  const git = await examineGit(analysis, place, deniedReads);
  const guards = writes.length > 0 ? await guardsAt(place) : undefined;
  return [
    ...foreignShellNeeds(command, place),
    ...secrets.map((secret) => secretNeed(secret, secret, place)),
    ...parts.map((part) => partNeed(part, git)),
    ...(guards ? writes.map((path) => writeNeed(path, place, guards)) : []),
    ...[...reads].map(([named, real]) => commandReadNeed(resolve(named), real, place)),
    ...trees.map((tree) => treeNeed(tree, place)),
    ...git.needs,
  ];
}

function partNeed(part: CommandPart, git: GitFindings): RequiredPermission {
  const gitCause = isGitQuery(part) ? git.cause : undefined;
  const discard = part.onlyReads ? undefined : subcommandsOf(part).flatMap((name) => git.discards.get(name) ?? [])[0];
  const guarded = part.runs.some(changesGitSettings);
  const graver = guarded ? "It changes git's settings, which can name hooks, and that always asks." : gitCause;
  return {
    kind: "command",
    subject: part.text,
    cause: graver ?? discard ?? part.reason,
    changes: !part.onlyReads || graver !== undefined,
    guarded,
    runsCode: !part.onlyReads && !guarded && !part.runs.every(isPlain),
    staysInSandbox: discard !== undefined && !guarded,
    matches: (pattern, effect) => matchesPattern(pattern, part, effect),
    suggest: () => suggestPattern(part),
  };
}

/** The analysis is of bash. In another shell it can still find a reason to deny, but none to allow. */
function foreignShellNeeds(subject: string, { env }: Place): RequiredPermission[] {
  const { name } = shellProgram(env);
  if (name === "bash") return [];
  const cause = `Commands run in ${name} here, and only bash is analysed.`;
  return [{ kind: "command", subject, cause, changes: true, matches: () => false, suggest: () => undefined }];
}

function isPlain([program, subcommand = UNKNOWN]: Word[]): boolean {
  const name = programName(program) ?? UNKNOWN;
  return name === "git" ? PLAIN_GIT.includes(subcommand) : PLAIN_PROGRAMS.includes(name);
}

function isGitQuery(part: CommandPart): boolean {
  return part.onlyReads && part.runs.some(([program]) => programName(program) === "git");
}

function subcommandsOf({ runs }: CommandPart): string[] {
  return runs.flatMap(([program, name = UNKNOWN]) => (programName(program) === "git" ? name : []));
}
