import * as z from "zod";
import { tool } from "./tool.ts";

export const editFile = tool({
  name: "edit_file",
  description:
    "Replace text in a file. old_text must match in one place: quote it exactly, without line numbers, and with enough around it to be unique.",
  input: z.object({
    path: z.string().min(1),
    old_text: z.string(),
    new_text: z.string(),
    replace_all: z.boolean().optional().describe("Replace every match"),
  }),
  async plan({ path, old_text: oldText, new_text: newText, replace_all: all = false }, context) {
    const { changeFiles } = await import("./change-files.ts");
    return changeFiles([{ operation: "update", path, content: { type: "replace", oldText, newText, all } }], context);
  },
});
