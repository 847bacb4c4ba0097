import { redactor } from "../../approvals/redact.ts";
import { timestamp } from "../../clock.ts";
import { toFailure } from "../../errors.ts";
import type { Services } from "../../services.ts";
import type { Destination } from "./destination.ts";
import type { Message } from "./outbox.ts";

/** Twelve attempts that start 30 s apart, and double, cover about 17 hours. */
const MAX_ATTEMPTS = 12;
const FIRST_RETRY_MS = 30_000;
const AT_ONCE = 10;

interface Row {
  id: string;
  attempts: number;
  destination: string;
  message: string;
}

export function hasDueDeliveries({ store, clock }: Services): boolean {
  return store.get("SELECT 1 FROM outbox WHERE next_at <= ?", timestamp(clock)) !== undefined;
}

/** Tries some of the deliveries that are due, or all those of one execution. */
export async function deliverDue(services: Services, executionId?: string): Promise<void> {
  await Promise.all(takeDue(services, executionId).map((row) => deliver(services, row)));
}

/** The next attempt is booked before this one is made. So no other process makes this one too, and a crash loses none. */
function takeDue({ store, clock }: Services, executionId: string | undefined): Row[] {
  const sql = `SELECT * FROM outbox WHERE next_at <= ? AND coalesce(execution_id = ?, true) ORDER BY next_at LIMIT ${AT_ONCE}`;
  return store.transaction(() => {
    const rows = store.all<Row>(sql, timestamp(clock), executionId ?? null);
    for (const { id, attempts } of rows) {
      const nextAt = new Date(clock.now() + FIRST_RETRY_MS * 2 ** attempts).toISOString();
      store.run("UPDATE outbox SET attempts = attempts + 1, next_at = ? WHERE id = ?", nextAt, id);
    }
    return rows;
  });
}

async function deliver(services: Services, row: Row): Promise<void> {
  const { store } = services;
  const { id } = row;
  let remark: string | undefined;
  try {
    remark = await send(services, id, JSON.parse(row.destination) as Destination, JSON.parse(row.message) as Message);
  } catch (error) {
    const sql = `UPDATE outbox SET error = ?1, status = iif(?2, 'failed', status), next_at = iif(?2, NULL, next_at)
      WHERE id = ?3 AND status = 'pending'`;
    store.run(sql, redactor(services)(toFailure(error).message), Number(row.attempts + 1 >= MAX_ATTEMPTS), id);
    return;
  }
  store.run("UPDATE outbox SET status = 'delivered', next_at = NULL, error = ? WHERE id = ?", remark ?? null, id);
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
