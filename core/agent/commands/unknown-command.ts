import { existsSync } from "node:fs";
import { join } from "node:path";
import { PalyraError } from "../../base/errors.ts";
import type { Prompt } from "../../schema/events.ts";
import { typedCommand } from "../../schema/slash-commands.ts";

const COMMAND_NAME = /^\p{L}[\p{L}\p{N}_:-]{0,63}$/u;
const SUGGESTED = 3;
const UNKNOWN_COMMAND = "Unknown command /";

/**
 * Refuses a prompt that starts with a `/name` that is no command, which a model would only pretend to carry out.
 * A path is no command. `listCommands` is called only for a prompt that looks like one.
 */
export async function assertKnownCommand(
  prompt: Prompt,
  cwd: string,
  listCommands: () => Promise<readonly { name: string }[]>,
): Promise<void> {
  const typed = typedCommand(prompt);
  if (!typed || !COMMAND_NAME.test(typed.name)) return;
  const { name, spelling, argument } = typed;
  if (existsSync(`/${spelling}`) || (argument.trim() && existsSync(join(cwd, spelling)))) return;
  const known = (await listCommands()).map((command) => command.name);
  if (known.includes(name)) return;

  const nearest = (await nearestTo(name, known)).map((each) => `/${each}`).join(", ");
  const wayOut = "To send this to the model, put a word before it.";
  throw new PalyraError("invalid", `${UNKNOWN_COMMAND}${name}. The nearest are ${nearest}. ${wayOut}`);
}

/** It goes by the message, because an error from a gateway keeps only that and its kind. */
export function isUnknownCommand(error: unknown): error is PalyraError {
  return error instanceof PalyraError && error.kind === "invalid" && error.message.startsWith(UNKNOWN_COMMAND);
}

async function nearestTo(typed: string, names: string[]): Promise<string[]> {
  const { diffChars } = await import("diff");
  const similarity = (name: string): number => {
    const shared = diffChars(typed, name).filter(({ added, removed }) => !added && !removed);
    return shared.reduce((sum, { count }) => sum + count, 0) / (typed.length + name.length);
  };
  return [...new Set(names)].sort((a, b) => similarity(b) - similarity(a)).slice(0, SUGGESTED);
}
