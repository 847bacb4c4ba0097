import type { Clock } from "../../base/clock.ts";
import type { RunPolicy } from "../../schema/run-policy.ts";
import type { RunLog } from "../loop/run-log.ts";
import type { Tool } from "../tools/tool.ts";
import type { SessionServers } from "./sessions.ts";

const TOO_LATE = "This session began with no MCP servers, and its tools are fixed. Start a new one to use them.";

/** Gives `work` the MCP tools of a run, and tells the user of the servers' problems before and after it. */
export async function withMcpTools<Result>(
  servers: SessionServers,
  { log, clock, signal, runPolicy }: { log: RunLog; clock: Clock; signal: AbortSignal; runPolicy?: RunPolicy },
  work: (tools: Tool[]) => Promise<Result>,
): Promise<Result> {
  const fixed = (await log.history()).find((event) => event.type === "session.prefix")?.tools;
  const hasServers = servers.all.length > 0;
  const isOffered = fixed?.some((spec) => spec.name === "find_tools") ?? servers.areExpected;
  const report = async (): Promise<void> => {
    for (const text of servers.news(hasServers && !isOffered ? TOO_LATE : undefined)) {
      await log.append({ type: "notice", level: "warning", text });
    }
  };
  try {
    const source = isOffered ? await import("./tools.ts") : undefined;
    const offered = runPolicy
      ? source?.policyMcpTools(servers, runPolicy, signal)
      : source?.mcpTools(servers, fixed, clock, signal);
    const tools = (await offered) ?? [];
    await report();
    const result = await work(tools);
    await report();
    return result;
  } finally {
    servers.isInRun = false;
  }
}
