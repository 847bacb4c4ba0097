import {
  bookAttempt,
  type Delivery,
  dueDeliveries,
  recordDelivered,
  recordFailure,
} from "../../../platform/outbox/outbox.ts";
import type { Services } from "../../../platform/services.ts";
import type { DestinationOf } from "./destination.ts";
import type { Message } from "./outbox.ts";

/** Twelve attempts that start 30 s apart, and double, cover about 17 hours. */
const FIRST_RETRY_MS = 30_000;
const AT_ONCE = 10;

type Destination = DestinationOf<"webhook" | "slack" | "email">;

/** Tries some of the deliveries that are due, or all those of one execution. */
export async function deliverDue(services: Services, executionId?: string): Promise<void> {
  await Promise.all(takeDue(services, executionId).map((row) => deliver(services, row)));
}

function takeDue(services: Services, executionId: string | undefined): Delivery[] {
  return services.store.transaction(() => {
    const rows = dueDeliveries(services, AT_ONCE, executionId);
    for (const row of rows) bookAttempt(services, row, FIRST_RETRY_MS);
    return rows;
  });
}

async function deliver(services: Services, row: Delivery): Promise<void> {
  const { id } = row;
  let remark: string | undefined;
  try {
    remark = await send(services, id, JSON.parse(row.destination) as Destination, JSON.parse(row.message) as Message);
  } catch (error) {
    return void recordFailure(services, row, error);
  }
  recordDelivered(services.store, id, remark);
}

/** `id` is the same in every attempt, so that a receiver can tell a repeat. */
async function send(
  services: Services,
  id: string,
  destination: Destination,
  message: Message,
): Promise<string | undefined> {
  if (destination.type === "email") return (await import("./email.ts")).sendEmail(services, id, destination, message);
  const { postToSlack, postWebhook } = await import("./http.ts");
  if (destination.type === "slack") await postToSlack(services, destination, message);
  else await postWebhook(services, id, destination, message);
  return undefined;
}
