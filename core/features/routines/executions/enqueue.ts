import { randomInt, randomUUID } from "node:crypto";
import { timestamp } from "../../../base/clock.ts";
import { projectOf } from "../../../base/project.ts";
import { excerpt } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import { EVENT_BASE, type Routine } from "../routine.ts";
import { findRow } from "./rows.ts";

const LONGEST_CHAIN = 5;
const MAX_REASON_LENGTH = 300;

export interface Enqueued {
  id: string;
  /** The event had come before, and `id` is that of its execution. */
  duplicate: boolean;
}

interface Options {
  id?: string;
  dueAt?: string;
  /** In the place of the routine's own delay. */
  delayMs?: number;
  attempt?: number;
  /** A person asked for it, so it runs even in quiet hours, in a cooldown, or with the routine disabled. */
  byHand?: boolean;
  /** Records it as skipped, for this reason. */
  skip?: string;
  /** In the place of the routine's base. */
  commit?: string | null;
}

/** Stores an event as an execution. Every slot and event comes this way. */
export function enqueue(services: Services, routine: Routine, event: TriggerEvent, options: Options = {}): Enqueued {
  const { store, clock } = services;
  const now = timestamp(clock);
  const { dueAt = now, attempt = 1, byHand = false } = options;
  const jitterMs = event.type === "cron" ? randomInt(routine.jitter_ms + 1) : 0;
  const startAt = new Date(Date.parse(dueAt) + (options.delayMs ?? routine.delay_ms + jitterMs)).toISOString();
  const key = event.dedupe_key ?? null;

  return store.durably(() => {
    const sameKey = "SELECT id FROM executions WHERE routine_id = ? AND dedupe_key = ?";
    const earlier = store.get<{ id: string }>(sameKey, routine.id, key);
    if (earlier) return { id: earlier.id, duplicate: true };

    const { id = randomUUID() } = options;
    const chain = chainBehind(store, event);
    const skip = options.skip ?? forkIn(routine, event) ?? (byHand ? undefined : loopIn(chain, routine, event));
    store.run(
      `INSERT INTO executions (id, routine_id, status, reason, dedupe_key, chain, attempt, by_hand, due_at, start_at,
        finished_at, workspace, base_commit, event) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      id,
      routine.id,
      skip ? "skipped" : startAt > now ? "delayed" : "pending",
      skip ?? null,
      key,
      JSON.stringify(chain),
      attempt,
      Number(byHand),
      dueAt,
      startAt,
      skip ? now : null,
      projectOf(routine.workspace),
      options.commit ?? null,
      JSON.stringify({ ...event, reason: excerpt(event.reason, MAX_REASON_LENGTH) }),
    );
    return { id, duplicate: false };
  });
}

/** A skip and no failure, or any stranger could have the routine paused. */
function forkIn({ base }: Routine, { github }: TriggerEvent): string | undefined {
  return base === EVENT_BASE && github?.head && !github.commit ? "A fork's code is never run." : undefined;
}

function chainBehind(store: Store, { origin }: TriggerEvent): string[] {
  const parent = origin === undefined ? undefined : findRow(store, origin);
  return parent ? [...(JSON.parse(parent.chain) as string[]), parent.routine_id] : [];
}

function loopIn(chain: string[], { id }: Routine, { type }: TriggerEvent): string | undefined {
  const isOwnAutofix = type === "autofix" && chain.indexOf(id) === chain.length - 1;
  if (chain.includes(id) && !isOwnAutofix) return "This routine brought the event about, so running would be a loop.";
  return chain.length >= LONGEST_CHAIN ? `${LONGEST_CHAIN} routines in a row led to this event.` : undefined;
}
