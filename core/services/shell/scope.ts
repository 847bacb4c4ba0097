import { constants } from "node:fs";
import { resolve } from "node:path";
import { absolute, canAccess, realPath, statOf } from "../../base/disk.ts";
import { type Inspection, shown } from "./inspection.ts";
import { list, type Word } from "./part.ts";

const MAX_SCOPES = 16;

/** One state that the shell may be in. */
export interface ShellScope {
  /** As `cd` keeps it, with links unresolved. Undefined if known only when the command runs. */
  cwd: string | undefined;
  /** The variables that the command itself has set, and `HOME`. */
  variables: ReadonlyMap<string, Word>;
}

/** The states that may follow a command, by its exit status. */
export interface ShellOutcome {
  passed: ShellScope[];
  failed: ShellScope[];
}

export function either(scopes: ShellScope[]): ShellOutcome {
  return { passed: scopes, failed: scopes };
}

export function merge(outcomes: ShellOutcome[]): ShellOutcome {
  return {
    passed: union(...outcomes.map(({ passed }) => passed)),
    failed: union(...outcomes.map(({ failed }) => failed)),
  };
}

export function afterwards({ passed, failed }: ShellOutcome): ShellScope[] {
  return union(passed, failed);
}

/** Drops repeats. Too many states become one in which nothing is known. */
export function union(...groups: ShellScope[][]): ShellScope[] {
  const distinct = new Map(groups.flat().map((scope) => [keyOf(scope), scope]));
  const scopes = [...distinct.values()];
  if (scopes.length <= MAX_SCOPES) return scopes;
  const names = scopes.flatMap(({ variables }) => [...variables.keys()]);
  const cwd = scopes.every((scope) => scope.cwd === scopes[0]?.cwd) ? scopes[0]?.cwd : undefined;
  return [{ cwd, variables: new Map(names.map((name) => [name, undefined])) }];
}

export function keyOf({ cwd, variables }: ShellScope): string {
  return JSON.stringify([cwd, [...variables]]);
}

export function withVariable(scope: ShellScope, name: string, value: Word): ShellScope {
  return { ...scope, variables: new Map(scope.variables).set(name, value) };
}

/** After a builtin that may set any variable. */
export function forgetVariables(scope: ShellScope): ShellScope {
  const forgotten = [...scope.variables].map(([name, value]) => [name, name === "HOME" ? value : undefined] as const);
  return { ...scope, variables: new Map(forgotten) };
}

const DISPLAY_SETTING = /^((LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|NO_COLOR|FORCE_COLOR|CI)=[\w.-]*|(GIT_)?PAGER=(cat)?)$/;
const PLAIN_NAMES = list("FILE FILES DIR ROOT SRC TARGET NAME PATTERN BRANCH BASE COUNT");

/** Whether `NAME=value` changes no more than how output looks. */
export function isDisplaySetting(assignment: Word): boolean {
  return assignment !== undefined && DISPLAY_SETTING.test(assignment);
}

/** Setting a variable that bash reads, or that is already exported, changes what later commands do. */
export function checkVariable(name: string, inspection: Inspection): void {
  const isLocal = /^([a-z][a-z\d_]*|[A-Z_])$/.test(name) && !/_proxy$|^npm_/.test(name);
  if (!isLocal && !PLAIN_NAMES.includes(name)) {
    inspection.ask(`It sets ${shown(name)}, which can change what programs do.`);
  }
}

/** Follows `cd`. `certain` says that nothing before it can have changed the folders or stopped it from running. */
export function changeFolder(args: Word[], scope: ShellScope, inspection: Inspection, certain: boolean): ShellOutcome {
  const target = cdTarget(args, scope);
  const full = target === undefined ? undefined : absolute(scope.cwd, target);
  // `cd link/..` goes back the way it came, unless that fails; then it goes where the system would.
  const cwd = full !== undefined && realPath(resolve(full)) === realPath(full) ? resolve(full) : undefined;
  if (target !== undefined) inspection.look(target);
  if (cwd === undefined) inspection.giveUp("It changes to a folder that is known only when it runs.");
  const moved = withVariable({ ...scope, cwd }, "OLDPWD", scope.cwd);
  const succeeds = certain && full !== undefined && cwd !== undefined && canEnter(full);
  return { passed: [moved], failed: succeeds ? [] : [scope] };
}

function cdTarget(args: Word[], { variables }: ShellScope): Word {
  const operands = args[0] === "--" ? args.slice(1) : args;
  const [target] = operands;
  if (operands.length === 0) return variables.get("HOME");
  if (operands.length > 1) return undefined;
  if (target === "-") return variables.get("OLDPWD");
  return target?.startsWith("-") ? undefined : target;
}

function canEnter(folder: string): boolean {
  return canAccess(folder, constants.X_OK) && (statOf(folder)?.isDirectory() ?? false);
}
