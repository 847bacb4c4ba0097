import { setMaxListeners } from "node:events";
import type { Account, Platform } from "../../core/schema/chat-platform.ts";

export async function openChat(account: Account, signal: AbortSignal): Promise<Platform> {
  // Each call in flight listens to it, and Node prints a warning at the eleventh.
  setMaxListeners(0, signal);
  switch (account.provider) {
    case "discord":
      return (await import("./discord/platform.ts")).openDiscord(account, signal);
    case "slack":
      return (await import("./slack/platform.ts")).openSlack(account, signal);
    case "telegram":
      return (await import("./telegram/platform.ts")).openTelegram(account, signal);
  }
}
