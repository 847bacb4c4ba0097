import type { Outlets } from "../core/outlets.ts";

export const outlets: Outlets = {
  promptAgent: async (task) => (await import("./acp/other-agent.ts")).promptAgent(task),
};
