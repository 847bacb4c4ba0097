import { SLASH_COMMANDS, slashCommandOf } from "./slash-commands.ts";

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
!new  makes me forget this conversation
!undo  takes back the last run's changes to files`;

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
  return SLASH_COMMANDS.some((command) => command.name === name);
}
