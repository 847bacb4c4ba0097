import * as z from "zod";
import { choice } from "../../base/choice.ts";

const Texts = z.record(z.string(), z.string());
const Seconds = z.number().positive().max(86_400);

/** How to reach a server: a `command` to run, or a `url`. */
export const ServerSpec = z
  .strictObject({
    command: z.string().min(1).optional(),
    args: z.array(z.string()).optional(),
    env: Texts.optional(),
    in_project: z.boolean().optional(),
    url: z.string().min(1).optional(),
    transport: choice(["http", "sse"]).optional(),
    headers: Texts.optional(),
    startup_timeout_seconds: Seconds.optional(),
    timeout_seconds: Seconds.optional(),
  })
  .refine((spec) => (spec.command === undefined) !== (spec.url === undefined), "give either a command or a url")
  .refine(
    (spec) => !(spec.url && (spec.args ?? spec.env ?? spec.in_project)),
    "args, env and in_project go with a command, not a url",
  )
  .refine((spec) => !(spec.command && (spec.headers ?? spec.transport)), "headers and transport go with a url");
export type ServerSpec = z.output<typeof ServerSpec>;
export type ServerSpecs = Record<string, ServerSpec>;

export const mcpSettings = { mcp_servers: z.record(z.string(), ServerSpec).default({}) };
