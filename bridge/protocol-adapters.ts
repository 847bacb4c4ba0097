import { setMaxListeners } from "node:events";
import { resolve } from "node:path";
import type { Account, Platform } from "../core/schema/chat-platform.ts";
import type { ProtocolAdapters } from "../core/schema/protocol-adapters.ts";

export const adapters: ProtocolAdapters = {
  ownCommand: [process.execPath, resolve(process.argv[1] ?? "")],
  promptAgent: async (task) => (await import("./acp/other-agent.ts")).promptAgent(task),
  openChat: async (account, signal) => (await import("./protocol-adapters.ts")).openChat(account, signal),
};

export async function openChat(account: Account, signal: AbortSignal): Promise<Platform> {
  // Each call in flight listens to it, and Node prints a warning at the eleventh.
  setMaxListeners(0, signal);
  switch (account.provider) {
    case "discord":
      return (await import("./chat/discord/platform.ts")).openDiscord(account, signal);
    case "slack":
      return (await import("./chat/slack/platform.ts")).openSlack(account, signal);
    case "telegram":
      return (await import("./chat/telegram/platform.ts")).openTelegram(account, signal);
  }
}
