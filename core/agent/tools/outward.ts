import type { Store } from "../../platform/store/store.ts";
import { sendMessage } from "./send-message.ts";
import type { Tool } from "./tool.ts";
import { useNode } from "./use-node.ts";

/** Tools that reach beyond this machine, each with the test of whether there is anything to reach. */
const OUTWARD: [Tool, string][] = [
  [sendMessage, "SELECT 1 FROM channels WHERE enabled"],
  [useNode, "SELECT 1 FROM devices WHERE revoked_at IS NULL"],
];

export const outwardTools = OUTWARD.map(([tool]) => tool);

/** Those who have no channel or device do not pay for these tools' descriptions in every request. */
export function outwardToolsFor(store: Store): Tool[] {
  return OUTWARD.filter(([, test]) => store.get(test)).map(([tool]) => tool);
}
