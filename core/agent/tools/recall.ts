import * as z from "zod";
import { excerpt } from "../../base/text.ts";
import { MAX_TITLE_LENGTH } from "../../schema/action.ts";
import { NOTES_HEADING, quoteNote } from "../../services/memory/quote.ts";
import { tool } from "./tool.ts";

const MAX_NOTES = 8;

export const recall = tool({
  name: "recall",
  description: "Search the notes saved by the user and in earlier sessions.",
  canRunTogether: true,
  input: z.object({ query: z.string() }),
  plan: ({ query }, { host }) => ({
    title: excerpt(`Recall ${query}`, MAX_TITLE_LENGTH),
    action: { type: "lookup" },
    async execute() {
      const { items, warnings } = await host.recall(query, MAX_NOTES);
      const lines = items.length > 0 ? [NOTES_HEADING, ...items.map(quoteNote)] : ["No note matches."];
      return { output: [...warnings, ...lines].join("\n") };
    },
  }),
});
