import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { asTitle, chosenAnswer, type Question } from "../../schema/action.ts";
import { tool } from "./tool.ts";

const NOBODY = "Nobody is there to answer. Take the safest reasonable choice, and say in your answer what you assumed.";

/**
 * In a chat, the run ends with the question, and the answer is the next prompt. Nothing waits in memory, so the
 * question can still be answered after a cancel or a restart, and from any client. In an execution, the question waits
 * in the inbox, and the answer is the call's result.
 */
export const askUser = tool({
  name: "ask_user",
  description: "Ask the user to decide something that only they can. Never ask for a secret.",
  input: z.object({
    question: z.string().trim().min(1).max(4000),
    options: z.array(z.string().trim().min(1).max(500)).max(9).optional(),
  }),
  plan({ question, options = [] }, { audience, runPolicy }) {
    const action: Question = { type: "question", question, options };
    const title = asTitle(`Ask: ${question}`);
    if (runPolicy) {
      return {
        title,
        action,
        execute: async ({ authorization }) => ({ output: chosenAnswer(action, authorization.answer ?? "") }),
      };
    }
    if (audience !== "chat") throw new PalyraError("precondition", NOBODY);
    const numbered = options.length > 0 ? ", with its options numbered from 1" : "";
    return {
      title,
      action,
      execute: async () => ({ output: `The question is shown${numbered}. The user's reply follows.`, endsRun: true }),
    };
  },
});
