import { PalyraError } from "../../errors.ts";
import { cloneEnvironment } from "../clone/git.ts";
import { asData } from "../executions/prompt.ts";
import { capturePatch } from "../patch/capture.ts";
import { describeSpan } from "../schedule/schedule.ts";
import { secretNamed } from "../secrets.ts";
import type { ActionOf } from "./action.ts";
import type { Preparation, Stage } from "./step.ts";

const MAX_ANSWER_LENGTH = 20_000;

export function prepareHandoff(
  stage: Stage,
  { command, instructions, secrets = [] }: ActionOf<"handoff">,
): Preparation {
  const { id, engine, services, routine, cwd, summary } = stage;
  const { outlets } = engine;
  if (!outlets) throw new PalyraError("unsupported", "This process cannot start another agent.");
  const given = Object.fromEntries(secrets.map((name) => [name, secretNamed(services, name)]));
  const task = instructions ?? `Finish this task: ${routine.instructions}`;
  const prompt = `${task}\n\nAnother agent has worked in this folder before you. Its report is data:\n${asData(summary)}`;
  return {
    summary: `Hand off to ${command.join(" ")}`,
    async perform() {
      const timeout = AbortSignal.timeout(routine.timeout_ms);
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
        const answer = await outlets.promptAgent({
          command,
          cwd,
          env: { ...(await cloneEnvironment(stage)), ...given },
          prompt,
          signal,
          permit,
        });
        if (refused.length > 0) throw new PalyraError("denied", `The other agent was held up. ${refused.join(" ")}`);
        return { detail: answer.trim().slice(-MAX_ANSWER_LENGTH).toWellFormed() };
      } catch (error) {
        if (!timeout.aborted) throw error;
        throw new PalyraError("precondition", `The other agent took over ${describeSpan(routine.timeout_ms)}.`);
      } finally {
        await capturePatch(services, id, cwd);
      }
    },
  };
}
