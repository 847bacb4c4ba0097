import { Mutex } from "../../base/mutex.ts";
import type { ToolCall } from "../../schema/model.ts";
import { callTool, decideCall, isReadingCommand, type Outcome, planCall } from "./call-tool.ts";
import type { Run } from "./run.ts";

const MAX_TOGETHER = 8;

type Result = Outcome & { call: ToolCall };

/**
 * Carries out the calls of one reply, and gives their results in the order of the calls. They are decided in that
 * order too. Neighbours that only read run together, and so do neighbours that are subagents which write, each in a clone.
 * Any other call waits for those before it, and then runs alone,
 * so that it is planned against what they did. `calls` lacks those of `wholeReply` that had ended before a resume.
 */
export async function callTools(run: Run, calls: ToolCall[], wholeReply = calls): Promise<Result[]> {
  const results: Promise<Result>[] = [];
  const running = new Set<Promise<Result>>();
  const inClones = await writersAmong(run, wholeReply);
  const writersTurn = new Mutex();
  let wasInClone = false;
  try {
    for (const call of calls) {
      const isInClone = inClones.has(call);
      if (isInClone !== wasInClone) await Promise.all(running);
      wasInClone = isInClone;
      if (isInClone || (calls.length > 1 && (await onlyReads(run, call)))) {
        if (running.size === MAX_TOGETHER) await Promise.race(running);
        const finish = await decideCall(isInClone ? { ...run, writersTurn } : run, call);
        const result = finish().then((outcome) => ({ ...outcome, call }));
        // One that has thrown stays in the set, so that the next wait throws too.
        result.then(
          () => running.delete(result),
          () => {},
        );
        running.add(result);
        results.push(result);
      } else {
        await Promise.all(running);
        results.push(Promise.resolve({ ...(await callTool(run, call)), call }));
      }
    }
    return await Promise.all(results);
  } finally {
    // Even after a cancel or a failure, the run must not end before its calls have.
    await Promise.allSettled(running);
  }
}

/** The calls that start a subagent which writes, next to another such call. A clone would lack additional directories. */
async function writersAmong(run: Run, calls: ToolCall[]): Promise<Set<ToolCall>> {
  if (calls.length < 2 || !run.host.openClone || run.workspace.others?.length) return new Set();
  const writes = await Promise.all(
    calls.map(async (call) => {
      const plan = call.name === "delegate" ? await planCall(run, call).catch(() => undefined) : undefined;
      return plan?.action.type === "delegate" && plan.action.agent === "general";
    }),
  );
  return new Set(calls.filter((_, index) => writes[index] && (writes[index - 1] || writes[index + 1])));
}

async function onlyReads(run: Run, call: ToolCall): Promise<boolean> {
  if (!run.tools.some(({ name, canRunTogether }) => name === call.name && canRunTogether)) return false;
  // A call that cannot be planned does nothing, and `decideCall` records why.
  const plan = await planCall(run, call).catch(() => undefined);
  if (plan?.action.type === "delegate") return plan.action.agent === "explore";
  return plan?.action.type === "command" ? isReadingCommand(run, plan.action) : true;
}
