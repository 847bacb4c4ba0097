import * as z from "zod";
import type { Services } from "../../platform/services.ts";
import { SessionEvent, type StoredEvent } from "../../schema/events.ts";
import { assertReadable, readEvents } from "./journal.ts";
import { recoverRuns } from "./runs/ownership.ts";

export const JournalEvent: z.ZodType<StoredEvent> = SessionEvent.and(
  z.object({ seq: z.number(), run_id: z.string().nullable(), at: z.string() }),
);

/** Every event of the session, those before a reset or a rewind too, with what a dead process had left open. */
export function wholeJournal(services: Services, sessionId: string): StoredEvent[] {
  recoverRuns(services);
  assertReadable(services.store, sessionId);
  return readEvents(services.store, sessionId, 0);
}
