import { once } from "node:events";
import type { Server as HttpServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { logVerbosity, Server, ServerCredentials, setLogVerbosity } from "@grpc/grpc-js";
import { ReflectionService } from "@grpc/reflection";
import { HealthImplementation } from "grpc-health-check";
import { GatewayHost } from "../../../core/app/daemon/gateway-host.ts";
import { pause, systemClock } from "../../../core/base/clock.ts";
import { PalyraError, toFailure } from "../../../core/base/errors.ts";
import type { Listener } from "../../../core/schema/records/listener.ts";
import { GatewayServiceClient, GatewayServiceService } from "../../../proto/generated/palyra/v1/gateway.ts";
import {
  type AskResponse,
  type WorkerServiceServer,
  WorkerServiceService,
} from "../../../proto/generated/palyra/v1/worker.ts";
import { serveNodes } from "../../node/listener.ts";
import { adapters } from "../../protocol-adapters.ts";
import { onTermination } from "../../signals.ts";
import { VERSION } from "../../version.ts";
import { DEFAULT_NAMESPACE, queueAddressOf, type QueueOptions } from "../../worker/address.ts";
import { type Address, hostAndPort, MAX_REQUEST_BYTES, plainHost, urlOf } from "../address.ts";
import { toStatus } from "../status.ts";
import { callerOf, gate, Logins } from "./gate.ts";
import { httpServer } from "./http.ts";
import { type Identity, loadOrCreateIdentity, type TlsOptions } from "./identity.ts";
import { faultLog, logToStderr as log } from "./log.ts";
import { Metrics } from "./metrics.ts";
import { gatewayService, parseInput, type ServerParts } from "./service.ts";
import { Watches } from "./watches.ts";

/** How soon a revocation or a `gateway stop` takes effect. */
const RECHECK_MS = 500;
/** How long clients have to take their last events. */
const FAREWELL_MS = 1000;
/** Where this machine's own clients reach a gateway that listens on every address. */
const WILDCARDS = new Map(Object.entries({ "0.0.0.0": "127.0.0.1", "::": "::1" }));

export interface ServeOptions extends TlsOptions, QueueOptions {
  port: number;
  httpPort: number;
  nodePort?: number;
  /** Milliseconds. */
  drain: number;
}

/** `gateway run`: serves until it is told to end, and then drains. */
export async function serveGateway(
  typed: ServeOptions,
  env: NodeJS.ProcessEnv,
  onListening: (listener: Listener) => void,
): Promise<void> {
  const options = { ...typed, host: plainHost(typed.host) };
  const queueAddress = queueAddressOf(options, env);
  const host = new GatewayHost(env, systemClock, adapters);
  const identity = await loadOrCreateIdentity(options, host.folder);
  const queueName = { namespace: options.namespace ?? DEFAULT_NAMESPACE, name: host.queueName };
  const queue = queueAddress && (await (await import("../../worker/queue.ts")).openQueue(queueAddress, queueName));
  const parts = assemble(host);
  const http = httpServer(parts, identity);
  const grpc = grpcServer(parts);
  const markDraining = addStandardServices(grpc, GatewayServiceClient.serviceName);
  const signalled = new AbortController();
  onTermination(() => signalled.abort());
  let stopNodes: (() => Promise<void>) | undefined;
  try {
    if (queue) await host.useQueue(queue);
    const tls = identity !== undefined;
    const httpPort = await listenHttp(http, { host: options.host, port: options.httpPort, tls });
    const port = await listenGrpc(grpc, { host: options.host, port: options.port, tls }, identity);
    const own = { host: WILDCARDS.get(options.host) ?? options.host, tls };
    const urls = { grpc_url: urlOf({ ...own, port }), http_url: urlOf({ ...own, port: httpPort }) };
    host.announce({ ...urls, certificate_file: identity?.file ?? null, version: VERSION });
    stopNodes = serveNodes(host.devices, options, log);
    await host.startScheduler(faultLog("scheduler.failed"));
    host.startChats(faultLog("channel.failed"));
    onListening(host.status());
    log("info", "listening", { host: options.host, ...urls, version: VERSION, pid: process.pid });
    host.startArchiver(log);

    await untilStopped(parts, signalled.signal);
    markDraining();
    await drain(parts, grpc, options.drain);
  } finally {
    grpc.forceShutdown();
    http.close().closeAllConnections();
    await stopNodes?.();
    await host.close();
    queue?.close();
  }
}

function assemble(host: GatewayHost): ServerParts {
  const metrics = new Metrics();
  const onFailure = (address: string): void => {
    metrics.failedLogins.inc();
    log("warn", "login.failed", { address });
  };
  const logins = new Logins((token) => host.identify(token), systemClock, onFailure);
  return { host, logins, metrics, log, watches: new Watches(host) };
}

function grpcServer(parts: ServerParts): Server {
  // Its own lines would break up the log, and say nothing that is not also thrown.
  setLogVerbosity(logVerbosity.NONE);
  const server = new Server({
    interceptors: [gate(parts.logins, parts.host.maxStreams, parts.metrics)],
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    // These free the streams of a client that went without a word, and connections that never make a call.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.max_connection_idle_ms": 300_000,
    "grpc.enable_channelz": 0,
  });
  server.addService(GatewayServiceService, gatewayService(parts));
  server.addService(WorkerServiceService, workerService(parts));
  return server;
}

async function listenHttp(server: HttpServer, address: Address): Promise<number> {
  await once(server.listen(address.port, address.host), "listening").catch(cannotListen(address, "--http-port"));
  return (server.address() as AddressInfo).port;
}

function listenGrpc(server: Server, address: Address, identity: Identity | undefined): Promise<number> {
  const credentials = identity
    ? ServerCredentials.createSsl(null, [{ cert_chain: identity.cert, private_key: identity.key }])
    : ServerCredentials.createInsecure();
  const bind = promisify(server.bindAsync.bind(server));
  return bind(`dns:${hostAndPort(address)}`, credentials).catch(cannotListen(address, "--port"));
}

function cannotListen(address: Address, flag: string): (error: unknown) => never {
  return (error) => {
    const { message } = toFailure(error);
    const cause = message.includes("EADDRINUSE")
      ? `it is in use. Choose another ${flag}; 0 picks a free one.`
      : message;
    throw new PalyraError("precondition", `Cannot listen on ${hostAndPort(address)}: ${cause}`);
  };
}

async function untilStopped({ host, watches }: ServerParts, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && host.status().status === "serving") {
    await watches.recheck();
    await host.leftSessions.endPrograms();
    await pause(RECHECK_MS, signal);
  }
}

/** Until the runs have ended, clients can still watch, answer and cancel. */
async function drain({ host, watches }: ServerParts, grpc: Server, ms: number): Promise<void> {
  log("info", "draining", { runs: host.status().runs, wait_ms: ms });
  const rechecks = setInterval(() => void watches.recheck(), RECHECK_MS);
  const interrupted = await host.drain(ms).finally(() => clearInterval(rechecks));
  watches.leave();
  await Promise.race([
    new Promise((resolve) => grpc.tryShutdown(resolve)),
    sleep(FAREWELL_MS, undefined, { ref: false }),
  ]);
  log("info", "stopped", { runs_interrupted: interrupted });
}

import descriptors from "../../../proto/generated/descriptors.json" with { type: "json" };

/** Adds health and reflection. The function that it returns tells probes that the gateway is draining. */
function addStandardServices(server: Server, serviceName: string): () => void {
  const names = ["", serviceName];
  const health = new HealthImplementation(Object.fromEntries(names.map((name) => [name, "SERVING" as const])));
  health.addToServer(server);

  const fileDescriptorProtos = descriptors.map((descriptor) => Buffer.from(descriptor, "base64"));
  // Of a package's definition, it reads only the descriptors.
  const definition = { files: { fileDescriptorProtos } } as unknown as ConstructorParameters<
    typeof ReflectionService
  >[0];
  new ReflectionService(definition).addToServer(server);

  return () => names.forEach((name) => health.setStatus(name, "NOT_SERVING"));
}

/** A run makes many calls a second, so only a refusal has a line in the log. */
function workerService({ host, logins, log }: ServerParts): WorkerServiceServer {
  return {
    ask(call, respond) {
      const { input_json, ...request } = call.request;
      const answer = async (): Promise<AskResponse> => {
        const caller = callerOf(logins, call.metadata, call.getPeer());
        const output = await host.answerWorker(caller, { ...request, input: parseInput(input_json) });
        return { output_json: JSON.stringify(output) ?? "" };
      };
      answer().then(
        (response) => respond(null, response),
        (error: unknown) => {
          respond(toStatus(error));
          log("warn", "worker.refused", {
            peer: call.getPeer(),
            ticket: request.ticket.slice(0, 36),
            kind: toFailure(error).kind,
          });
        },
      );
    },
  };
}
