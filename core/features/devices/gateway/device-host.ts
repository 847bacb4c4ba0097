import type { Services } from "../../../platform/services.ts";
import { interruptPairings } from "../../../services/inbox/inbox.ts";
import { forgetOldCodes } from "../codes.ts";
import { DEVICES, watchUntil } from "../devices.ts";
import type { ConnectionAuthorizer } from "./connection-authorizer.ts";

/** What a gateway's listener for nodes needs of core. Until `authorizer`, nothing of certificates is loaded. */
export class DeviceHost {
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
  }

  /** Clears what the gateway before this one left. Call it once this one is announced. */
  recover(): void {
    const { store, owners } = this.#services;
    interruptPairings(this.#services);
    forgetOldCodes(this.#services);
    for (const { owner } of store.all<{ owner: string }>("SELECT DISTINCT owner FROM node_calls")) {
      if (!owners.isAlive(owner)) store.run("DELETE FROM node_calls WHERE owner = ?", owner);
    }
  }

  /** True once a node could have a reason to connect, and false if `signal` aborts first. */
  async untilWanted(signal: AbortSignal): Promise<boolean> {
    const sql = "SELECT 1 FROM devices UNION ALL SELECT 1 FROM pairing_codes LIMIT 1";
    return (await watchUntil(this.#services, () => this.#services.store.get<object>(sql), signal)) !== undefined;
  }

  /** The port of the last time, and whether there are nodes that know no other. */
  lastPort(): { port: number; isKnown: boolean } | undefined {
    const sql = `SELECT port, EXISTS (SELECT 1 FROM devices WHERE revoked_at IS NULL) AS known
      FROM node_listener WHERE port IS NOT NULL`;
    const row = this.#services.store.get<{ port: number; known: number }>(sql);
    return row && { port: row.port, isKnown: row.known === 1 };
  }

  async authorizer(): Promise<ConnectionAuthorizer> {
    return (await import("./connection-authorizer.ts")).ConnectionAuthorizer.open(this.#services);
  }

  announce(host: string, port: number, fingerprint: string): void {
    const { store, owners } = this.#services;
    const sql = "INSERT OR REPLACE INTO node_listener (id, owner, host, port, fingerprint) VALUES (1, ?, ?, ?, ?)";
    store.durably(() => store.run(sql, owners.self(), host, port, fingerprint));
    store.changes.notify(DEVICES);
  }

  /** `pairing code` passes it on to the user. */
  announceProblem(problem: string): void {
    const { store, owners } = this.#services;
    const sql = `INSERT INTO node_listener (id, owner, problem) VALUES (1, ?, ?)
      ON CONFLICT DO UPDATE SET owner = excluded.owner, problem = excluded.problem`;
    store.run(sql, owners.self(), problem);
    store.changes.notify(DEVICES);
  }
}
