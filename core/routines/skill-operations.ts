import * as z from "zod";
import { operation } from "../operation.ts";
import { pageOf } from "../page.ts";
import { builtInTools } from "../tools/built-in.ts";
import { outwardTools } from "../tools/outward.ts";
import { ROUTINE_TOOLS, skillsOf } from "./executions/terms.ts";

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
