import { hostname, networkInterfaces } from "node:os";
import { PalyraError } from "../../base/errors.ts";
import { addressOf } from "../../base/hosts.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import { type Code, createCode, withdrawCode } from "./codes.ts";
import { pairingUrl } from "./pairing-url.ts";
import { watchUntil } from "./watch.ts";

const OPENING_MS = 30_000;

type Opened = { problem: null; host: string; port: number; fingerprint: string } | { problem: string };

/** Makes a code, which has the gateway listen for nodes if it did not yet. */
export async function invite(services: Services, method: "pin" | "qr", ttlMs: number): Promise<Code & { url: string }> {
  const { store, paths } = services;
  const gateway = runningListener(services);
  if (!gateway) {
    const message = `Nodes connect to a gateway, and none is running on ${paths.stateRoot}.`;
    throw new PalyraError("connectivity", `${message} Run palyra gateway run.`);
  }
  const created = createCode(services, method, ttlMs);
  const read = (): Opened | undefined => store.get("SELECT * FROM node_listener WHERE owner = ?", gateway.id);
  const opened = await watchUntil(services, read, AbortSignal.timeout(OPENING_MS));
  if (opened?.problem === null) {
    const address = addressOf(reachableHost(opened.host), opened.port);
    return { ...created, url: pairingUrl({ address, code: created.code, fingerprint: opened.fingerprint }) };
  }
  withdrawCode(services, created.id);
  const silent = `The gateway (version ${gateway.version}) did not start to listen for nodes. Restart it.`;
  throw new PalyraError("precondition", opened?.problem ?? silent);
}

/** A gateway that listens on every address has to be given out under one of them. */
function reachableHost(host: string): string {
  if (host !== "0.0.0.0" && host !== "::") return host;
  const addresses = Object.values(networkInterfaces()).flatMap((each = []) => each);
  return addresses.find(({ internal, family }) => !internal && family === "IPv4")?.address ?? hostname();
}
