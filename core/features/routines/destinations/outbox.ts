import { randomUUID } from "node:crypto";
import { addDelivery } from "../../../platform/outbox/outbox.ts";
import { redactor } from "../../../platform/secrets/redact.ts";
import type { Services } from "../../../platform/services.ts";
import { isFailure } from "../../../schema/execution-status.ts";
import type { Execution } from "../../../schema/records/execution.ts";
import { isDue } from "../actions/action.ts";
import type { Routine } from "../routine.ts";
import { postToChat } from "./chat.ts";

/** What a destination is told. */
export type Message = Omit<Execution, "deliveries" | "clone">;

/** Queues the result for each destination that it is due at. Call it in the transaction that ends the execution. */
export function post(services: Services, { destinations }: Routine, execution: Execution): void {
  const { deliveries: _, clone: __, ...message } = execution;
  for (const destination of destinations) {
    if (!isFailure(execution) && !isDue(destination, execution.noteworthy ?? true)) continue;
    if (destination.type === "channel") {
      postToChat(services, randomUUID(), destination, message);
      continue;
    }
    const text = JSON.stringify(redactor(services)<Message>(message));
    addDelivery(services, { id: randomUUID(), destination: JSON.stringify(destination), message: text }, execution.id);
  }
}
