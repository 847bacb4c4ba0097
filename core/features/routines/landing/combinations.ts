import { sep } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { nameIn } from "../../../base/paths.ts";
import { count, endOf, oneLine, someOf } from "../../../base/text.ts";
import type { CheckRecord, CheckRun } from "../../../schema/verification.ts";
import { describeEnd, failureLines, hasPassed } from "../../../schema/verification-wording.ts";
import { quote } from "../../../services/shell/patterns.ts";
import { checkClone, runChecks, withCleanClone } from "../../../services/verify/checks.ts";
import type { CheckContext } from "../../../services/verify/context.ts";
import { findReversals, withOriginalChecks } from "../../../services/verify/originals.ts";
import { findScripts } from "../../../services/verify/scripts.ts";
import type { Base } from "../../../services/workspace/clones/base.ts";
import { arrangeOrRefuse } from "../../../services/workspace/plan/folders.ts";
import type { Change } from "../../../services/workspace/version.ts";
import type { Workspace } from "../../../services/workspace/workspace.ts";
import { describeConflicts, draftOf, mergeInto, unlessFolder } from "../patch/apply.ts";
import type { Candidate } from "./candidates.ts";
import type { Trials } from "./queue.ts";

const SHOWN_OUTPUT_LINES = 12;
const SHOWN_OUTPUT_LENGTH = 1500;

/** Some patches, merged with the checkout and checked. */
export interface Trial {
  /** What would be written. */
  changes: Change[];
  /** None where there are no checks. */
  runs: CheckRun[];
  failure?: { check: CheckRecord; on: CheckRun["on"]; patches: Candidate[] };
}

/** What the patches make of the checkout, or why they do not merge. `rival` is what a conflict is said to be with. */
async function combine(workspace: Workspace, patches: Candidate[], rival?: string): Promise<Change[] | string> {
  const draft = draftOf(workspace);
  try {
    for (const { changes } of patches) {
      const conflicts = await mergeInto(draft, changes);
      if (conflicts.length > 0) return describeConflicts(conflicts, rival);
    }
    arrangeOrRefuse(draft.disk, draft.changes(), true);
    return draft.changes();
  } catch (error) {
    if (error instanceof PalyraError) return error.message;
    throw error;
  }
}

export async function canMerge(workspace: Workspace, patches: Candidate[]): Promise<boolean> {
  return typeof (await combine(workspace, patches)) !== "string";
}

/** `command`, to be run from the top of the checkout. */
export function inFolder(folder: string, command: string): string {
  return folder ? `cd ${quote(`./${folder}`)} || exit; ${command}` : command;
}

/** Checks combinations of patches on one copy of the checkout, each at most once. */
export class Combinations implements Trials<Candidate> {
  readonly #context: CheckContext;
  readonly #workspace: Workspace;
  readonly #base: Base;
  readonly #commonCommands: string[];
  readonly #trials = new Map<string, Trial>();
  /** By command. Undefined for one that passes. */
  readonly #failuresOnBase = new Map<string, CheckRecord | undefined>();

  constructor(context: CheckContext, workspace: Workspace, base: Base, projectCommands: string[]) {
    this.#context = context;
    this.#workspace = workspace;
    this.#base = base;
    this.#commonCommands = [...projectCommands];
  }

  /** Has every combination of `patches` pass `commands` too, as far as the checkout by itself does. Call it first. */
  async keepPassing(commands: string[], patches: Candidate[]): Promise<void> {
    const isRunAnyway = (command: string): boolean => patches.every((one) => this.#commandsOf([one]).includes(command));
    const others = [...new Set(commands)].filter((command) => !isRunAnyway(command));
    await this.#checkBase(others);
    this.#commonCommands.push(...others.filter((command) => !this.#failuresOnBase.get(command)));
  }

  merges(patches: Candidate[]): Promise<boolean> {
    return canMerge(this.#workspace, patches);
  }

  async passes(patches: Candidate[]): Promise<boolean> {
    return (await this.trial(patches)).failure === undefined;
  }

  async failingAlready(patches: Candidate[]): Promise<Candidate[]> {
    await this.#checkBase(this.#commandsOf(patches.slice(0, 1)));
    const failing = patches.filter((patch) => this.#failureOnBase(patch));
    return failing[0] === patches[0] ? failing : [];
  }

  mayFix({ verification }: Candidate): boolean {
    return verification.red_before || verification.status !== "verified";
  }

  async trial(patches: Candidate[]): Promise<Trial> {
    const trial = this.#trials.get(keyOf(patches)) ?? (await this.#check(patches));
    this.#trials.set(keyOf(patches), trial);
    return trial;
  }

  async explainConflict(patch: Candidate, accepted: Candidate[]): Promise<string> {
    const alone = await combine(this.#workspace, [patch]);
    if (typeof alone === "string") return alone;
    const rivals: Candidate[] = [];
    for (const other of accepted) if (!(await this.merges([other, patch]))) rivals.push(other);
    const together = await combine(this.#workspace, [...accepted, patch], namesOf(rivals) || "the other tasks");
    if (typeof together === "string") return together;
    throw new Outdated();
  }

  /** A sentence, and the end of the failing check's output. With no `combination`, the checkout itself failed. */
  explainFailure(patch: Candidate, combination: Candidate[]): string {
    const { failure } = this.#trials.get(keyOf(combination.length > 0 ? combination : [patch])) ?? {};
    const check = failure?.check ?? (this.#failureOnBase(patch) as CheckRecord);
    const others = failure?.patches.filter((other) => other !== patch) ?? [];
    let setting = others.length > 0 ? `together with ${namesOf(others)}` : "on the checkout as it is now";
    if (failure?.on === "originals") setting += ", unless changes to the checks count";
    const lead =
      combination.length > 0 ? `It fails ${setting}` : "The checkout fails without it, and no task fixes that";
    const output = endOf(failureLines(check.output, SHOWN_OUTPUT_LINES).join("\n"), SHOWN_OUTPUT_LENGTH);
    return `${lead}: ${oneLine(check.command, 100)} ${describeEnd(check)}.\n${output}`.trimEnd();
  }

  async #check(patches: Candidate[]): Promise<Trial> {
    const changes = await combine(this.#workspace, patches);
    if (typeof changes === "string") throw new Outdated();
    const runs = await this.#run(patches, changes);
    const last = runs.at(-1);
    const check = last?.checks.find((each) => !hasPassed(each));
    const failure = last && check ? { check, on: last.on, patches } : await this.#hiddenFailure(patches);
    return { changes, runs, failure };
  }

  /** With the patches, and then without their changes to the checks, apart from those that the user has accepted. */
  async #run(patches: Candidate[], changes: Change[]): Promise<CheckRun[]> {
    const context = this.#context;
    const commands = this.#commandsOf(patches);
    if (commands.length === 0) return [];
    const patch = changes.map(({ path, before, after }) => ({
      path: nameIn(this.#workspace.root, path).replaceAll(sep, "/"),
      before: unlessFolder(before),
      after,
    }));
    const subject = patches.length > 3 ? count(patches.length, "task") : namesOf(patches);
    context.notify?.(`Checking ${subject}${patches.length > 1 ? " together" : ""}.`);
    const { scripts, result } = await withCleanClone(context, this.#base, async (clone) => ({
      scripts: findScripts(clone.cwd, context.setup ? [context.setup, ...commands] : commands),
      result: await checkClone(context, clone, patch, commands),
    }));

    const runs: CheckRun[] = [{ on: "patch", ...result }];
    const accepted = new Set(patches.filter(changesChecks).flatMap((each) => each.changes.map(({ path }) => path)));
    const reversals = findReversals(patch, scripts).filter(({ path }) => !accepted.has(path));
    for (const original of withOriginalChecks(patch, reversals)) {
      if (!runs.every(({ passed }) => passed)) break;
      context.notify?.(`Checking ${subject} with the original tests.`);
      runs.push({ on: "originals", ...(await runChecks(context, this.#base, original, commands)) });
    }
    return runs;
  }

  /** A patch whose changes to the checks are accepted must not hide that the other patches fail. */
  async #hiddenFailure(patches: Candidate[]): Promise<Trial["failure"]> {
    const others = patches.filter((patch) => !changesChecks(patch));
    if (others.length === 0 || others.length === patches.length || !(await this.merges(others))) return undefined;
    const { failure } = await this.trial(others);
    if (!failure) return undefined;
    await this.#checkBase([failure.check.command]);
    return this.#failuresOnBase.get(failure.check.command) ? undefined : failure;
  }

  async #checkBase(commands: string[]): Promise<void> {
    if (commands.every((command) => this.#failuresOnBase.has(command))) return;
    this.#context.notify?.("Checking the checkout by itself.");
    const { checks } = await runChecks(this.#context, this.#base, [], commands);
    for (const check of checks) this.#failuresOnBase.set(check.command, hasPassed(check) ? undefined : check);
  }

  #failureOnBase(patch: Candidate): CheckRecord | undefined {
    return this.#commandsOf([patch]).flatMap((command) => this.#failuresOnBase.get(command) ?? [])[0];
  }

  #commandsOf(patches: Candidate[]): string[] {
    const own = patches.flatMap(({ folder, routine }) => routine.verify.map((command) => inFolder(folder, command)));
    return [...new Set([...this.#commonCommands, ...own])];
  }
}

/** What was checked is no longer what would be written. */
export class Outdated extends Error {
  constructor(what = "the checkout") {
    super(`${what} changed during the checks`);
  }
}

/** Such a patch is a candidate only if the user has named it, which accepts those changes. */
function changesChecks({ verification }: Candidate): boolean {
  return verification.status === "checks_changed";
}

function keyOf(patches: Candidate[]): string {
  return patches.map(({ id }) => id).join();
}

function namesOf(patches: Candidate[]): string {
  return someOf(patches.map(({ id }) => id.slice(0, 8)));
}
