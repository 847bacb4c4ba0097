import type { Prompt } from "./events.ts";

/** What Palyra does by itself for a prompt that starts with `/name`. */
export const SLASH_COMMANDS = [
  { name: "undo", description: "Undo the file changes of the last run that made any" },
  { name: "redo", description: "Bring back what the last /undo took away" },
  { name: "patch", description: "Review and apply the patch that follows" },
  { name: "compact", description: "Summarise the conversation, to make room" },
  { name: "init", description: "Draft this project's AGENTS.md and settings" },
  { name: "task", description: "Start a task on a copy of the project, or list the tasks" },
  { name: "verify", description: "Run the checks on this session's changes, in a clean copy" },
] as const;

/** Unlike those, it is a prompt for the model. In its run, a chat also waits for a model that does not answer. */
export const CONTINUE = { name: "continue", description: "Go on from where the last run stopped" } as const;

export const OFFER_TO_CONTINUE = "Send /continue to go on from the last step of the interrupted run.";

export function isContinue(prompt: Prompt): boolean {
  return typedCommand(prompt)?.name === CONTINUE.name;
}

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

// Slack and Discord keep what starts with `/` for themselves, so `!` does as well.

export type ChatCommand = "new" | "stop" | "help";

/** `start` is what Telegram sends when somebody first opens the chat. */
const COMMANDS = new Map<string, ChatCommand>([
  ["new", "new"],
  ["stop", "stop"],
  ["cancel", "stop"],
  ["help", "help"],
  ["start", "help"],
]);

export const HELP = `Write what you want done. I read text, and no attachments.
!stop  ends the run, and drops what waits for it
!continue  goes on from where the last run stopped
!new  makes me forget this conversation
!undo  takes back the last run's changes to files
!task PROMPT  works on a copy of the project, and reports here
!verify  runs the project's checks on my changes`;

export function commandIn(text: string): ChatCommand | undefined {
  return COMMANDS.get(/^[/!](\w+)$/.exec(text.trim())?.[1]?.toLowerCase() ?? "");
}

/** `!undo` as `/undo`, which is how a run knows it. */
export function asPrompt(text: string): string {
  const name = /^!(\w+)(?:\s|$)/.exec(text)?.[1]?.toLowerCase();
  return isSlashCommand(name) ? `/${text.slice(1)}` : text;
}

/** Trims a chat message, but for the end of a patch, where space counts. */
export function trimMessage(text: string): string {
  const message = text.trimStart();
  return slashCommandOf([{ type: "text", text: asPrompt(message) }])?.name === "patch" ? message : message.trimEnd();
}

/** A notice's `/redo` as `!redo`, which every platform lets through. */
export function asTypedInChat(notice: string): string {
  return notice.replaceAll(/(?<= )\/(\w+)(?= )/g, (whole, name: string) => (isSlashCommand(name) ? `!${name}` : whole));
}

function isSlashCommand(name: string | undefined): boolean {
  return [...SLASH_COMMANDS, CONTINUE].some((command) => command.name === name);
}
