import type * as Bash from "unbash";
import { shown } from "./inspection.ts";
import { allKnown, list, type Word } from "./part.ts";
import { inspectEffects, inspectProgram } from "./programs.ts";
import { inspectRedirection } from "./redirections.ts";
import {
  changeFolder,
  checkVariable,
  either,
  forgetVariables,
  isDisplaySetting,
  type ShellOutcome,
  type ShellScope,
  withVariable,
} from "./scope.ts";
import { expandValue, expandWord, type Expansion, inspectExpansions, staysWhole } from "./words.ts";
import { isShell, possibleCommands, scriptsOf } from "./wrappers.ts";

const SETS_VARIABLES = list(
  "declare eval export getopts let local mapfile printf read readarray readonly source typeset unset .",
);
const CHANGES_FOLDER = list("cd eval pushd popd");

interface SimpleCommand {
  words: Word[];
  /** Shell text that it hands to a shell. */
  scripts: string[];
  outcome: ShellOutcome;
}

/** Inspects one simple command in one scope. `untouched` says that nothing before it can have changed a file. */
export function inspectCommand(node: Bash.Command, expansion: Expansion, untouched: boolean): SimpleCommand {
  const { scope, inspection } = expansion;
  const source = node.name ? [node.name, ...node.args] : [];
  const expanded = source.map((arg) =>
    arg.type === "Word" ? expandWord(arg, expansion) : [joined(arg.name, assignedValue(arg, expansion))],
  );
  const words = expanded.flat();
  const assigned = inspectAssignments(node, expansion, words.length === 0);
  const inScope = words.length === 0 ? { ...expansion, scope: assigned } : expansion;
  for (const redirect of node.redirects) inspectRedirection(redirect, inScope);
  if (!allKnown([...words, ...inspection.assignments])) inspection.barRules();
  if (words.length === 0) return { words, scripts: [], outcome: either([assigned]) };

  const commands = possibleCommands(words);
  inspection.runs.push(...commands);
  if (words[0] === "cd") {
    // If a redirection fails, the command does not run.
    const certain = untouched && inspection.redirections.length === 0;
    return { words, scripts: [], outcome: changeFolder(words.slice(1), scope, inspection, certain) };
  }
  const whole = source.every((arg, at) => allKnown(expanded[at] ?? []) || (arg.type === "Word" && staysWhole(arg)));
  inspectProgram(words, whole, inspection);
  if (!inspection.onlyReads) inspectEffects(commands, inspection);
  // A script is worth following even with expansions left in it, as in `bash -c "rm $x"`.
  const spelled = source.flatMap((arg, at) =>
    (expanded[at] ?? []).map((word) => word ?? (arg.type === "Word" ? arg.value : undefined)),
  );
  const scripts = possibleCommands(spelled).flatMap(scriptsOf);
  if (commands.some(([name]) => isShell(name))) scripts.push(...inputOf(node));
  return { words, scripts, outcome: either([inspection.onlyReads ? scope : scopeAfter(commands, scope)]) };
}

function joined(name: string, value: Word): Word {
  return value === undefined ? undefined : `${name}=${value}`;
}

function assignedValue(node: Bash.Assignment, expansion: Expansion): Word {
  if (node.value.type === "Word" && !node.index && !node.append) return expandValue(node.value, expansion);
  inspectExpansions(node, expansion);
  expansion.inspection.giveUp(`${shown(node.text)} is not a plain assignment.`);
  return undefined;
}

/** Returns the scope with the variables set. They last only if they stand `alone`, with no program after them. */
function inspectAssignments(node: Bash.Command, expansion: Expansion, alone: boolean): ShellScope {
  const { inspection } = expansion;
  let { scope } = expansion;
  for (const assignment of node.prefix.filter((each) => each.type === "Assignment")) {
    const { name } = assignment;
    const value = assignedValue(assignment, { ...expansion, scope });
    inspection.assignments.push(joined(name, value));
    scope = withVariable(scope, name, value);
    if (isDisplaySetting(joined(name, value))) continue;
    if (alone) checkVariable(name, inspection);
    else inspection.ask(`It sets ${shown(name)}, which can change what the program does.`);
  }
  return scope;
}

function inputOf({ redirects }: Bash.Command): string[] {
  return redirects.flatMap((redirect) => {
    if (redirect.type === "HereDoc") return redirect.body.text;
    return redirect.type === "HereString" ? (redirect.target?.value ?? []) : [];
  });
}

/** A builtin that is not followed here may still change the shell, and a rule may allow it. */
function scopeAfter(commands: Word[][], scope: ShellScope): ShellScope {
  const names = commands.map(([name]) => name ?? "eval");
  const moved = names.some((name) => CHANGES_FOLDER.includes(name)) ? { ...scope, cwd: undefined } : scope;
  return names.some((name) => SETS_VARIABLES.includes(name)) ? forgetVariables(moved) : moved;
}
