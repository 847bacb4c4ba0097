// What `bridge` may know of routines, beyond their operations: it reads typed schedules, and carries webhooks and
// the calls of workers.
export { readAnyForm } from "./schedule/read.ts";
export { ownTimeZone, readTimeZone } from "./schedule/time-zone.ts";
export type { RoutineStatus } from "./status.ts";
export type { WebhookReceiver } from "./triggers/webhook-receiver.ts";
export type { TicketQueue } from "./workers/gateway/pool.ts";
export type { QueueName, Welcome } from "./workers/protocol.ts";
export type { GatewayTransport } from "./workers/worker/gateway-rpc.ts";
export type { Worker } from "./workers/worker/worker.ts";
