import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { credentials, type Metadata } from "@grpc/grpc-js";
import { LocalGatewayInfo } from "../../core/app/daemon/local-gateway-info.ts";
import { WorkerHost } from "../../core/app/daemon/worker-host.ts";
import { localSettings } from "../../core/app/local-settings.ts";
import { pause } from "../../core/base/clock.ts";
import { PalyraError, toFailure } from "../../core/base/errors.ts";
import type { GatewayTransport, Welcome, Worker } from "../../core/features/routines/index.ts";
import { type AskRequest, WorkerServiceClient } from "../../proto/generated/palyra/v1/worker.ts";
import { parseAddress, urlOf } from "../grpc/address.ts";
import { Connection, ConnectionLost } from "../grpc/client/connection.ts";
import { checkedToken } from "../grpc/client/dial.ts";
import { faultLog, logToStderr as log } from "../grpc/server/log.ts";
import { onTermination } from "../signals.ts";
import { VERSION } from "../version.ts";
import { type QueueAddress, queueAddressOf, type QueueOptions } from "./address.ts";
import { consumeQueue } from "./queue.ts";

const GREET_MS = 5000;

export interface WorkerFlags extends QueueOptions {
  gateway?: string;
  gatewayCa?: string;
  name?: string;
  maxConcurrentRuns: number;
  poisonMaxRetries?: number;
  /** Milliseconds. */
  drain: number;
}

export interface WorkerStart {
  id: string;
  name: string;
  gateway: string;
  queue: string;
  namespace: string;
  max_concurrent_runs: number;
}

/** `palyra worker`: takes runs until it is told to end, and then drains. */
export async function serveWorker(
  flags: WorkerFlags,
  env: NodeJS.ProcessEnv,
  onStart: (start: WorkerStart) => void,
): Promise<void> {
  const queue = queueAddressOf(flags, env);
  if (!queue) throw new PalyraError("invalid", "Name the gateway's queue with --queue or PALYRA_QUEUE.");
  const host = new WorkerHost(env);
  const address = parseAddress(host.gatewayUrl(flags.gateway));
  const given = checkedToken(env.PALYRA_TOKEN);
  const localGateway = new LocalGatewayInfo(urlOf(address), env);
  const connection = new Connection({
    address,
    token: () => given ?? localGateway.token("worker"),
    caFile: flags.gatewayCa ?? localSettings(env).gateway.ca_file ?? localGateway.certificateFile(),
  });
  try {
    const worker = host.createWorker(transportOver(connection, faultLog("gateway.lost")), {
      ...flags,
      version: VERSION,
      log,
    });
    await work(worker, queue, flags, ({ namespace }) => {
      const { id, name } = worker;
      warnOfNoModel(worker);
      onStart({
        id,
        name,
        gateway: connection.url,
        queue: queue.url,
        namespace,
        max_concurrent_runs: flags.maxConcurrentRuns,
      });
    });
  } finally {
    connection.close();
    await Promise.all([localGateway.close(), host.close()]);
  }
}

async function work(
  worker: Worker,
  address: QueueAddress,
  flags: WorkerFlags,
  onStart: (queue: Welcome["queue"]) => void,
): Promise<void> {
  const [signalled, left] = [new AbortController(), new AbortController()];
  const welcome = await worker.greet(left.signal);
  const listener = { take: (ticket: string) => worker.take(ticket), onFault: faultLog("queue.failed") };
  const consumer = await consumeQueue(address, welcome, flags.maxConcurrentRuns, listener).catch(
    async (error: unknown) => {
      await worker.leave();
      throw error;
    },
  );
  onTermination(() => signalled.abort());
  onStart(welcome.queue);
  void keepSweeping(worker, welcome, left.signal);

  let refusal: unknown;
  void stayListed(worker, welcome, signalled.signal, left.signal).catch((error: unknown) => {
    if (!left.signal.aborted) refusal = error;
    signalled.abort();
  });
  await new Promise((resolve) => addAbortListener(signalled.signal, resolve));
  log("info", "draining", { runs: worker.running, wait_ms: flags.drain });
  consumer.pause();
  await worker.drain(refusal ? 0 : flags.drain);
  left.abort();
  await Promise.all([consumer.close(), worker.leave()]);
  log("info", "stopped", { refusal: refusal && toFailure(refusal).message });
  if (refusal) throw refusal;
}

/** Throws once the gateway no longer wants this worker, or has moved to another queue. */
async function stayListed(worker: Worker, first: Welcome, draining: AbortSignal, left: AbortSignal): Promise<void> {
  for (;;) {
    // The start of a drain cuts one wait short, so that it shows at once.
    await sleep(Math.min(first.lease_ms / 4, GREET_MS), undefined, {
      signal: draining.aborted ? left : draining,
    }).catch(() => {});
    const { queue } = await worker.greet(left);
    if (!isDeepStrictEqual(queue, first.queue)) {
      throw new PalyraError("precondition", "The gateway has moved to another queue. Start this worker again.");
    }
  }
}

async function keepSweeping(worker: Worker, { lease_ms }: Welcome, left: AbortSignal): Promise<void> {
  const onFault = faultLog("sweep.failed");
  while (!left.aborted) {
    await worker.sweep(left).catch((error: unknown) => left.aborted || onFault(error));
    await pause(2 * lease_ms, left);
  }
}

/** Not a refusal, as the routines may all name their models. */
function warnOfNoModel(worker: Worker): void {
  const problem = worker.modelProblem();
  if (problem)
    log("warn", "model.missing", { message: `This worker takes no routine that names no model. ${problem}` });
}

const RETRY_MS = 250;

/** It gives up at once only on a gateway that it has never reached, which is more likely a wrong address. */
function transportOver(connection: Connection, onLoss: (error: PalyraError) => void): GatewayTransport {
  const client = new WorkerServiceClient("", credentials.createInsecure(), {
    channelOverride: connection.client.getChannel(),
  });
  const send = (request: AskRequest, headers: Metadata, signal: AbortSignal): Promise<string> =>
    new Promise((resolve, reject) => {
      const call = client.ask(request, headers, (error, response) => {
        aborting[Symbol.dispose]();
        if (error) reject(connection.explain(error));
        else resolve(response.output_json);
      });
      const aborting = addAbortListener(signal, () => call.cancel());
    });

  return async ({ input, ...rest }, signal) => {
    const request = { ...rest, input_json: JSON.stringify(input) };
    for (;;) {
      signal.throwIfAborted();
      try {
        const output = await send(request, await connection.ready(), signal);
        return output ? (JSON.parse(output) as unknown) : undefined;
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof ConnectionLost && connection.hasEverConnected)) throw error;
        onLoss(error);
        await pause(RETRY_MS, signal);
      }
    }
  };
}
