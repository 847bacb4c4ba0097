import * as z from "zod";
import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { runningListener } from "../../../platform/gateway-listener.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import { Execution } from "../../../schema/records/execution.ts";
import { MAX_EVENT_BYTES, type TriggerEvent } from "../../../schema/trigger.ts";
import type { Routine } from "../routine.ts";
import { enqueue } from "./enqueue.ts";
import { getExecution } from "./records.ts";

export const Payload = z
  .unknown()
  .refine(
    (payload) => Buffer.byteLength(JSON.stringify(payload) ?? "") <= MAX_EVENT_BYTES,
    "it is over the limit of 1 MiB",
  )
  .optional();

export const Dispatched = Execution.extend({ duplicate: z.boolean() });

/** A gateway runs it, where there is one, so that it outlives the caller. Otherwise this process does. */
export async function dispatchByHand(
  context: OperationContext,
  routine: Routine,
  event: TriggerEvent,
  options: { byHand?: boolean; delayMs?: number },
): Promise<z.infer<typeof Dispatched>> {
  refuseInAgentShell(context.env, "start a routine");
  const { id, duplicate } = enqueue(context, routine, event, options);
  const execution = getExecution(context.store, id);
  if (execution.status === "pending" && !execution.held && runningListener(context)?.status !== "serving")
    (await context.scheduler()).adopt(id);
  return { ...execution, duplicate };
}
