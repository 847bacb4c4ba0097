import type { SessionInfo } from "@discordjs/ws";
import * as z from "zod";
import type { Person } from "../../../core/schema/chat-platform.ts";

const Bookmark = z.object({ botId: z.string(), sessionId: z.string(), resumeURL: z.url(), sequence: z.number() });

export function writeBookmark({ sessionId, resumeURL, sequence }: SessionInfo, bot: Person): string {
  return JSON.stringify({ botId: bot.id, sessionId, resumeURL, sequence });
}

/** The session to resume, if the bookmark holds one of this bot's. */
export function readBookmark(text: string | undefined, bot: Person): SessionInfo | null {
  try {
    const { botId, ...session } = Bookmark.parse(JSON.parse(text ?? ""));
    return botId === bot.id ? { ...session, shardId: 0, shardCount: 1 } : null;
  } catch {
    return null;
  }
}
