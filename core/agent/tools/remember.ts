import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { PalyraError } from "../../base/errors.ts";
import { excerpt } from "../../base/text.ts";
import { MAX_TITLE_LENGTH } from "../../schema/action.ts";
import { cleanText, MAX_NOTE_LENGTH, NOTE_SCOPES } from "../../schema/note.ts";
import { tool } from "./tool.ts";

export const remember = tool({
  name: "remember",
  description: "Save one lasting fact or preference for later sessions.",
  input: z.object({
    text: z.string().max(MAX_NOTE_LENGTH),
    scope: choice(NOTE_SCOPES).optional().describe("workspace, or user for all projects"),
  }),
  plan({ text: given, scope = "workspace" }, { host }) {
    const text = cleanText(given);
    if (!text) throw new PalyraError("invalid", "There is nothing to remember: the text is empty.");
    const where = scope === "user" ? "every workspace" : "this workspace";
    return {
      title: excerpt(`Remember for ${where}: ${text}`, MAX_TITLE_LENGTH),
      action: { type: "remember", scope, text },
      async execute() {
        const { items, added, warnings } = await host.remember(text, scope);
        const ids = items.map(({ id }) => id.slice(0, 8)).join(", ");
        return { output: [`${added > 0 ? "Saved" : "Already saved"} as note ${ids}.`, ...warnings].join("\n") };
      },
    };
  },
});
