import * as z from "zod";

const Hook = z.strictObject({
  command: z.string().trim().min(1).max(100_000),
  timeout_seconds: z.number().positive().max(86_400).default(60),
});
export type Hook = z.output<typeof Hook>;

const ToolName = z
  .string()
  .trim()
  .regex(/^[^*|,\s]*[^|,\s]$/, "give one tool's name, which may end in *");

/** Without `tools`, it is for every tool. */
const ToolHook = Hook.extend({ tools: z.array(ToolName).min(1).optional() });
export type ToolHook = z.output<typeof ToolHook>;

export const hookSettings = {
  hooks: z
    .strictObject({
      before_tool: z.array(ToolHook).default([]),
      after_tool: z.array(ToolHook).default([]),
      run_end: z.array(Hook).default([]),
    })
    .prefault({}),
};
