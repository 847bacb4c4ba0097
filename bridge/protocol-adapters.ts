import type { ProtocolAdapters } from "../core/schema/protocol-adapters.ts";

export const adapters: ProtocolAdapters = {
  promptAgent: async (task) => (await import("./acp/other-agent.ts")).promptAgent(task),
  openChat: async (account, signal) => (await import("./chat/open.ts")).openChat(account, signal),
};
