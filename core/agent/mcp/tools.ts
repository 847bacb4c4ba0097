import type { Clock } from "../../base/clock.ts";
import type { ToolSpec } from "../../schema/model.ts";
import type { RunPolicy } from "../../schema/run-policy.ts";
import { findTools } from "../tools/find-tools.ts";
import { callByName, listedTool } from "../tools/mcp-tool.ts";
import type { Tool } from "../tools/tool.ts";
import { awaitServers, listedSpecs, specOf, toolsOf } from "./catalogue.ts";
import type { SessionServers } from "./sessions.ts";

/** Counted from the servers' start, so it has usually passed while the user typed. */
const FIRST_WAIT_MS = 2000;

/** The MCP tools of a run. `fixed` is the session's tool list, unless this is to be its first request. */
export async function mcpTools(
  { all, startedAt }: SessionServers,
  fixed: ToolSpec[] | undefined,
  clock: Clock,
  signal: AbortSignal,
): Promise<Tool[]> {
  const left = startedAt + FIRST_WAIT_MS - clock.now();
  if (left > 0) await awaitServers(all, AbortSignal.any([signal, AbortSignal.timeout(Math.min(left, FIRST_WAIT_MS))]));
  signal.throwIfAborted();
  const listed = fixed?.filter((spec) => spec.name.startsWith("mcp__")) ?? listedSpecs(all);
  return [findTools(all), callByName(all), ...listed.map((spec) => listedTool(all, spec))];
}

/** A routine has just the tools that it names, and nobody is waiting for it, so its servers get time to start. */
export async function policyMcpTools(
  { all }: SessionServers,
  runPolicy: RunPolicy,
  signal: AbortSignal,
): Promise<Tool[]> {
  await awaitServers(all, signal);
  signal.throwIfAborted();
  return toolsOf(all).flatMap((found) => (runPolicy.permits(found.name) ? listedTool(all, specOf(found)) : []));
}
