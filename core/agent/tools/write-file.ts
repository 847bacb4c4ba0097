import * as z from "zod";
import { tool } from "./tool.ts";

export const writeFile = tool({
  name: "write_file",
  description: "Create a file, with any folders that it needs, or replace all the text of one that you have read.",
  input: z.object({ path: z.string().min(1), content: z.string() }),
  async plan({ path, content }, context) {
    const { changeFiles } = await import("./change-files.ts");
    return changeFiles([{ operation: "update", path, content: { type: "rewrite", text: content } }], context);
  },
});
