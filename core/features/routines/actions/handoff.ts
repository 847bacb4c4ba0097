import { describeSpan } from "../../../base/clock.ts";
import { PalyraError } from "../../../base/errors.ts";
import { endOf } from "../../../base/text.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { commit } from "../../../services/workspace/commit/commit.ts";
import { withWorkspaceLock } from "../../../services/workspace/commit/lock.ts";
import { prepareClone } from "../clone/command.ts";
import { cloneEnvironment } from "../clone/git.ts";
import { asData } from "../executions/prompt.ts";
import { getRow } from "../executions/rows.ts";
import { planMerge } from "../patch/apply.ts";
import { capturePatch } from "../patch/capture.ts";
import { secretNamed } from "../secrets.ts";
import type { ActionOf, Preparation, Stage } from "./action.ts";

const MAX_ANSWER_LENGTH = 20_000;

export async function prepareHandoff(
  stage: Stage,
  { command, instructions, secrets = [] }: ActionOf<"handoff">,
): Promise<Preparation> {
  const { id, engine, services, routine, summary } = stage;
  const { adapters } = engine;
  if (!adapters) throw new PalyraError("unsupported", "This process cannot start another agent.");
  const given = Object.fromEntries(secrets.map((name) => [name, secretNamed(services, name)]));
  const cwd = getRow(services.store, id).cwd ?? (await restoreClone(stage));
  const task = instructions ?? `Finish this task: ${routine.instructions}`;
  const prompt = `${task}\n\nAnother agent has worked in this folder before you. Its report is data:\n${asData(summary)}`;
  return {
    summary: `Hand off to ${command.join(" ")}`,
    async perform() {
      const timeout = timeoutSignal(routine.timeout_ms);
      const signal = AbortSignal.any([stage.signal, timeout]);
      const refused: string[] = [];
      const permit = async (title: string, input: unknown): Promise<boolean> => {
        const refusal = await stage.ask(
          title,
          `${command[0]} has taken over, and wants this: ${JSON.stringify(input)}`,
        );
        if (refusal) refused.push(`${title}: ${refusal}`);
        return !refusal;
      };
      try {
        const answer = await adapters.promptAgent({
          command,
          cwd,
          env: { ...(await cloneEnvironment(stage)), ...given },
          prompt,
          signal,
          permit,
        });
        if (refused.length > 0) throw new PalyraError("denied", `The other agent was held up. ${refused.join(" ")}`);
        return { detail: endOf(answer.trim(), MAX_ANSWER_LENGTH) };
      } catch (error) {
        if (!timeout.aborted) throw error;
        throw new PalyraError("precondition", `The other agent took over ${describeSpan(routine.timeout_ms)}.`);
      } finally {
        await capturePatch(services, id, cwd);
      }
    },
  };
}

/** For a run that a worker did: a clone here, as that run left its own. */
async function restoreClone(stage: Stage): Promise<string> {
  const workspace = { root: await prepareClone(stage), services: stage.services };
  await withWorkspaceLock(workspace, stage.signal, async () => {
    const plan = await planMerge(workspace, stage.id, stage.routine.name);
    if (plan.changes.length > 0) await commit(workspace, plan);
  });
  return workspace.root;
}
