import type { ProposedRoutine } from "../../agent/tools/propose-routine.ts";
import { validate } from "../../base/errors.ts";
import { formatUsd } from "../../base/text.ts";
import type { Services } from "../../platform/services.ts";
import { describeRules } from "../../schema/choices.ts";
import type { RunContext } from "../../schema/run-policy.ts";
import { lastRunEvent } from "../../services/sessions/journal.ts";
import { getSession } from "../../services/sessions/sessions.ts";
import { toRule } from "./routine.ts";
import { draftRoutine, RoutineChange, storeRoutine } from "./save.ts";
import { describeTriggers, routineStatusOf } from "./status.ts";
import { warningsFor } from "./warnings.ts";

/** A routine that the model proposes has the defaults. Actions and destinations are for a person to add. */
export async function takeProposal(
  services: Services,
  run: RunContext,
  { schedule, ...proposed }: ProposedRoutine,
  save: boolean,
): Promise<string> {
  const { store } = services;
  const { model } = getSession(store, run.sessionId);
  const fields = { ...proposed, model, workspace: run.cwd, triggers: [{ type: "cron", expression: schedule }] };
  const draft = await draftRoutine(services, validate(RoutineChange, fields, "The routine"));
  const { instructions, setup, allow, mode, max_usd } = draft.definition;
  if (!save) {
    return [
      `It would run unattended in a clone, in the mode ${mode}, for at most ${formatUsd(max_usd)} each time.`,
      `When: ${describeTriggers(draft.definition)}.`,
      ...(setup ? [`Its setup, which runs outside the sandbox: ${JSON.stringify(setup)}.`] : []),
      ...(allow.length > 0 ? [`It may do these unasked: ${describeRules(allow.map(toRule))}.`] : []),
      `Its instructions: ${JSON.stringify(instructions)}`,
    ].join(" ");
  }
  // Whoever approved it owns it.
  const approval = lastRunEvent(store, run.runId, ["approval.resolved"]);
  if (approval?.type !== "approval.resolved") throw new Error("A routine was about to be saved with no approval.");
  const routine = storeRoutine(services, approval, draft);
  const { description, next_runs } = routineStatusOf(services, routine);
  return [
    `Saved as ${routine.id}: ${description}. Next: ${next_runs.join(", ")}.`,
    ...(await warningsFor(services, routine)),
  ].join("\n");
}
