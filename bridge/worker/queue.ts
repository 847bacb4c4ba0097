import { isIP } from "node:net";
import { PalyraError, toFailure } from "../../core/base/errors.ts";
import type { QueueName, TicketQueue, Welcome } from "../../core/features/routines/index.ts";
import type { QueueAddress } from "./address.ts";
import { Cluster, Queue, Redis, Worker } from "./queue-libraries.ts";

const RECONNECT_MS = 500;
const COMMAND_TIMEOUT_MS = 10_000;

interface Client {
  connection: Redis | Cluster;
  explain: (error: unknown) => PalyraError;
}

export interface Consumer {
  /** Takes no further job. */
  pause(): void;
  close(): Promise<void>;
}

/** The gateway's end. Its calls fail while the server is away, since the journal will offer them again. */
export async function openQueue(
  address: QueueAddress,
  { namespace, name }: QueueName,
): Promise<TicketQueue & { close(): void }> {
  const { connection, explain } = await connect(address, "fail");
  const queue = new Queue(name, { connection, prefix: prefixOf(namespace) }).on("error", () => {});
  const fail = (error: unknown): never => {
    throw explain(error);
  };
  await queue.waitUntilReady().catch((error: unknown) => (connection.disconnect(), fail(error)));
  const jobOf = (jobId: string): Parameters<Queue["addBulk"]>[0][number] => ({
    name: "run",
    data: {},
    opts: { jobId, removeOnComplete: true, removeOnFail: true },
  });
  return {
    url: address.url,
    namespace,
    name,
    async add(tickets) {
      await queue.addBulk(tickets.map(jobOf)).catch(fail);
    },
    has: async (ticket) => (await queue.getJobState(ticket).catch(fail)) !== "unknown",
    close: () => connection.disconnect(),
  };
}

/** A worker's end. BullMQ holds a job's lock while `take` lasts, and delivers the job again if that lapses. */
export async function consumeQueue(
  address: QueueAddress,
  { queue, lease_ms }: Welcome,
  concurrency: number,
  listener: { take(ticket: string): Promise<void>; onFault(error: PalyraError): void },
): Promise<Consumer> {
  const { connection, explain } = await connect(address, "wait");
  const worker = new Worker(queue.name, ({ id = "" }) => listener.take(id), {
    connection,
    prefix: prefixOf(queue.namespace),
    concurrency,
    lockDuration: lease_ms,
    stalledInterval: Math.round(lease_ms / 4),
    // The gateway decides how often a run is tried.
    maxStalledCount: 1_000_000,
    runRetryDelay: 1000,
  });
  worker.on("error", (error) => listener.onFault(explain(error)));
  return {
    pause: () => void worker.pause(true).catch(() => {}),
    async close() {
      await worker.close(true);
      connection.disconnect();
    },
  };
}

/** In braces, so that a cluster keeps all of the queue's keys on one node, as BullMQ's scripts need. */
function prefixOf(namespace: string): string {
  return `{${namespace}}`;
}

/** The first connection must succeed. One that is lost later is made again. */
async function connect(address: QueueAddress, whenAway: "fail" | "wait"): Promise<Client> {
  const { url, host, port, db, username, password } = address;
  const tls = address.tls ? { servername: isIP(host) ? undefined : host } : undefined;
  const patience =
    whenAway === "wait"
      ? { maxRetriesPerRequest: null }
      : { maxRetriesPerRequest: 0, commandTimeout: COMMAND_TIMEOUT_MS };
  const server = { username, password, tls, ...patience };
  const shared = { lazyConnect: true, enableOfflineQueue: whenAway === "wait" };
  const connection = address.cluster
    ? new Cluster([{ host, port }], {
        ...shared,
        redisOptions: server,
        clusterRetryStrategy: () => RECONNECT_MS,
        // A certificate is for a name, and not for the address that it has today.
        dnsLookup: (name, found) => found(null, name),
      })
    : new Redis({ ...shared, ...server, host, port, db, retryStrategy: () => RECONNECT_MS });

  // A command that fails says only that there is no connection. These say why.
  let cause: unknown;
  connection.on("error", (error: Error & { lastNodeError?: unknown }) => (cause = error.lastNodeError ?? error));
  connection.on("ready", () => (cause = undefined));
  const explain = (error: unknown): PalyraError => failureOf(url, toFailure(cause ?? error).message);
  try {
    await connection.connect();
    const isClustered = address.cluster || (await connection.info("cluster")).includes("cluster_enabled:1");
    if (isClustered !== address.cluster) throw new Error("it is a cluster, so add --cluster");
    // Left to itself, ioredis goes on in database 0 if the server has no such one.
    if (db !== 0) await connection.select(db);
  } catch (error) {
    connection.disconnect();
    throw explain(error);
  }
  return { connection, explain };
}

function failureOf(url: string, cause: string): PalyraError {
  const kind = /NOAUTH|WRONGPASS|NOPERM/.test(cause) ? "auth" : "connectivity";
  const wayOut = /certificate/i.test(cause) ? " To trust its certificate, name that in NODE_EXTRA_CA_CERTS." : "";
  return new PalyraError(kind, `Cannot use the queue at ${url}: ${cause.replace(/\.$/, "")}.${wayOut}`);
}
