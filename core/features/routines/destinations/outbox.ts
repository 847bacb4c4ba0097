import { randomUUID } from "node:crypto";
import { addDelivery } from "../../../platform/outbox/outbox.ts";
import { redactor } from "../../../platform/secrets/redact.ts";
import type { Services } from "../../../platform/services.ts";
import { isFailure } from "../../../schema/execution-status.ts";
import type { Execution } from "../../../schema/records/execution.ts";
import type { Verification } from "../../../schema/verification.ts";
import { isDue } from "../actions/action.ts";
import type { Routine } from "../routine.ts";
import { postToChat } from "./chat.ts";
import type { Destination } from "./destination.ts";

/** What a destination is told. */
export type Message = Omit<Execution, "deliveries" | "clone">;

/** Queues the result for each destination that it is due at. Call it in the transaction that ends the execution. */
export function post(services: Services, { destinations }: Routine, execution: Execution): void {
  for (const destination of destinations) {
    if (isFailure(execution) || isDue(destination, execution.noteworthy ?? true))
      queueMessage(services, randomUUID(), destination, messageOf(execution));
  }
}

export function queueMessage(services: Services, id: string, destination: Destination, message: Message): void {
  if (destination.type === "channel") return postToChat(services, id, destination, message);
  const text = JSON.stringify(redactor(services)<Message>(message));
  addDelivery(services, { id, destination: JSON.stringify(destination), message: text }, message.id);
}

export function messageOf(execution: Execution): Message {
  const { deliveries: _, clone: __, ...told } = execution;
  return { ...told, verification: withoutOutput(told.verification) };
}

/** What a command printed stays on this machine. */
function withoutOutput(verification: Verification): Verification {
  const runs = verification.runs.map((run) => ({
    ...run,
    checks: run.checks.map((check) => ({ ...check, output: "" })),
  }));
  return { ...verification, runs };
}
