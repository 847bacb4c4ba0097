import * as z from "zod";
import { count } from "../../base/text.ts";
import type { Mode } from "../../schema/modes.ts";
import { tool } from "./tool.ts";

export interface NewTask {
  prompt: string;
  verify: string[];
}

/** Each returns the words for the user or the model. */
export interface TaskApi {
  /** Checks the tasks, and says all that they would do. */
  describeTasks(tasks: NewTask[]): Promise<string>;
  /** Starts them for whoever sent the run's prompt, in the mode `auto` unless another is given. */
  startTasks(tasks: NewTask[], mode?: Mode): Promise<string>;
  listTasks(): Promise<string>;
}

export const proposeTasks = tool({
  name: "propose_tasks",
  description:
    "Propose to split large work into independent tasks, each run unattended in a clone. They see only their prompt.",
  input: z.object({
    tasks: z.array(
      z.object({
        prompt: z.string(),
        verify: z.array(z.string()).optional().describe("Check commands, if not the project's"),
      }),
    ),
  }),
  async plan(input, { host, settings }) {
    // Settled here, so that what starts is what was shown.
    const tasks = input.tasks.map(({ prompt, verify }) => ({
      prompt,
      verify: verify?.length ? verify : settings.verify.commands,
    }));
    return {
      title: `Start ${count(tasks.length, "task")}`,
      action: { type: "routine", detail: await host.describeTasks(tasks) },
      execute: async () => ({ output: await host.startTasks(tasks) }),
    };
  },
});
