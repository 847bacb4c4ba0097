import { timestamp } from "../../../base/clock.ts";
import { toFailure } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { Trigger } from "../../../schema/trigger.ts";
import { getRoutine } from "../routines.ts";
import { noteIgnoredWriter, offer } from "./fire.ts";

const DUE = "FROM triggers WHERE type > 'github.' AND type < 'github/' AND next_at <= ?";

interface Row {
  routine_id: string;
  key: string;
  type: Trigger["type"];
  state: string | null;
  next_at: string;
}

export function hasDuePolls({ store, clock }: Services): boolean {
  return store.get(`SELECT 1 ${DUE}`, timestamp(clock)) !== undefined;
}

/** Asks GitHub for the news of each polled trigger that is due. One that fails shows its problem, and loses no news. */
export async function pollDue(services: Services, signal: AbortSignal): Promise<void> {
  const { store, clock } = services;
  const { pollGithub, startOfPolling } = await import("../github/poll.ts");
  for (const row of store.all<Row>(`SELECT * ${DUE}`, timestamp(clock))) {
    const { routine_id, key, type } = row;
    const own = "WHERE routine_id = ? AND key = ?";
    // Until its first poll, `next_at` is when it was armed, and the news begins there.
    const state = row.state ?? startOfPolling(row.next_at);
    const nextAt = new Date(clock.now() + services.settings().routines.github.poll_seconds * 1000).toISOString();
    const take = `UPDATE triggers SET next_at = ?, state = ? ${own} AND next_at = ?`;
    if (signal.aborted || store.run(take, nextAt, state, routine_id, key, row.next_at) === 0) continue;
    try {
      const news = await pollGithub({ services, signal, routine: getRoutine(store, routine_id) }, type, state);
      store.durably(() => {
        for (const event of news.events) {
          const routine = getRoutine(store, routine_id);
          if (!offer(services, routine, event)) noteIgnoredWriter(services, routine, event);
        }
        store.run(`UPDATE triggers SET state = ?, problem = NULL ${own}`, news.state, routine_id, key);
      });
    } catch (error) {
      if (!signal.aborted)
        store.run(`UPDATE triggers SET problem = ? ${own}`, toFailure(error).message, routine_id, key);
    }
  }
}
