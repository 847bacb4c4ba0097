import * as z from "zod";
import { runningListener } from "../../../platform/gateway-listener.ts";
import type { Services } from "../../../platform/services.ts";
import { QUARANTINED_RUNS } from "../../../services/sessions/runs/records.ts";
import { IS_OFFERED } from "../executions/rows.ts";

const QueueLink = z.object({
  /** Without its login. */
  url: z.string(),
  namespace: z.string(),
  /** Why the gateway cannot reach it, while that is so. */
  problem: z.string().nullable(),
});
export type QueueLink = z.infer<typeof QueueLink>;

const WorkerState = z.object({
  id: z.string(),
  name: z.string(),
  /** The name of its token. */
  principal: z.string(),
  version: z.string(),
  status: z.enum(["serving", "draining"]),
  runs: z.number(),
  max_concurrent_runs: z.number(),
  seen_at: z.string(),
});

export const PoolStatus = z.object({
  /** Null where the gateway runs routines itself. `depth` is how many executions wait for a worker. */
  queue: QueueLink.extend({ depth: z.number(), quarantined: z.number() }).nullable(),
  workers: z.array(WorkerState),
});

/** That of the gateway that runs on this state root, if it has one. */
export function queueLinkOf(services: Services): QueueLink | undefined {
  const stored = services.store.get<{ queue: string | null }>("SELECT queue FROM gateway_listener")?.queue;
  return stored && runningListener(services) ? (JSON.parse(stored) as QueueLink) : undefined;
}

export function poolStatusOf(services: Services): z.infer<typeof PoolStatus> {
  const { store, clock } = services;
  const link = queueLinkOf(services);
  if (!link) return { queue: null, workers: [] };
  const counts = `SELECT (SELECT count(*) FROM executions WHERE ${IS_OFFERED}) AS depth,
    (SELECT count(*) ${QUARANTINED_RUNS}) AS quarantined`;
  const workers = `SELECT *, iif(draining, 'draining', 'serving') AS status, capacity AS max_concurrent_runs,
      (SELECT count(*) FROM worker_claims JOIN executions ON executions.id = execution_id
        WHERE open AND worker_id = workers.id AND executions.status = 'running') AS runs
    FROM workers WHERE seen_at > ? ORDER BY name, id`;
  const since = new Date(clock.now() - leaseMsOf(services)).toISOString();
  return PoolStatus.parse({ queue: { ...link, ...store.get<object>(counts) }, workers: store.all(workers, since) });
}

export function leaseMsOf(services: Services): number {
  return Math.round(services.settings().gateway.worker_lease_seconds * 1000);
}
