import type { Prompt } from "./events.ts";

/** What Palyra does by itself, without the model, for a prompt that starts with `/name`. */
export const SLASH_COMMANDS = [
  { name: "undo", description: "Undo the file changes of the last run that made any" },
  { name: "redo", description: "Bring back what the last /undo took away" },
  { name: "patch", description: "Review and apply the patch that follows" },
  { name: "compact", description: "Summarise the conversation, to make room" },
  { name: "init", description: "Draft this project's AGENTS.md and settings" },
] as const;

export interface SlashCommand {
  name: (typeof SLASH_COMMANDS)[number]["name"];
  /** What follows the name, untrimmed: space is part of a patch. */
  argument: string;
}

export function slashCommandOf(prompt: Prompt): SlashCommand | undefined {
  const typed = typedCommand(prompt);
  const command = SLASH_COMMANDS.find(({ name }) => name === typed?.name);
  return typed && command && { name: command.name, argument: typed.argument };
}

/** Trims what was typed, but for the end of a patch, where space counts. */
export function trimPrompt(text: string): string {
  return slashCommandOf([{ type: "text", text }])?.name === "patch" ? text.trimStart() : text.trim();
}

/** Any `/name` that a prompt starts with, in lower case and in its own `spelling`. */
export function typedCommand(prompt: Prompt): { name: string; spelling: string; argument: string } | undefined {
  const text = prompt.find((part) => part.type === "text")?.text ?? "";
  const [, name, argument = ""] = /^\/([^\s/]+)(?:(?:[ \t]*\r?\n|\s)(.*))?$/s.exec(text.trimStart()) ?? [];
  return name ? { name: name.toLowerCase(), spelling: name, argument } : undefined;
}
