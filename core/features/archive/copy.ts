import * as z from "zod";
import type { Services } from "../../platform/services.ts";
import { recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { copyRequests } from "./copy-requests.ts";
import { copyRuns } from "./copy-runs.ts";
import { finishedRuns } from "./local-runs.ts";
import type { Postgres } from "./postgres.ts";

export const Copied = z.object({
  runs: z.int(),
  events: z.int(),
  requests: z.int(),
  /** Runs that Postgres would not take. They stay in the store. */
  refused: z.array(z.object({ id: z.string(), reason: z.string() })),
});
export type Copied = z.infer<typeof Copied>;

/** Copies what the archive lacks: of all finished runs, or of those in `runIds`. */
export async function copyToArchive(services: Services, postgres: Postgres, runIds?: string[]): Promise<Copied> {
  const { store } = services;
  recoverRuns(services);
  // First, so that a reader who sees a run also sees what it cost.
  const requests = await copyRequests(store, postgres, runIds);
  const copied: Copied = { runs: 0, events: 0, requests, refused: [] };
  for (const runs of finishedRuns(store, { runIds })) await copyRuns(services, postgres, runs, copied);
  return copied;
}
