import type { Services } from "../../platform/services.ts";
import type { Action } from "../../schema/action.ts";
import {
  type ApprovalAnswer,
  type Authorization,
  describeUnanswered,
  type EffectiveMode,
  withAdvice,
} from "../../schema/approval.ts";
import { projectFolder } from "../../schema/run-policy.ts";
import type { PolicyRule } from "../policy/policy.ts";
import { projectSettings } from "../settings/project.ts";
import { effectiveModeOf, evaluate, type Evaluation, reevaluate } from "./evaluate.ts";
import type { ApprovalRecorder, Planned } from "./recorder.ts";

const ADVICE = "Do not try to get the same effect another way; go on without it, or say what you need.";
const NO_ANSWER_ADVICE =
  "Do not ask again. Take the safest choice and say what you assumed, or stop and say what you need to know.";

export async function currentMode(services: Services, recorder: ApprovalRecorder): Promise<EffectiveMode> {
  const policyContext = await recorder.policyContext();
  return effectiveModeOf(services, policyContext, projectSettings(services, projectFolder(policyContext)).settings);
}

export async function onlyReads(services: Services, recorder: ApprovalRecorder, action: Action): Promise<boolean> {
  return changesNothing(await evaluate(services, await recorder.policyContext(), action));
}

/** Records the proposal and decides it: by policy, or else by whoever answers first. */
export async function authorize(
  services: Services,
  recorder: ApprovalRecorder,
  proposal: Planned,
  withdrawn?: AbortSignal,
): Promise<Authorization> {
  const evaluateNow = async (): Promise<Evaluation> =>
    evaluate(services, await recorder.policyContext(), proposal.action);
  const wasAsking = recorder.questions.isBusy;
  const evaluation = await evaluateNow();
  if (evaluation.outcome !== "ask") return decide(services, recorder, proposal, evaluation);
  const mayBeStale = wasAsking || recorder.questions.isBusy;
  return recorder.questions.run(async () => {
    // The answer to an earlier question may have saved a rule that settles this one.
    return decide(services, recorder, proposal, mayBeStale ? await evaluateNow() : evaluation, withdrawn);
  });
}

async function decide(
  services: Services,
  recorder: ApprovalRecorder,
  proposal: Planned,
  evaluation: Evaluation,
  withdrawn?: AbortSignal,
): Promise<Authorization> {
  const { action } = proposal;
  const answer = await recorder.record(proposal, evaluation, withdrawn);
  if (!answer) return toAuthorization(evaluation);
  if ("status" in answer) return { allowed: false, ...answer };
  if (answer.decision === "interrupted") {
    return {
      allowed: false,
      status: "failed",
      message: `Nothing ran. ${answer.reason} Look again before you repeat it.`,
    };
  }
  if (action.type === "question") return replyOf(answer);
  if (answer.decision !== "allow")
    return { allowed: false, message: denial(answer, action.type === "connect" ? "connection" : "call") };

  // During the wait the user may have switched to plan mode, or added a deny rule.
  const latest = await reevaluate(services, await recorder.policyContext(), action, evaluation.needs);
  const { outcome, deniedReads } = latest;
  const pathRules = [...(latest.sandboxed ? latest : evaluation).pathRules, ...allowedSecrets(evaluation)];
  if (outcome !== "deny") return toAuthorization({ ...evaluation, deniedReads, pathRules }, answer.keep ?? undefined);
  await recorder.recordDenial(proposal, latest);
  return toAuthorization(latest);
}

function replyOf({ decision, reason }: ApprovalAnswer): Authorization {
  if (decision === "allow") return { allowed: true, answer: reason ?? "" };
  const declined = `The user declined to answer.${reason ? `\nReason: ${reason}` : ""}`;
  const cause = decision === "deny" ? declined : "Nobody is there to answer.";
  return { allowed: false, message: withAdvice(cause, NO_ANSWER_ADVICE) };
}

/** The sandbox shows an approved command the secrets that its approval named. */
function allowedSecrets({ needs }: Evaluation): PolicyRule[] {
  const patterns = needs.flatMap((need) => (need.kind === "secret" && need.suggest("allow")) || []);
  return patterns.map((pattern) => ({ effect: "allow", kind: "secret", pattern }));
}

function toAuthorization(evaluation: Evaluation, keep?: string[]): Authorization {
  const { outcome, reason, sandboxed, deniedReads: denied_reads, pathRules } = evaluation;
  const advice = evaluation.mayRetry ? "" : ADVICE;
  if (outcome === "deny") return { allowed: false, message: withAdvice(`This call was denied. ${reason}`, advice) };
  const path_rules = pathRules.map(({ effect, kind, pattern }) => ({ effect, kind, pattern }));
  return { allowed: true, keep, sandboxed, read_only: changesNothing(evaluation), denied_reads, path_rules };
}

function changesNothing({ needs }: Evaluation): boolean {
  return !needs.some((need) => need.changes);
}

function denial({ decision, reason }: ApprovalAnswer, what: string): string {
  if (decision === "expired") return withAdvice(describeUnanswered({ reason }, what), ADVICE);
  const cause =
    decision === "deny" ? `The user denied this ${what}.` : `This ${what} was denied, as it needs an approval.`;
  return withAdvice(reason ? `${cause}\nReason: ${reason}` : cause, ADVICE);
}
