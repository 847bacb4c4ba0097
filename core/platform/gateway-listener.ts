import { join } from "node:path";
import * as z from "zod";
import { timestamp } from "../base/clock.ts";
import { PalyraError } from "../base/errors.ts";
import type { Paths } from "./config/paths.ts";
import type { Services } from "./services.ts";

/** The `gateway run` that serves a state root. */
export const Listener = z.object({
  id: z.string(),
  pid: z.number(),
  grpc_url: z.string(),
  http_url: z.string(),
  token_file: z.string(),
  /** Null without TLS. */
  certificate_file: z.string().nullable(),
  version: z.string(),
  started_at: z.string(),
  status: z.enum(["serving", "draining"]),
  /** How many runs it has in progress. */
  runs: z.number(),
});
export type Listener = z.infer<typeof Listener>;
export type Announcement = Pick<Listener, "grpc_url" | "http_url" | "certificate_file" | "version">;

/** Holds the gateway's own token and certificate. */
export function gatewayFolderOf({ stateRoot }: Paths): string {
  return join(stateRoot, "gateway");
}

export function tokenFileOf(paths: Paths): string {
  return join(gatewayFolderOf(paths), "token");
}

export function workerTokenFileOf(paths: Paths): string {
  return join(gatewayFolderOf(paths), "worker-token");
}

export function runningListener({ store, owners, paths }: Services): Listener | undefined {
  const sql = `SELECT owner AS id, pid, grpc_url, http_url, certificate_file, version, started_at,
      iif(stopping, 'draining', 'serving') AS status,
      (SELECT count(*) FROM runs WHERE status = 'running' AND runs.owner = gateway_listener.owner) AS runs
    FROM gateway_listener`;
  const row = store.get<Omit<Listener, "token_file">>(sql);
  return row && owners.isAlive(row.id) ? { ...row, token_file: tokenFileOf(paths) } : undefined;
}

export function assertNoListener(services: Services): void {
  const other = runningListener(services);
  if (!other) return;
  const message = `A gateway is running already, at ${other.grpc_url} (process ${other.pid}).`;
  throw new PalyraError("precondition", `${message} Use it, or end it with palyra gateway stop.`);
}

/** Records this process as the state root's one gateway. */
export function announceListener(services: Services, announced: Announcement): void {
  const { store, owners, clock } = services;
  const { grpc_url, http_url, certificate_file, version } = announced;
  store.transaction(() => {
    assertNoListener(services);
    store.run("DELETE FROM gateway_listener");
    const sql = `INSERT INTO gateway_listener (owner, pid, grpc_url, http_url, certificate_file, version, started_at)
      VALUES (?, ?, ?, ?, ?, ?, ?)`;
    store.run(sql, owners.self(), process.pid, grpc_url, http_url, certificate_file, version, timestamp(clock));
  });
}

/** A row, and no signal: Windows has no SIGTERM, and in a container the same process id is another process. */
export function askListenerToStop({ store }: Services): void {
  store.run("UPDATE gateway_listener SET stopping = true");
}
