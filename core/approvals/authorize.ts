import { projectSettings } from "../config/project.ts";
import { homeOf } from "../runs/charter.ts";
import type { Services } from "../services.ts";
import type { Regime, Resolution, Verdict } from "./approval.ts";
import type { Clerk, Planned } from "./clerk.ts";
import { judge, type Judgement, regimeOf, rejudge } from "./policy/judge.ts";
import type { PolicyRule } from "./policy/policy.ts";

const ADVICE =
  "Nothing was done. Do not try to get the same effect another way; go on without it, or say what you need.";

export async function currentRegime(services: Services, clerk: Clerk): Promise<Regime> {
  const venue = await clerk.venue();
  return regimeOf(services, venue, projectSettings(services, homeOf(venue)).settings);
}

/** Records the proposal and decides it: by policy, or else by whoever answers first. */
export async function authorize(
  services: Services,
  clerk: Clerk,
  proposal: Planned,
  withdrawn?: AbortSignal,
): Promise<Verdict> {
  const { action } = proposal;
  const judgement = await judge(services, await clerk.venue(), action);
  const resolution = await clerk.file(proposal, judgement, withdrawn);
  if (!resolution) return verdictOf(judgement);
  if (resolution.decision !== "allow")
    return { allowed: false, message: denial(resolution, action.type === "connect" ? "connection" : "call") };

  // During the wait the user may have switched to plan mode, or added a deny rule.
  const latest = await rejudge(services, await clerk.venue(), action, judgement.needs);
  const { outcome, deniedReads } = latest;
  const pathRules = [...(latest.sandboxed ? latest : judgement).pathRules, ...allowedSecrets(judgement)];
  if (outcome !== "deny") return verdictOf({ ...judgement, deniedReads, pathRules }, resolution.keep ?? undefined);
  await clerk.overrule(proposal, latest);
  return verdictOf(latest);
}

/** The sandbox shows an approved command the secrets that its approval named. */
function allowedSecrets({ needs }: Judgement): PolicyRule[] {
  const patterns = needs.flatMap((need) => (need.kind === "secret" && need.suggest("allow")) || []);
  return patterns.map((pattern) => ({ effect: "allow", kind: "secret", pattern }));
}

function verdictOf(judgement: Judgement, keep?: string[]): Verdict {
  const { outcome, reason, needs, sandboxed, deniedReads: denied_reads, pathRules } = judgement;
  if (outcome === "deny") return { allowed: false, message: `This call was denied. ${reason}\n${ADVICE}` };
  const path_rules = pathRules.map(({ effect, kind, pattern }) => ({ effect, kind, pattern }));
  return { allowed: true, keep, sandboxed, read_only: !needs.some((need) => need.changes), denied_reads, path_rules };
}

function denial({ decision, reason }: Resolution, what: string): string {
  const cause =
    decision === "deny" ? `The user denied this ${what}.` : `This ${what} was denied, as it needs an approval.`;
  return [cause, reason && `Reason: ${reason}`, ADVICE].filter(Boolean).join("\n");
}
