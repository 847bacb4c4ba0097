import { randomUUID } from "node:crypto";
import type { Addressee } from "../../agent/tools/send-message.ts";
import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import { blocksOf } from "./blocks.ts";
import { type Channel, findChannel, obstacleOf, readId } from "./channel.ts";
import { queuePost, type Recipient } from "./outbox.ts";

const DELIVERY_WAIT_MS = 30_000;
const LOOK_MS = 100;
export const SENT = "Sent.";
const STILL_QUEUED = "Not sent yet. It stays queued and is tried again, so do not send it again.";

/** The id of a user or a conversation. Without one, that of the first user who is allowed. */
export function readAddress({ id, provider, allow_from }: Channel, typed: string | undefined): string {
  const to = typed === undefined ? allow_from[0] : readId(provider, typed, "user", "conversation");
  if (to !== undefined) return to;
  throw new PalyraError("precondition", `Nobody is allowed on the channel ${id}, so there is nobody to send to.`);
}

/** Discord's ids do not say what they stand for, so only those whom the channel knows count as users. */
export function recipientAt({ allow_from, approvers }: Channel, to: string): Recipient {
  return allow_from.includes(to) || approvers?.includes(to) ? { user: to } : { conversation: to };
}

export function findAddressee(services: Services, wanted: Partial<Addressee>): Addressee {
  const channel = findChannel(services.store, wanted.channel);
  const obstacle = obstacleOf(services, channel);
  if (obstacle) throw new PalyraError("precondition", obstacle);
  return { channel: channel.id, to: readAddress(channel, wanted.to) };
}

/** The gateway sends it, and may be another process. Returns what the model is told. */
export async function sendAndWait(
  services: Services,
  { channel, to }: Addressee,
  text: string,
  signal: AbortSignal,
): Promise<string> {
  const { store, clock } = services;
  const id = randomUUID();
  queuePost(services, id, channel, recipientAt(findChannel(store, channel), to), { blocks: blocksOf(text) });
  for (const deadline = clock.now() + DELIVERY_WAIT_MS; ; await clock.sleep(LOOK_MS, signal)) {
    const row = store.get<{ status: string; error: string | null }>(
      "SELECT status, error FROM outbox WHERE id = ?",
      id,
    );
    if (row?.status === "delivered") return SENT;
    if (row?.status !== "pending") {
      throw new PalyraError("denied", `It was not sent. ${row?.error ?? "The channel was removed."}`);
    }
    if (clock.now() > deadline) return `${STILL_QUEUED} ${row.error ?? ""}`.trim();
  }
}
