import * as z from "zod";
import { excerpt } from "../../base/text.ts";
import type { EventOf } from "../../schema/events.ts";
import { type Tool, tool, type ToolResult } from "./tool.ts";

const MAX_TASK_LENGTH = 100_000;
const TITLE_LENGTH = 80;

const Input = z.object({
  task: z.string().trim().min(1).max(MAX_TASK_LENGTH).describe("All that it needs to know"),
  title: z.string().optional(),
});

export type Delegation = Omit<EventOf<"subagent.started">, "type">;

export function delegateTool(start: (delegation: Delegation) => Promise<ToolResult>): Tool {
  return tool({
    name: "delegate",
    description:
      "Give a self-contained task, such as a wide search, to a subagent with your tools and an empty context. You get only its report.",
    input: Input,
    plan(input) {
      const { task } = input;
      const title = excerpt(input.title?.trim() || task, TITLE_LENGTH);
      return {
        title: `Subagent: ${title}`,
        action: { type: "delegate", task },
        execute: ({ callId }) => start({ call_id: callId, title, task }),
      };
    },
  });
}
