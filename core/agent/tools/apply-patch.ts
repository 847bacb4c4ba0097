import * as z from "zod";
import { tool } from "./tool.ts";

export const applyPatch = tool({
  name: "apply_patch",
  description: `Add, change, move or delete several files at once: all of it applies, or none. Give a unified diff, or:
*** Begin Patch
*** Add File: a.txt
+line
*** Update File: b.txt
*** Move to: c.txt (optional)
@@ optional line above the hunk, such as a function's heading
 context
-removed
+added
*** Delete File: d.txt
*** End Patch
Give each hunk enough context to be unique.`,
  input: z.object({ patch: z.string() }),
  async plan({ patch }, context) {
    const { readPatch } = await import("../../services/workspace/plan/plan.ts");
    const { changeFiles } = await import("./change-files.ts");
    return changeFiles(readPatch(Buffer.from(patch), context.settings.patches), context);
  },
});
