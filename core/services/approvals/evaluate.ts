import { PalyraError, toFailure } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Action } from "../../schema/action.ts";
import { type EffectiveMode, PATH_KINDS, RULE_KINDS, type RuleKind, type RulePattern } from "../../schema/approval.ts";
import { type Mode, modeInForce } from "../../schema/modes.ts";
import { projectFolder } from "../../schema/run-policy.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import { isCallKind, mcpNeeds, nodeNeeds, sendNeeds, validateCallPattern } from "../policy/call-permissions.ts";
import { memoryNeeds, validateMemoryPattern } from "../policy/memory-permissions.ts";
import { validatePathPattern } from "../policy/path-patterns.ts";
import { editNeeds, readNeeds } from "../policy/path-permissions.ts";
import type { RequiredPermission } from "../policy/permission.ts";
import { type Place, placeOf, type SessionFolders } from "../policy/place.ts";
import { applyPolicy, type PolicyDecision, type PolicyRule } from "../policy/policy.ts";
import { withOriginalsDenied } from "../policy/rule-folders.ts";
import { projectSettings } from "../settings/project.ts";
import { rulesInForce } from "./rules.ts";

/** A `fetch` rule that denies a host also keeps commands from it. */
const HOST_KINDS: RuleKind[] = ["host", "fetch"];

/** A session, or what `approvals explain` puts in the place of one. */
export interface PolicyContext extends SessionFolders {
  /** Asked for at the last moment, so that a switch applies to a call that is already on its way. */
  chosenMode(): Mode;
}

export interface Evaluation extends PolicyDecision, EffectiveMode {
  needs: RequiredPermission[];
  /** The patterns of the rules that deny reading. */
  deniedReads: string[];
  /** For the sandbox to enforce. */
  pathRules: PolicyRule[];
}

/** Gathers what the policy needs to know, as things stand now, and applies it. */
export async function evaluate(services: Services, policyContext: PolicyContext, action: Action): Promise<Evaluation> {
  const { settings } = projectSettings(services, projectFolder(policyContext));
  const needs = await needsOf(
    action,
    placeOf(services, policyContext, settings),
    deniedReadsIn(services, policyContext, settings),
  );
  const evaluation = await reevaluate(services, policyContext, action, needs);
  if (action.type === "exit_plan") return { ...evaluation, ...rulingOnPlanExit(evaluation.mode) };
  if (action.type === "routine") return { ...evaluation, ...rulingOnRoutine(evaluation.mode, action.detail) };
  if (action.type === "verify") return { ...evaluation, ...rulingOnChecks(evaluation.mode, action.doubt) };
  // In a chat the next prompt answers it. Elsewhere no mode or rule can stand in for a person.
  if (action.type === "question" && policyContext.runPolicy) {
    return { ...evaluation, outcome: "ask", reason: "The model needs your answer to go on." };
  }
  if (action.type === "edit" && action.doubt && evaluation.outcome !== "deny") {
    return { ...evaluation, outcome: "ask", reason: action.doubt, rules: [], offers: { allow: [], deny: [] } };
  }
  const lingers = action.type === "command" && action.background && evaluation.outcome === "ask";
  return lingers
    ? { ...evaluation, reason: `${evaluation.reason} It would go on running in the background.` }
    : evaluation;
}

/** The same for needs that are known, under the mode and rules of this moment. */
export async function reevaluate(
  services: Services,
  policyContext: PolicyContext,
  action: Action,
  needs: RequiredPermission[],
): Promise<Evaluation> {
  const { settings } = projectSettings(services, projectFolder(policyContext));
  const isCommand = action.type === "command";
  const kinds = needs.flatMap(({ kind }) => (kind === "host" ? HOST_KINDS : kind));
  const written = await writtenRules(settings, isCommand ? [...kinds, "unsandboxed", ...PATH_KINDS] : kinds);
  const effectiveMode = await effectiveModeOf(services, policyContext, settings, isCommand);
  const rules = withOriginalsDenied([...written, ...savedRules(services, policyContext)], policyContext.cwd);
  const placement = isCommand ? (action.outside_sandbox ? "outside" : "inside") : undefined;
  const deniedReads = deniedReadsIn(services, policyContext, settings);
  const ruling = applyPolicy(needs, { ...effectiveMode, rules, placement });
  const pathRules = ruling.sandboxed ? rules.filter(({ kind }) => PATH_KINDS.includes(kind)) : [];
  return { ...ruling, ...effectiveMode, needs, deniedReads, pathRules };
}

/** The rules that decide where a command in the sandbox may connect, as they stand now. */
export async function hostRules(services: Services, policyContext: PolicyContext): Promise<PolicyRule[]> {
  const { settings } = projectSettings(services, projectFolder(policyContext));
  const rules = [...(await writtenRules(settings, HOST_KINDS)), ...savedRules(services, policyContext)];
  return rules
    .filter(({ kind, effect }) => kind === "host" || (kind === "fetch" && effect === "deny"))
    .map(({ effect, kind, pattern }) => ({ effect, kind, pattern }));
}

/** The rules about files that the sandbox enforces, as they stand now. */
export async function fileRules(services: Services, policyContext: PolicyContext): Promise<PolicyRule[]> {
  const { settings } = projectSettings(services, projectFolder(policyContext));
  const rules = [...(await writtenRules(settings, PATH_KINDS)), ...savedRules(services, policyContext)];
  return rules.filter(({ kind }) => PATH_KINDS.includes(kind));
}

export async function effectiveModeOf(
  services: Services,
  policyContext: PolicyContext,
  settings: Settings,
  probe = true,
): Promise<EffectiveMode> {
  const mode = (): Mode => modeInForce(policyContext.chosenMode(), settings.approvals);
  if (mode() !== "auto" || !probe) return { mode: mode() };
  const { sandboxProblem } = await import("../sandbox/availability.ts");
  const problem = await sandboxProblem(services, policyContext, settings);
  return { mode: mode(), sandbox_problem: problem };
}

/** Throws a `PalyraError` that says what is wrong with the rule's pattern. */
export async function validateRule({ kind, pattern }: RulePattern): Promise<void> {
  if (kind === "command" || kind === "unsandboxed") (await import("../shell/patterns.ts")).validatePattern(pattern);
  else if (isCallKind(kind)) validateCallPattern(kind, pattern);
  else if (kind === "fetch" || kind === "host")
    (await import("../policy/host-permissions.ts")).validateHostPattern(pattern);
  else if (kind === "memory") validateMemoryPattern(pattern);
  else validatePathPattern(pattern);
}

function savedRules(services: Services, policyContext: PolicyContext): PolicyRule[] {
  const ownRules = policyContext.runPolicy?.allow.map((rule): PolicyRule => ({ ...rule, effect: "allow" })) ?? [];
  return [...ownRules, ...rulesInForce(services, projectFolder(policyContext), policyContext.sessionId)];
}

function deniedReadsIn(services: Services, policyContext: PolicyContext, { approvals }: Settings): string[] {
  const saved = rulesInForce(services, projectFolder(policyContext), policyContext.sessionId);
  const denials = saved.filter(({ effect, kind }) => effect === "deny" && kind === "read");
  const written = approvals.deny.read.map((pattern): PolicyRule => ({ effect: "deny", kind: "read", pattern }));
  return withOriginalsDenied([...written, ...denials], policyContext.cwd).map(({ pattern }) => pattern);
}

async function needsOf(action: Action, place: Place, deniedReads: string[]): Promise<RequiredPermission[]> {
  if (action.type === "mcp") return mcpNeeds(action);
  if (action.type === "send") return sendNeeds(action);
  if (action.type === "node") return nodeNeeds(action);
  if (action.type === "remember") return memoryNeeds(action);
  if (action.type === "read") return readNeeds(action, place);
  if (action.type === "edit") return editNeeds(action, place);
  if (action.type === "connect") return (await import("../policy/host-permissions.ts")).connectNeeds(action);
  if (action.type === "fetch") return (await import("../policy/host-permissions.ts")).fetchNeeds(action);
  if (action.type === "command")
    return (await import("../policy/command-permissions.ts")).commandNeeds(action.command, place, deniedReads);
  return [];
}

/** No rule can settle it. */
function rulingOnPlanExit(mode: Mode): Pick<PolicyDecision, "outcome" | "reason"> {
  if (mode === "plan") return { outcome: "ask", reason: "It ends plan mode." };
  return { outcome: "deny", reason: "The session is not in plan mode." };
}

/** It would act long after the session, so no mode or rule stands in for a person. */
function rulingOnRoutine(mode: Mode, detail: string): Pick<PolicyDecision, "outcome" | "reason" | "subjectType"> {
  if (mode === "plan") return { outcome: "deny", reason: "Plan mode changes nothing.", subjectType: "routine" };
  return { outcome: "ask", reason: detail, subjectType: "routine" };
}

/** The rules are applied to each command where it runs. */
function rulingOnChecks(mode: Mode, doubt: string | undefined): Pick<PolicyDecision, "outcome" | "reason"> {
  if (doubt === undefined) return { outcome: "allow", reason: "The user asked for these checks." };
  if (mode === "plan") return { outcome: "deny", reason: "Plan mode changes nothing." };
  return mode === "full-access"
    ? { outcome: "allow", reason: "Full access allows it." }
    : { outcome: "ask", reason: doubt };
}

/** The rules in settings files that could apply. A broken one stops the run, as it might have denied the call. */
async function writtenRules({ approvals, sandbox }: Settings, needed: RuleKind[]): Promise<PolicyRule[]> {
  const kinds = RULE_KINDS.filter((kind) => needed.includes(kind));
  const rules = (["allow", "deny"] as const).flatMap((effect) =>
    kinds.flatMap((kind) => approvals[effect][kind].map((pattern) => ({ effect, kind, pattern }))),
  );
  for (const rule of rules) {
    await validateRule(rule).catch((error: unknown) => {
      const setting = `approvals.${rule.effect}.${rule.kind}`;
      throw new PalyraError("invalid", `The setting ${setting} in config.toml: ${toFailure(error).message}`);
    });
  }
  if (!needed.includes("host") || sandbox.allowed_hosts.length === 0) return rules;
  const { onAllPorts } = await import("../policy/host-permissions.ts");
  const listed = sandbox.allowed_hosts.map(onAllPorts);
  return [...rules, ...listed.map((pattern): PolicyRule => ({ effect: "allow", kind: "host", pattern }))];
}
