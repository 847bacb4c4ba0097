import type { Verdict } from "../../approvals/approval.ts";
import { READING_CAPABILITIES } from "../../approvals/policy/call-needs.ts";
import type { Action } from "../../tools/action.ts";
import { isInside, realLocation } from "../../workspace/paths.ts";

/**
 * Whether a call that is allowed may change something that a new clone would not take back.
 * `isSealed` says that the sandbox lets a command reach no host, and no folder but the clone.
 */
export function reachesOut(
  action: Action,
  { read_only, sandboxed }: Extract<Verdict, { allowed: true }>,
  clone: string,
  isSealed: boolean,
): boolean {
  if (action.type === "command") return !read_only && !(sandboxed && isSealed);
  if (action.type === "edit") return action.files.some(({ path }) => !isInside(clone, realLocation(path)));
  if (action.type === "node") return !READING_CAPABILITIES.includes(action.capability);
  return action.type === "mcp" || action.type === "send" || action.type === "remember";
}
