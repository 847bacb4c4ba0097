import { hostname, networkInterfaces } from "node:os";
import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import { addressOf } from "../../base/hosts.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { Answer } from "../../schema/approval-answer.ts";
import { closeAbandoned, decideApproval } from "../../services/approvals/decide.ts";
import { listApprovals } from "../../services/inbox/inbox.ts";
import { type Code, createCode, Method, withdrawCode } from "./codes.ts";
import { deviceRow, watchUntil } from "./devices.ts";
import { pairingUrl } from "./pairing-url.ts";
import { findPairing, Pairing, toPairing } from "./pairings.ts";

const MINUTE_MS = 60_000;
const FIRST_CONNECTION_MS = 10_000;

const Verdict = Answer.pick({ id: true, reason: true });

export const code = operation({
  name: "pairing.code",
  input: z.object({
    method: Method.default("pin"),
    ttl_ms: z.coerce
      .number("expected a number of milliseconds")
      .int()
      .positive()
      .max(60 * MINUTE_MS, "at most an hour")
      .default(10 * MINUTE_MS),
  }),
  /** Only its hash is stored, so this is the one time that `code` is shown. */
  output: z.object({ id: z.string(), method: z.string(), code: z.string(), url: z.string(), expires_at: z.string() }),
  async run(context, { method, ttl_ms }) {
    refuseInAgentShell(context.env, "make a pairing code");
    return { ...(await invite(context, method, ttl_ms)), method };
  },
});

export const list = operation({
  name: "pairing.list",
  access: "viewer",
  reach: {},
  input: z.object({
    /** Also those that were settled. */
    all: z.boolean().default(false),
    limit: pageInput.limit,
    after: z.string().regex(/^\d+$/, "expected the cursor that the page before gave").transform(Number).optional(),
  }),
  output: pageOf(Pairing),
  run(context, { all, ...page }) {
    closeAbandoned(context);
    const { items, next } = listApprovals(context, { ...page, subject_type: "device_pairing", pending: !all });
    return { items: items.map(toPairing), next };
  },
});

/** Waits a little for the device to connect, so that a script's next command can use it. */
export const approve = operation({
  name: "pairing.approve",
  access: "approver",
  reach: {},
  input: Verdict,
  output: Pairing,
  async run(context, verdict) {
    const pairing = decide(context, verdict, "allow");
    const hasConnected = (): boolean => Boolean(deviceRow(context.store, pairing.id)?.last_seen_at);
    await watchUntil(context, hasConnected, AbortSignal.timeout(FIRST_CONNECTION_MS));
    return pairing;
  },
});

export const reject = operation({
  name: "pairing.reject",
  access: "approver",
  reach: {},
  input: Verdict,
  output: Pairing,
  run: (context, verdict) => decide(context, verdict, "deny"),
});

function decide(
  context: OperationContext,
  { id, reason }: z.output<typeof Verdict>,
  decision: "allow" | "deny",
): Pairing {
  refuseInAgentShell(context.env, "answer a pairing request");
  return toPairing(decideApproval(context, { id: findPairing(context.store, id), decision, reason }));
}

const OPENING_MS = 30_000;

type Opened = { problem: null; host: string; port: number; fingerprint: string } | { problem: string };

/** Makes a code, which has the gateway listen for nodes if it did not yet. */
async function invite(services: Services, method: "pin" | "qr", ttlMs: number): Promise<Code & { url: string }> {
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
