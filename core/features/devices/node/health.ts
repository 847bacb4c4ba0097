import { availableParallelism, freemem, hostname, loadavg, totalmem, uptime } from "node:os";
import * as z from "zod";
import { offer } from "./offer.ts";

export const health = offer({
  name: "system.health",
  description: "The machine's name, system, load and memory.",
  input: z.strictObject({}),
  run: () => ({
    status: "ok",
    hostname: hostname(),
    platform: process.platform,
    arch: process.arch,
    uptime_seconds: Math.round(uptime()),
    cpus: availableParallelism(),
    load_average: loadavg(),
    memory_bytes: totalmem(),
    free_memory_bytes: freemem(),
  }),
});
