import * as z from "zod";

/** The `gateway run` that serves a state root. */
export const Listener = z.object({
  id: z.string(),
  pid: z.number(),
  grpc_url: z.string(),
  http_url: z.string(),
  token_file: z.string(),
  /** Null without TLS. */
  certificate_file: z.string().nullable(),
  version: z.string(),
  started_at: z.string(),
  status: z.enum(["serving", "draining"]),
  /** How many runs it has in progress. */
  runs: z.number(),
});
export type Listener = z.infer<typeof Listener>;
