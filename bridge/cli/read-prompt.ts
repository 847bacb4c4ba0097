import { PalyraError } from "../../core/errors.ts";
import { MAX_PROMPT_LENGTH, PROMPT_TOO_LONG } from "../../core/runs/request.ts";
import { readInput } from "./read-input.ts";

/** The limit counts UTF-16 units, and UTF-8 takes up to three bytes for one. */
const MAX_BYTES = 3 * MAX_PROMPT_LENGTH;

/** All of stdin. One that is too long is refused here, before a session is opened for it. */
export async function readPrompt(): Promise<string> {
  const bytes = await readInput("-", MAX_BYTES);
  const prompt = new TextDecoder().decode(bytes).trim();
  if (bytes.length <= MAX_BYTES && prompt.length <= MAX_PROMPT_LENGTH) return prompt;
  throw new PalyraError("invalid", `The prompt: ${PROMPT_TOO_LONG}.`);
}
