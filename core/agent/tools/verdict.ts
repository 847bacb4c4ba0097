import * as z from "zod";
import { tool } from "./tool.ts";

export const Verdict = z.object({
  noteworthy: z.boolean(),
  withhold: z.array(z.string()).optional().describe("Actions, by type, that must not follow"),
});
export type Verdict = z.infer<typeof Verdict>;

/** It changes nothing: the execution reads the last such call from the journal. */
export const verdictTool = tool({
  name: "verdict",
  description: "Say whether this run's result is worth a person's attention. Unless you say otherwise, it is.",
  input: Verdict,
  plan: ({ noteworthy }) => ({
    title: noteworthy ? "Verdict: noteworthy" : "Verdict: not noteworthy",
    action: { type: "lookup" },
    execute: async () => ({ output: "Recorded. End with your summary." }),
  }),
});
