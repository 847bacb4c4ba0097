import * as z from "zod";
import { choice } from "../../base/choice.ts";
import type { Mutex } from "../../base/mutex.ts";
import { excerpt } from "../../base/text.ts";
import { type SubagentKind, SUBAGENTS } from "../../schema/action.ts";
import { type Tool, tool, type ToolResult } from "./tool.ts";

const MAX_TASK_LENGTH = 100_000;
const TITLE_LENGTH = 80;

const Input = z.object({
  task: z.string().trim().min(1).max(MAX_TASK_LENGTH).describe("All that it needs to know"),
  title: z.string().optional(),
  agent: choice(SUBAGENTS).optional().meta({ enum: SUBAGENTS }),
});

export interface Delegation {
  call_id: string;
  title: string;
  task: string;
  agent: SubagentKind;
}

export function delegateTool(start: (delegation: Delegation, writersTurn?: Mutex) => Promise<ToolResult>): Tool {
  return tool({
    name: "delegate",
    description:
      "Give a self-contained task to a subagent with an empty context. You get only its report. An explore agent can only read. A general one, the default, has your tools. Those of one reply run together, each general one in its own copy, which is then merged: give them separate files.",
    canRunTogether: true,
    input: Input,
    plan(input, { writersTurn }) {
      const { task, agent = "general" } = input;
      const title = excerpt(input.title?.trim() || task, TITLE_LENGTH);
      return {
        title: `${agent === "explore" ? "Explore" : "Subagent"}: ${title}`,
        action: { type: "delegate", task, agent },
        execute: ({ callId }) => start({ call_id: callId, title, task, agent }, writersTurn),
      };
    },
  });
}
