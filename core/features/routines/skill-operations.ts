import * as z from "zod";
import { builtInTools } from "../../agent/tools/built-in.ts";
import { outwardTools } from "../../agent/tools/outward.ts";
import { pageOf } from "../../base/page.ts";
import { operation } from "../../platform/operation.ts";
import { ROUTINE_TOOLS, skillsOf } from "./executions/run-policy.ts";

/** All that a routine's `tools` can name, but for the tools of MCP servers. */
export const list = operation({
  name: "skills.list",
  access: "viewer",
  reach: { cwd: "folder" },
  input: z.object({ cwd: z.string() }),
  output: pageOf(z.object({ id: z.string(), kind: z.enum(["tool", "skill", "command"]), description: z.string() })),
  async run(context, { cwd }) {
    const tools = ROUTINE_TOOLS.map((id) => ({
      id,
      kind: "tool" as const,
      description:
        [...builtInTools, ...outwardTools].find(({ name }) => name === id)?.spec().description ??
        "Give a task to a subagent.",
    }));
    const skills = (await skillsOf(context, cwd)).map(({ name, kind, description }) => ({
      id: name,
      kind,
      description,
    }));
    return { items: [...tools, ...skills], next: null };
  },
});
