import type { Verdict } from "../../approvals/approval.ts";
import { READING_CAPABILITIES } from "../../approvals/policy/call-needs.ts";
import type { Settings } from "../../config/settings.ts";
import type { Action } from "../../tools/action.ts";
import { isInside, realLocation } from "../../workspace/paths.ts";

/** Whether a call that is allowed may change something that a new clone would not take back. */
export function reachesOut(
  action: Action,
  { read_only, sandboxed }: Extract<Verdict, { allowed: true }>,
  clone: string,
  { allowed_hosts, writable_paths }: Settings["sandbox"],
): boolean {
  const isSealed = allowed_hosts.length === 0 && writable_paths.length === 0;
  if (action.type === "command") return !read_only && !(sandboxed && isSealed);
  if (action.type === "edit") return action.files.some(({ path }) => !isInside(clone, realLocation(path)));
  if (action.type === "node") return !READING_CAPABILITIES.includes(action.capability);
  return action.type === "mcp" || action.type === "send" || action.type === "remember";
}
