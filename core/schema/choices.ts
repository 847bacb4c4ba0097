import type { Effect, RuleKind, RulePattern, Scope, SuggestedRules } from "./approval.ts";

const VERBS: Record<RuleKind, string> = {
  command: "",
  unsandboxed: "",
  edit: "editing ",
  read: "reading ",
  secret: "reading the secret ",
  mcp: "the MCP tool ",
  fetch: "fetching from ",
  host: "connecting to ",
  memory: "saving notes at the scope ",
  send: "messages to ",
  node: "the capability ",
};

export type ChoiceId = "allow-once" | "allow-session" | "allow-always" | "reject-once" | "reject-always";

export interface Choice {
  id: ChoiceId;
  /** Shows the rules that it would save. */
  label: string;
  decision: Effect;
  scope: Scope;
}

/** The answers that every prompt offers. One that would save a rule is left out where there is none to save. */
export function choicesFor(offers: SuggestedRules): Choice[] {
  const [allowed, denied] = [describeRules(offers.allow), describeRules(offers.deny)];
  const choices: Choice[] = [
    { id: "allow-once", label: "Allow once", decision: "allow", scope: "once" },
    { id: "allow-session", label: `Allow ${allowed} in this session`, decision: "allow", scope: "session" },
    { id: "allow-always", label: `Always allow ${allowed} in this project`, decision: "allow", scope: "always" },
    { id: "reject-once", label: "Deny", decision: "deny", scope: "once" },
    { id: "reject-always", label: `Always deny ${denied} in this project`, decision: "deny", scope: "always" },
  ];
  return choices.filter(({ decision, scope }) => scope === "once" || offers[decision].length > 0);
}

export function describeRules(rules: RulePattern[]): string {
  return rules.map(describeRule).join(", ");
}

function describeRule({ kind, pattern }: RulePattern): string {
  if (kind === "edit" && pattern === "**") return "all edits";
  return `${VERBS[kind]}\`${pattern}\`${kind === "unsandboxed" ? " outside the sandbox" : ""}`;
}
