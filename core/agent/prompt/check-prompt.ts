import { validate } from "../../base/errors.ts";
import type { Prompt } from "../../schema/events.ts";
import { PromptInput } from "../../schema/run-request.ts";

/** Refuses what a model would, before it is stored. */
export async function checkPrompt(input: unknown): Promise<Prompt> {
  const prompt = validate(PromptInput, input, "Cannot send the prompt");
  return Promise.all(
    prompt.map(async (part) =>
      part.type === "image" ? { type: part.type, ...(await import("./images.ts")).checkImage(part.data) } : part,
    ),
  );
}
