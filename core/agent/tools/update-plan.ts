import * as z from "zod";
import { PlanStep } from "../../schema/action.ts";
import { tool } from "./tool.ts";

export const updatePlan = tool({
  name: "update_plan",
  description:
    "Show the user your plan for a task of three or more steps. Send all the steps each time, as they start and finish.",
  input: z.object({ steps: z.array(PlanStep).max(50) }),
  plan: ({ steps }) => ({
    title: `Plan: ${steps.find((step) => step.status !== "completed")?.text ?? "all done"}`,
    action: { type: "plan", steps },
    execute: async () => ({ output: "The plan is shown." }),
  }),
});
