import * as z from "zod";
import { asTitle } from "../../schema/action.ts";
import { tool } from "./tool.ts";

const Proposed = z.object({
  name: z.string(),
  schedule: z.string().describe('Such as "every weekday at 9"'),
  instructions: z.string(),
  setup: z.string().optional().describe("Command that installs dependencies"),
  allow: z.array(z.string()).optional().describe('Commands it must run unasked, such as "npm test"'),
});
export type ProposedRoutine = z.infer<typeof Proposed>;

export interface RoutineApi {
  /** Checks a routine, and describes it as it would be saved. With `save`, saves it too. */
  routine(proposed: ProposedRoutine, save: boolean): Promise<string>;
}

export const proposeRoutine = tool({
  name: "propose_routine",
  description: "Propose a task to run unattended on a schedule, in a clone. Only when the user asks for that.",
  input: Proposed,
  async plan(proposed, { host }) {
    return {
      title: asTitle(`Create the routine "${proposed.name}"`),
      action: { type: "routine", detail: await host.routine(proposed, false) },
      execute: async () => ({ output: await host.routine(proposed, true) }),
    };
  },
});
