import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { tool } from "./tool.ts";

const NOBODY = "Nobody is there to approve it, so the mode stays. Give the plan as your answer.";

/** The approval itself switches the mode, in the name of whoever gave it. */
export const exitPlanMode = tool({
  name: "exit_plan_mode",
  description: "In plan mode, show your finished plan (Markdown) and ask to start on it.",
  input: z.object({ plan: z.string().trim().min(1) }),
  plan({ plan }, { settings, audience }) {
    if (audience === "nobody") throw new PalyraError("precondition", NOBODY);
    const { default_mode: usual } = settings.approvals;
    // Agreeing to a plan never grants full access.
    const mode = usual === "plan" || usual === "full-access" ? "ask" : usual;
    return {
      title: `Start on this plan, in the mode ${mode}`,
      action: { type: "exit_plan", plan, mode },
      execute: async () => ({ output: "Plan mode is over. Carry out the plan." }),
    };
  },
});
