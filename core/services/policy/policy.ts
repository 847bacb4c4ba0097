import type {
  Effect,
  EffectiveMode,
  RuleKind,
  RulePattern,
  SubjectType,
  SuggestedRules,
} from "../../schema/approval.ts";
import { describeRules } from "../../schema/choices.ts";
import type { RequiredPermission } from "./permission.ts";

/** A rule that is longer could not be read in a prompt, and would hardly match again. */
const MAX_OFFER_LENGTH = 200;
const MAX_OFFERS = 8;

const LEAVES_SANDBOX = "It would run outside the sandbox.";

const SUBJECT_TYPES: Partial<Record<RuleKind, SubjectType>> = {
  secret: "secret_access",
  send: "channel_send",
  node: "node_capability",
};
/** Full access is for containers, and these reach out of one with the user's own authority. */
const BEYOND_FULL_ACCESS: RuleKind[] = ["send", "node"];

export interface PolicyRule extends RulePattern {
  effect: Effect;
}

export interface Circumstances extends EffectiveMode {
  rules: PolicyRule[];
  /** For a command: whether the model wants it in the sandbox, where there is one, or outside. */
  placement?: "inside" | "outside";
}

export interface PolicyDecision {
  /** `harmless` allows too: the action needs nobody's leave. */
  outcome: "harmless" | "allow" | "ask" | "deny";
  reason: string;
  subjectType: SubjectType;
  /** The rules that settled it. */
  rules: PolicyRule[];
  offers: SuggestedRules;
  /** It is allowed only inside the sandbox. */
  sandboxed: boolean;
  /** It is denied only as it is written, and the reason says how to write it. */
  mayRetry?: boolean;
}

/** The whole policy. It reads nothing but its arguments. */
export function applyPolicy(given: RequiredPermission[], circumstances: Circumstances): PolicyDecision {
  const { mode, rules, placement, sandbox_problem } = circumstances;
  const hasSandbox = mode === "auto" && placement !== undefined && sandbox_problem === undefined;
  // Read-only commands go in too: an earlier command may have planted a program where they would run it.
  const sandboxed = hasSandbox && placement === "inside" && given.every(canStayInside);
  const leavesSandbox = hasSandbox && !sandboxed;
  const needs = leavesSandbox ? outsideSandbox(given) : given;

  const ruleFor = (need: RequiredPermission, effect: Effect): PolicyRule | undefined =>
    rules.find(
      (rule) => rule.effect === effect && appliesTo(rule, need, sandboxed) && need.matches(rule.pattern, effect),
    );
  const rulesFor = (some: RequiredPermission[], effect: Effect): PolicyRule[] => [
    ...new Set(some.flatMap((need) => ruleFor(need, effect) ?? [])),
  ];
  const ruling = (
    outcome: PolicyDecision["outcome"],
    reason: string,
    more?: Partial<PolicyDecision>,
  ): PolicyDecision => ({
    outcome,
    reason,
    subjectType: needs.flatMap(({ kind }) => SUBJECT_TYPES[kind] ?? [])[0] ?? "tool",
    rules: [],
    offers: { allow: [], deny: [] },
    sandboxed,
    ...more,
  });

  const denying = rulesFor(needs, "deny");
  if (denying.length > 0) {
    const wayOut = needs.find((need) => ruleFor(need, "deny"))?.wayOut ?? "";
    return ruling("deny", `A rule denies ${describeRules(denying)}. ${wayOut}`.trim(), {
      rules: denying,
      sandboxed: false,
    });
  }
  // A yes to one change must not let a whole build out with it.
  const along = leavesSandbox && placement === "inside" && given.find((need) => need.runsCode);
  if (along) {
    const wayOut = "Make that change in a command of its own, or set outside_sandbox if all of it has to leave.";
    const cause = causes(given.filter((need) => !canStayInside(need)));
    return ruling("deny", `${cause} That would take \`${along.subject}\` out of the sandbox too. ${wayOut}`, {
      mayRetry: true,
    });
  }
  const change = needs.find((need) => need.changes);
  if (mode === "plan" && change) return ruling("deny", `Plan mode changes nothing. ${causes([change])}`.trim());

  const caused = needs.filter((need) => need.cause !== undefined);
  const wanted = sandboxed ? caused.filter((need) => need.staysInSandbox || !isConfinable(need)) : caused;
  if (sandboxed && wanted.length === 0)
    return ruling(caused.length > 0 ? "allow" : "harmless", "It runs in the sandbox.");
  if (wanted.length === 0 && leavesSandbox) return ruling("ask", LEAVES_SANDBOX);
  if (wanted.length === 0) return ruling("harmless", "It only reads, inside the workspace.");
  const staysHere = wanted.every(({ kind }) => !BEYOND_FULL_ACCESS.includes(kind));
  if (mode === "full-access" && staysHere) return ruling("allow", "Full access allows it.");

  const editsAreFree = mode === "accept-edits" || mode === "auto";
  const beyondMode = wanted.filter((need) => need.guarded || !(editsAreFree && ["edit", "memory"].includes(need.kind)));
  if (beyondMode.length === 0) return ruling("allow", `The mode ${mode} allows edits in the workspace.`);
  const open = beyondMode.filter((need) => need.guarded || !ruleFor(need, "allow"));
  if (open.length === 0) {
    const allowing = rulesFor(beyondMode, "allow");
    return ruling("allow", `A rule allows ${describeRules(allowing)}.`, { rules: allowing });
  }

  let reason = causes(open);
  if (leavesSandbox && !reason.includes(LEAVES_SANDBOX)) reason += ` ${LEAVES_SANDBOX}`;
  if (mode === "auto" && placement && !hasSandbox) reason += " There is no sandbox to run it in.";
  return ruling("ask", reason, { offers: { allow: offer(open, "allow"), deny: offer(open, "deny") } });
}

/** Some commands need leave and still run inside. A secret that is allowed is shown to the command there. */
function canStayInside(need: RequiredPermission): boolean {
  return need.staysInSandbox === true || need.kind === "secret" || isConfinable(need);
}

/** The sandbox hides Palyra's state, so a command that would read it needs no leave there. */
function isConfinable({ kind, cause, guarded }: RequiredPermission): boolean {
  return cause === undefined || kind === "read" || (kind === "command" && !guarded);
}

/** A part that only reads, such as `| tail`, may go along with one that is allowed outside, but may not leave by itself. */
function outsideSandbox(needs: RequiredPermission[]): RequiredPermission[] {
  const onlyReads = needs.every(({ kind, cause }) => kind !== "command" || cause === undefined);
  return needs.map((need) =>
    need.kind === "command" ? { ...need, kind: "unsandboxed", cause: onlyReads ? LEAVES_SANDBOX : need.cause } : need,
  );
}

/** A rule that allows a command does not let it leave the sandbox, since the model can edit what the command runs. */
function appliesTo({ kind, effect }: PolicyRule, need: RequiredPermission, sandboxed: boolean): boolean {
  if (kind === "unsandboxed" && need.kind === "command") return !sandboxed;
  if (kind === "command" && need.kind === "unsandboxed") return effect === "deny";
  if (kind === "fetch" && need.kind === "host") return effect === "deny";
  return kind === need.kind;
}

/** The gravest come first, since a long list is cut. */
function causes(needs: RequiredPermission[]): string {
  const gravity = (need: RequiredPermission): number => (need.guarded ? 2 : Number(need.kind === "secret"));
  const sorted = needs.toSorted((a, b) => gravity(b) - gravity(a));
  const sentences = [...new Set(sorted.flatMap((need) => need.cause ?? []))];
  return [...sentences.slice(0, 3), ...(sentences.length > 3 ? [`And ${sentences.length - 3} more.`] : [])].join(" ");
}

/** All or none: rules that left a need open would ask again for the very same call. */
function offer(open: RequiredPermission[], effect: Effect): RulePattern[] {
  const offers = new Map<string, RulePattern>();
  for (const need of open) {
    const pattern = need.guarded && effect === "allow" ? undefined : need.suggest(effect);
    if (pattern === undefined || pattern.length > MAX_OFFER_LENGTH || /\p{C}/u.test(pattern)) return [];
    offers.set(`${need.kind} ${pattern}`, { kind: need.kind, pattern });
  }
  return offers.size > MAX_OFFERS ? [] : [...offers.values()];
}
