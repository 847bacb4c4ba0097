import { refuseInAgentShell } from "../base/agent-shell.ts";
import { backoff, systemClock } from "../base/clock.ts";
import { PalyraError, toFailure } from "../base/errors.ts";
import { splitAddress } from "../base/hosts.ts";
import { Capabilities, type Grants } from "../features/devices/node/capabilities.ts";
import { GatewayLink, type Report } from "../features/devices/node/gateway-link.ts";
import { hasIdentity, type Identity, loadIdentity, newName, saveIdentity } from "../features/devices/node/identity.ts";
import { type Dialler, pair } from "../features/devices/node/pair.ts";
import { parsePairingUrl } from "../features/devices/pairing-url.ts";
import { isRefusal, refusal } from "../features/devices/protocol.ts";
import type { Services } from "../platform/services.ts";
import { Engine } from "./engine.ts";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 15_000;
/** The gateway ends the old connection once the new one is up, so that a rotation never shows as an outage. */
const HANDOVER_MS = 10_000;

export interface NodeOptions extends Grants {
  name?: string;
  /** A pairing URL. */
  pair?: string;
  /** The gateway's `host:port`, in place of the one in the URL or the identity. */
  address?: string;
}

export interface NodeSurroundings {
  env: NodeJS.ProcessEnv;
  cwd: string;
  version: string;
  dialler: Dialler;
  report: Report;
  signal: AbortSignal;
}

type Node = NodeSurroundings & { services: Services; capabilities: Capabilities };

/** Serves a gateway until `signal` aborts, or until it is refused. */
export async function runNode(options: NodeOptions, surroundings: NodeSurroundings): Promise<void> {
  const { env, cwd, report, signal } = surroundings;
  refuseInAgentShell(env, "lend this machine to a gateway");
  const { address } = options;
  if (address !== undefined && !splitAddress(address))
    throw new PalyraError("invalid", "Write --address as HOST:PORT.");
  const engine = new Engine(env, systemClock);
  let capabilities: Capabilities | undefined;
  try {
    const services = engine.services();
    capabilities = new Capabilities(services, options, cwd);
    const leftOut = await capabilities.start();
    if (leftOut.length > 0) report({ event: "left_out", capabilities: leftOut });
    const node = { ...surroundings, services, capabilities };
    const identity =
      options.pair === undefined
        ? loadIdentity(services.paths, options.name)
        : await pairAnew(node, options.pair, options);
    await stayConnected(node, identity, address ?? identity.address);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await capabilities?.close();
    await engine.close();
  }
}

async function pairAnew(node: Node, url: string, options: NodeOptions): Promise<Identity> {
  const { services, dialler, report, signal } = node;
  const invitation = parsePairingUrl(url);
  const name = newName(options.name);
  const capabilities = node.capabilities.list().map((capability) => capability.name);
  const application = { ...invitation, address: options.address ?? invitation.address, name, capabilities };
  const identity = await pair(application, dialler, report, signal).catch((error: unknown) => {
    if (!isRefusal(error) || !hasIdentity(services.paths, name)) throw error;
    throw refusal(`${error.message}\nThis machine was paired as "${name}" before. To go on as that, leave out --pair.`);
  });
  saveIdentity(services.paths, identity);
  report({ event: "paired", name });
  return identity;
}

async function stayConnected(node: Node, paired: Identity, address: string): Promise<void> {
  const { services, capabilities, dialler, version, report, signal } = node;
  let [identity, retries, told] = [{ ...paired, address }, 0, ""];
  for (;;) {
    let reason = "The connection ended.";
    const line = await dialler.dial("connect", identity, signal).catch((error: unknown) => {
      if (isRefusal(error)) throw error;
      reason = toFailure(error).message;
    });
    if (line) {
      const link = new GatewayLink(line, capabilities, report);
      const rotated = await link.serve(identity, version);
      if (link.wasWelcomed) [retries, told] = [0, ""];
      if (rotated) {
        saveIdentity(services.paths, { ...rotated, address: paired.address });
        identity = rotated;
        report({ event: "rotated" });
        setTimeout(() => line.close(), HANDOVER_MS).unref();
        continue;
      }
    }
    signal.throwIfAborted();
    if (reason !== told) report({ event: "disconnected", reason: (told = reason) });
    // Spread out, so that a gateway's nodes do not all come back in the same instant.
    await services.clock.sleep(backoff(FIRST_RETRY_MS, retries++, LAST_RETRY_MS) * (0.5 + Math.random() / 2), signal);
  }
}
