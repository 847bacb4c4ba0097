import * as z from "zod";

export const gatewaySettings = {
  gateway: z
    .strictObject({
      /** Of the gateway that commands use, in place of running in their own process. */
      url: z.string().trim().optional(),
      ca_file: z.string().trim().optional(),
      /** For a gateway that runs here: how many calls one token may have open. */
      max_streams: z.int().min(1).default(1000),
      /** How long a worker may be silent before its runs are taken from it. */
      worker_lease_seconds: z.number().min(1).max(3600).default(30),
    })
    .prefault({}),
};
