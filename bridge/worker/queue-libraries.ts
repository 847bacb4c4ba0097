// One part of the bundle holds both, since BullMQ loads ioredis too.
export { Queue, Worker } from "bullmq";
export { Cluster, Redis } from "ioredis";
