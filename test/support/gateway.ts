import { LocalGateway } from "../../core/app/local-gateway.ts";
import { afterTest } from "./cleanup.ts";
import { seedStore } from "./store-template.ts";

/** A gateway in this process, on the state of a `palyraHome`. */
export function gatewayOf({ env }, { access = "local", clock } = {}) {
  seedStore(env);
  const gateway = new LocalGateway({ principal: "tester", surface: "test", access }, env, clock);
  afterTest(() => gateway.close());
  return gateway;
}

/** A session's updates after `cursor`, up to and including the first for which `isLast` holds. */
export async function updatesUntil(gateway, session_id, cursor, isLast = (update) => update.type === "run.finished") {
  const updates = [];
  for await (const update of gateway.watch({ session_id, after: cursor, follow: true }, new AbortController().signal)) {
    updates.push(update);
    if (isLast(update)) break;
  }
  return updates;
}
