import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { pause } from "../../core/base/clock.ts";
import { errorCode, PalyraError, toFailure } from "../../core/base/errors.ts";
import { addressOf } from "../../core/base/hosts.ts";
import type { DeviceHost } from "../../core/features/devices/index.ts";
import type { Log } from "../grpc/server/log.ts";
import { IncomingConnections } from "./incoming-connections.ts";

const DEFAULT_PORT = 7444;
const MAX_CONNECTIONS = 512;
const HANDSHAKE_MS = 10_000;

interface Place {
  host: string;
  nodePort?: number;
}

/** Serves nodes until `signal` aborts. This port leads to nothing else of the gateway. */
export async function listenForNodes(devices: DeviceHost, place: Place, log: Log, signal: AbortSignal): Promise<void> {
  const { server, connections, sockets } = await open(devices, place, log, signal).catch((error: unknown) => {
    devices.announceProblem(toFailure(error).message);
    throw error;
  });
  if (!signal.aborted) await once(signal, "abort");
  server.close();
  for (const socket of sockets) socket.destroy();
  await connections.gone();
}

async function open(
  devices: DeviceHost,
  place: Place,
  log: Log,
  signal: AbortSignal,
): Promise<{ server: Server; connections: IncomingConnections; sockets: Set<Socket> }> {
  const authorizer = await devices.authorizer();
  const { authority } = authorizer;
  const server = createServer({
    ...(await authority.serverIdentity()),
    ca: authority.certificate,
    minVersion: "TLSv1.3",
    requestCert: true,
    // TLS could only hang up. `IncomingConnections` refuses the same certificates, and says why.
    rejectUnauthorized: false,
    handshakeTimeout: HANDSHAKE_MS,
    headersTimeout: HANDSHAKE_MS,
  });
  const [connections, sockets] = [new IncomingConnections(authorizer, log, signal), new Set<Socket>()];
  server.maxConnections = MAX_CONNECTIONS;
  server
    .setTimeout(HANDSHAKE_MS)
    .on("connection", (socket: Socket) => sockets.add(socket.once("close", () => sockets.delete(socket))))
    .on("request", (_, response) => response.writeHead(404, { connection: "close" }).end())
    .on("upgrade", (request, _, head) => connections.take(request, head));
  try {
    const port = await bind(server, place.host, portsToTry(devices, place));
    server.on("error", (error) => log("error", "nodes.failed", { message: error.message }));
    devices.announce(place.host, port, authority.fingerprint);
    log("info", "nodes.listening", { host: place.host, port });
    return { server, connections, sockets };
  } catch (error) {
    server.close();
    throw error;
  }
}

function portsToTry(devices: DeviceHost, { nodePort }: Place): number[] {
  if (nodePort !== undefined) return [nodePort];
  const last = devices.lastPort();
  // On any other port, the nodes that are paired would never find it.
  return last?.isKnown ? [last.port] : [last?.port ?? DEFAULT_PORT, 0];
}

async function bind(server: Server, host: string, [port = 0, ...others]: number[]): Promise<number> {
  try {
    await once(server.listen(port, host), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    if (others.length > 0) return bind(server, host, others);
    const inUse = "it is in use. Free it, or restart the gateway with another --node-port.";
    const cause = errorCode(error) === "EADDRINUSE" ? inUse : toFailure(error).message;
    throw new PalyraError("precondition", `Cannot listen for nodes on ${addressOf(host, port)}: ${cause}`);
  }
}

const RETRY_MS = 2000;

interface NodeServeOptions {
  host: string;
  /** Without it, the port of the last time. */
  nodePort?: number;
}

/** Listens for nodes from when there is a code or a device. Returns what ends that. */
export function serveNodes(devices: DeviceHost, options: NodeServeOptions, log: Log): () => Promise<void> {
  const stopping = new AbortController();
  devices.recover();
  const served = keepListening(devices, options, log, stopping.signal);
  return () => {
    stopping.abort();
    return served;
  };
}

/** A port that is taken must not cost the gateway its runs, and may come free. */
async function keepListening(
  devices: DeviceHost,
  options: NodeServeOptions,
  log: Log,
  signal: AbortSignal,
): Promise<void> {
  let told = "";
  let isWanted = false;
  while (!signal.aborted) {
    try {
      // For good: a code that met a problem is withdrawn, and the next one must not meet it after it has passed.
      isWanted ||= await devices.untilWanted(signal);
      if (!isWanted) return;
      const { listenForNodes } = await import("./listener.ts");
      await listenForNodes(devices, options, log, signal);
    } catch (error) {
      const { message } = toFailure(error);
      if (message !== told) log("error", "nodes.failed", { message: (told = message) });
      await pause(RETRY_MS, signal);
    }
  }
}
