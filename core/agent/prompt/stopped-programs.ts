import { asTitle } from "../../schema/action.ts";
import type { EventOf, Proposal, StoredEvent } from "../../schema/events.ts";
import type { Run } from "../loop/run.ts";
import { background, titleOfCheck } from "../tools/background.ts";

const PAUSED = "Your work was paused, which ended the programs that you had running.";
const COMMANDS =
  "These background commands were stopped, and their ids are void. Start again those that you still need:";
const SERVERS = "The MCP servers were restarted, so what they held in memory is gone.";

interface Programs {
  commands: string[];
  hasServers: boolean;
}

/** An execution keeps no program while it waits, or between its rounds. The journal says which there were, even after a kill. */
export async function reportStoppedPrograms(run: Run): Promise<void> {
  if (run.subagent === "explore") return;
  const { commands, hasServers } = stoppedUntold(run, await run.log.journal());
  const lines = [
    ...(commands.length > 0 ? [COMMANDS, ...commands.map((command) => `- ${asTitle(command)}`)] : []),
    ...(hasServers ? [SERVERS] : []),
  ];
  if (lines.length > 0) await run.log.append({ type: "context", text: [PAUSED, ...lines].join("\n") });
}

function stoppedUntold({ log, workspace }: Run, journal: readonly StoredEvent[]): Programs {
  const proposals = new Map<string, Proposal>();
  let running: Programs = { commands: [], hasServers: false };
  let stopped: Programs = { commands: [], hasServers: false };
  for (const event of journal) {
    if (event.type === "tool.proposed") proposals.set(event.call_id, event);
    const proposal = "call_id" in event ? proposals.get(event.call_id ?? "") : undefined;
    const action = proposal?.action;
    if (event.type === "tool.started") {
      // A subagent's clone has commands of its own.
      if (action?.type === "command" && action.background && action.cwd === workspace.root) {
        running.commands.push(action.command);
      }
      running.hasServers ||= action?.type === "mcp";
    }
    if (event.type === "tool.finished" && proposal) {
      const index = running.commands.findLastIndex((command) => showsEndOf(command, proposal, event));
      if (index >= 0) running.commands.splice(index, 1);
    }
    if (event.type === "run.resumed" || event.type === "run.started") {
      stopped.commands.push(...running.commands);
      stopped.hasServers ||= running.hasServers;
      running = { commands: [], hasServers: false };
    }
    const isTold = event.type === "context" && event.thread === log.thread && event.text.startsWith(PAUSED);
    const isOwnStart = event.type === "subagent.started" && event.call_id === log.thread;
    if (isTold || isOwnStart) stopped = { commands: [], hasServers: false };
  }
  return stopped;
}

function showsEndOf(command: string, { name, title, action }: Proposal, result: EventOf<"tool.finished">): boolean {
  const hasEnded = result.status === "failed" || result.exit_code !== undefined;
  if (action?.type === "command") return action.background === true && action.command === command && hasEnded;
  if (name !== background.name) return false;
  return title === titleOfCheck(command, true) || (hasEnded && title === titleOfCheck(command, false));
}
