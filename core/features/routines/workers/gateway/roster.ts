import { timestamp } from "../../../../base/clock.ts";
import { PalyraError } from "../../../../base/errors.ts";
import type { Services } from "../../../../platform/services.ts";
import type { Caller } from "../../../../schema/caller.ts";
import { nameOf, type StoreBinding } from "../../../../services/settings/store-binding.ts";
import { type Hello, PROTOCOL } from "../protocol.ts";

const FORGET_AFTER_MS = 86_400_000;

/** Throws unless the worker belongs with this gateway. */
export function assertKin(own: Partial<StoreBinding>, hello: Hello, namespace: string): void {
  if (hello.protocol !== PROTOCOL) {
    const wayOut = "Run the same version of Palyra on both.";
    throw new PalyraError(
      "unsupported",
      `This worker speaks protocol ${hello.protocol}, the gateway ${PROTOCOL}. ${wayOut}`,
    );
  }
  if (nameOf(own) !== nameOf(hello)) {
    const [ours, theirs] = [own, hello].map((one) => (one.project || one.environment ? nameOf(one) : "no project"));
    const wayOut = "Give both the same PALYRA_PROJECT and PALYRA_ENVIRONMENT, or use another gateway.";
    throw new PalyraError("precondition", `The gateway is bound to ${ours}, and this worker to ${theirs}. ${wayOut}`);
  }
  if (hello.namespace !== undefined && hello.namespace !== namespace) {
    throw new PalyraError(
      "precondition",
      `The gateway's queue has the namespace "${namespace}", not "${hello.namespace}".`,
    );
  }
}

export function markPresent({ store, clock }: Services, id: string, { principal }: Caller, hello: Hello): void {
  const { name, version, capacity, draining } = hello;
  store.transaction(() => {
    store.run("DELETE FROM workers WHERE seen_at < ?", new Date(clock.now() - FORGET_AFTER_MS).toISOString());
    const sql = `INSERT INTO workers (id, name, principal, version, capacity, draining, seen_at) VALUES (?, ?, ?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET draining = excluded.draining, seen_at = excluded.seen_at
      WHERE principal = excluded.principal`;
    store.run(sql, id, name, principal, version, capacity, Number(draining), timestamp(clock));
  });
}

export function markGone({ store }: Services, id: string, { principal }: Caller): void {
  store.run("DELETE FROM workers WHERE id = ? AND principal = ?", id, principal);
}
