import type * as Bash from "unbash";
import { forEachChild, parse } from "unbash";
import { inspectCommand } from "./command.ts";
import { inspectCondition } from "./conditions.ts";
import { Inspection, shown, type Site } from "./inspection.ts";
import { allKnown, type CommandPart, type Condition, list, type Word } from "./part.ts";
import { inspectRedirection } from "./redirections.ts";
import {
  afterwards,
  checkVariable,
  either,
  keyOf,
  merge,
  type ShellOutcome,
  type ShellScope,
  union,
  withVariable,
} from "./scope.ts";
import { checkArithmetic, expandWord, type Expansion, inspectExpansions } from "./words.ts";

const MAX_DEPTH = 100;
const MAX_SCRIPT_DEPTH = 8;
const MAX_STEPS = 5000;
const MAX_ROUNDS = 200;
/** After these, `&&` is as good as `;`. */
const RARELY_FAIL = list("cat cd chmod cp echo ln mkdir mv printf rm sed sleep tee touch");

/** Follows a script through every state that the shell may be in, and gathers its parts. */
export class Walk {
  readonly parts: CommandPart[] = [];
  readonly conditions = new Map<CommandPart, Condition>();
  readonly #site: Site;
  /** The states in which `break` or `continue` ran. */
  readonly #jumps: ShellScope[] = [];
  readonly #piped = new Set<Bash.SyntaxNode>();
  readonly #sources: string[] = [];
  #depth = 0;
  #steps = 0;

  constructor(site: Site) {
    this.#site = site;
  }

  script(source: string, scope: ShellScope, script = parse(source)): void {
    // The parser reads a nested script once more at each level.
    if (this.#sources.length > MAX_SCRIPT_DEPTH) throw new RangeError("it is nested too deeply");
    this.#sources.push(script.source ?? source);
    const [error] = script.errors ?? [];
    if (error) this.giveUp(this.#text(script), `It is not valid shell syntax: ${shown(error.message)}.`);
    this.#sequence(script.commands, [scope]);
    this.#sources.pop();
  }

  giveUp(text: string, reason: string): void {
    const inspection = new Inspection(this.#site, undefined);
    inspection.giveUp(reason);
    this.parts.push(inspection.toPart(text));
  }

  get #source(): string {
    return this.#sources.at(-1) ?? "";
  }

  #text({ pos, end }: { pos: number; end: number }): string {
    return this.#source.slice(pos, end);
  }

  #expansion(scope: ShellScope): Expansion {
    const inspection = new Inspection(this.#site, scope.cwd);
    return { scope, inspection, visit: (script) => this.script(this.#source, scope, script) };
  }

  /** Inspects syntax that is not a command. It becomes a part only if it has to ask. */
  #inspect<Result>(text: string, scope: ShellScope, inspect: (expansion: Expansion) => Result): Result {
    const expansion = this.#expansion(scope);
    const result = inspect(expansion);
    const part = expansion.inspection.toPart(text);
    if (!part.readOnly) this.parts.push(part);
    return result;
  }

  #run(node: Bash.SyntaxNode, scopes: ShellScope[]): ShellOutcome {
    this.#steps += scopes.length;
    if (this.#steps > MAX_STEPS) throw new RangeError(`it takes more than ${MAX_STEPS} steps`);
    if (this.#depth > MAX_DEPTH) throw new RangeError("it is nested too deeply");
    this.#depth += 1;
    const outcomes = scopes.map((scope) => this.#step(node, scope));
    this.#depth -= 1;
    return merge(outcomes);
  }

  /** Code that seems unreachable is inspected all the same, but leads nowhere. */
  #branch(node: Bash.SyntaxNode, scopes: ShellScope[], otherwise: ShellScope[]): ShellOutcome {
    if (scopes.length > 0) return this.#run(node, scopes);
    this.#run(node, otherwise);
    return either([]);
  }

  #step(node: Bash.SyntaxNode, scope: ShellScope): ShellOutcome {
    switch (node.type) {
      case "Command":
        return this.#command(node, scope);
      case "Statement":
        return node.background ? this.#subshells([node.command], scope) : this.#run(node.command, [scope]);
      case "CompoundList":
        return this.#sequence(node.commands, [scope]);
      case "BraceGroup":
        return this.#run(node.body, [scope]);
      case "Subshell":
        return this.#subshells([node.body], scope);
      case "Pipeline":
        return this.#pipeline(node, scope);
      case "AndOr":
        return this.#andOr(node, scope);
      case "If":
        return this.#conditionally(() => this.#if(node, scope));
      case "Case":
        return this.#conditionally(() => this.#case(node, scope));
      case "For":
        return this.#for(node, scope);
      case "While":
        return this.#conditionally(() => this.#repeat([node.clause, node.body], [scope]));
      case "Redirected":
        return this.#redirected(node, scope);
      case "TestCommand":
        this.#inspect(this.#text(node), scope, (expansion) => {
          expansion.inspection.barRules();
          inspectCondition(node, expansion);
        });
        return either([scope]);
      case "ArithmeticCommand":
        this.#inspect(this.#text(node), scope, (expansion) => {
          checkArithmetic(node.body, expansion.inspection);
          inspectExpansions(node, expansion);
        });
        return either([scope]);
      default:
        return this.#conditionally(() => this.#unsupported(node, scope));
    }
  }

  #command(node: Bash.Command, scope: ShellScope): ShellOutcome {
    const expansion = this.#expansion(scope);
    expansion.inspection.piped =
      this.#piped.has(node) && !node.redirects.some(({ operator }) => operator.startsWith("<"));
    const untouched = this.parts.every((part) => part.onlyReads);
    const { words, scripts, outcome } = inspectCommand(node, expansion, untouched);
    const before = this.parts.length;
    for (const script of scripts) this.script(script, scope);
    const inner = this.parts.splice(before);
    for (const part of inner) expansion.inspection.include(part);
    this.parts.push(expansion.inspection.toPart(this.#text(node), words));
    if (inner.some((part) => part.writes.length > 0 && this.conditions.has(part))) this.#mark(before, "unknown");
    if (words.includes("break") || words.includes("continue")) this.#jumps.push(scope);
    return outcome;
  }

  #sequence(nodes: readonly Bash.SyntaxNode[], scopes: ShellScope[]): ShellOutcome {
    let from = this.parts.length;
    return nodes.reduce((outcome, node) => {
      // The exit code is now that of a later statement.
      for (const part of this.parts.slice(from)) if (this.conditions.has(part)) this.conditions.set(part, "unknown");
      from = this.parts.length;
      return this.#run(node, afterwards(outcome));
    }, either(scopes));
  }

  /** Notes that the parts from index `from` on may not run. */
  #mark(from: number, condition: Condition): void {
    for (const part of this.parts.slice(from)) {
      if (this.conditions.get(part) !== "unknown") this.conditions.set(part, condition);
    }
  }

  #conditionally(walk: () => ShellOutcome): ShellOutcome {
    const from = this.parts.length;
    const outcome = walk();
    this.#mark(from, "unknown");
    return outcome;
  }

  #subshells(nodes: readonly Bash.SyntaxNode[], scope: ShellScope): ShellOutcome {
    for (const node of nodes) this.#run(node, [scope]);
    return either([scope]);
  }

  #pipeline({ commands, prefixes }: Bash.Pipeline, scope: ShellScope): ShellOutcome {
    for (const command of commands.slice(1)) this.#piped.add(command);
    if (commands.length > 1) return this.#subshells(commands, scope);
    const outcome = this.#sequence(commands, [scope]);
    return prefixes.some(({ type }) => type === "Negation") ? either(afterwards(outcome)) : outcome;
  }

  #andOr({ commands, operators }: Bash.AndOr, scope: ShellScope): ShellOutcome {
    let outcome: ShellOutcome = { passed: [scope], failed: [] };
    let mayStop = false;
    for (const [at, command] of commands.entries()) {
      const { passed, failed } = outcome;
      const from = this.parts.length;
      outcome =
        operators[at - 1] === "||"
          ? merge([this.#branch(command, failed, [scope]), { passed, failed: [] }])
          : merge([this.#branch(command, passed, [scope]), { passed: [], failed }]);
      if (mayStop) this.#mark(from, operators.includes("||") ? "unknown" : "on-success");
      const program = command.type === "Command" ? this.parts.at(-1)?.words[0] : undefined;
      mayStop ||= operators[at] === "||" || !RARELY_FAIL.includes(program ?? "");
    }
    return outcome;
  }

  #if(node: Bash.If, scope: ShellScope): ShellOutcome {
    const outcomes: ShellOutcome[] = [];
    let undecided = [scope];
    for (const { clause, then } of [node, ...node.elif]) {
      const { passed, failed } = this.#branch(clause, undecided, [scope]);
      outcomes.push(this.#branch(then, passed, [scope]));
      undecided = failed;
    }
    return merge([...outcomes, node.else ? this.#branch(node.else, undecided, [scope]) : either(undecided)]);
  }

  #case({ word, items }: Bash.Case, scope: ShellScope): ShellOutcome {
    let scopes = [scope];
    for (const each of [word, ...items.flatMap(({ pattern }) => pattern)]) {
      this.#inspect(each.text, scope, (expansion) => inspectExpansions(each, expansion));
    }
    // With `;&`, any item may follow the one before it.
    for (const { body } of items) scopes = union(scopes, afterwards(this.#run(body, scopes)));
    return either(scopes);
  }

  #for({ pos, name, wordlist, body }: Bash.For, scope: ShellScope): ShellOutcome {
    const header = this.#text({ pos, end: (wordlist?.at(-1) ?? name).end });
    const values = this.#inspect(header, scope, (expansion): Word[] => {
      expansion.inspection.barRules();
      checkVariable(name.text, expansion.inspection);
      return wordlist?.flatMap((word) => expandWord(word, expansion)) ?? [undefined];
    });
    if (!allKnown(values) || values.length === 0 || values.length > MAX_ROUNDS) {
      const bind = (each: ShellScope): ShellScope => withVariable(each, name.text, undefined);
      return this.#repeat([body], [scope], bind);
    }
    const jumpsBefore = this.#jumps.length;
    let scopes = [scope];
    for (const value of values) {
      const bind = (each: ShellScope): ShellScope => withVariable(each, name.text, value);
      const entering = union([...scopes, ...this.#jumps.slice(jumpsBefore)].map(bind));
      scopes = afterwards(this.#run(body, entering));
    }
    return either(union(scopes, this.#jumps.slice(jumpsBefore)));
  }

  /** A loop of any number of rounds: goes round until no new state appears. */
  #repeat(
    nodes: Bash.SyntaxNode[],
    entering: ShellScope[],
    bind = (scope: ShellScope): ShellScope => scope,
  ): ShellOutcome {
    const jumpsBefore = this.#jumps.length;
    const seen = new Map(entering.map((scope) => [keyOf(scope), scope]));
    for (const scope of seen.values()) {
      let scopes = [bind(scope)];
      for (const node of nodes) {
        scopes = afterwards(this.#run(node, scopes));
        for (const next of [...scopes, ...this.#jumps.slice(jumpsBefore)]) seen.set(keyOf(next), next);
      }
      if (seen.size > MAX_ROUNDS) throw new RangeError("a loop keeps changing folders or variables");
    }
    return either(union([...seen.values()]));
  }

  #redirected(node: Bash.Redirected, scope: ShellScope): ShellOutcome {
    this.#inspect(this.#text({ pos: node.command.end, end: node.end }).trim(), scope, (expansion) => {
      expansion.inspection.barRules();
      for (const redirect of node.redirects) inspectRedirection(redirect, expansion);
    });
    // If a redirection fails, the commands do not run.
    return merge([this.#run(node.command, [scope]), { passed: [], failed: [scope] }]);
  }

  /** Functions, `select`, `coproc` and `for ((…))`. What they hold is still listed, for the deny rules. */
  #unsupported(node: Bash.SyntaxNode, scope: ShellScope): ShellOutcome {
    const what = node.type === "Function" ? "defines a function, which" : "uses shell syntax that";
    this.giveUp(this.#text(node), `It ${what} cannot be followed.`);
    forEachChild(node, (child) => {
      if ("body" in node && child === node.body) this.#run(child, [scope]);
      else inspectExpansions(child, this.#expansion(scope));
    });
    return either([scope]);
  }
}
