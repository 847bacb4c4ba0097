import { join } from "node:path";
import { timestamp } from "../base/clock.ts";
import { PalyraError } from "../base/errors.ts";
import type { Paths } from "../base/state-paths.ts";
import { Listener } from "../schema/records/listener.ts";
import type { Services } from "./services.ts";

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
