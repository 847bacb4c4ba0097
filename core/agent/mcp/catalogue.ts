import { createHash } from "node:crypto";
import { addAbortListener } from "node:events";
import type { Tool } from "@modelcontextprotocol/client";
import * as z from "zod";
import { startOf } from "../../base/text.ts";
import type { ToolSpec } from "../../schema/model.ts";
import type { Server } from "./server.ts";

const MAX_NAME_LENGTH = 64;
const MAX_DESCRIPTION_LENGTH = 2000;
/** About 2,500 tokens, on every request. */
const MAX_LISTED_LENGTH = 10_000;
const MAX_LISTED_TOOLS = 16;

export interface ServerTool {
  /** What the model calls it. */
  name: string;
  server: Server;
  tool: Tool;
}

const Bound = z.number().optional();

/** What every model API takes. A schema that one refused would sink each request of the session. */
const PlainSchema: z.ZodType = z.lazy(() =>
  z
    .strictObject({
      type: z.enum(["object", "array", "string", "number", "integer", "boolean"]),
      title: z.string().optional(),
      description: z.string().optional(),
      format: z.string().optional(),
      default: z.unknown().optional(),
      enum: z
        .array(z.union([z.string(), z.number()]))
        .min(1)
        .optional(),
      properties: z.record(z.string().regex(/^[\w.-]{1,64}$/), PlainSchema).optional(),
      required: z.array(z.string()).optional(),
      additionalProperties: z.boolean().optional(),
      items: PlainSchema.optional(),
      minimum: Bound,
      maximum: Bound,
      minLength: Bound,
      maxLength: Bound,
      minItems: Bound,
      maxItems: Bound,
    })
    .refine((schema) => schema.type !== "array" || schema.items),
);

export function toolsOf(servers: Server[]): ServerTool[] {
  return servers.flatMap((server) => {
    // Those that run only as tasks cannot be called.
    const callable = server.tools.filter((tool) => tool.execution?.taskSupport !== "required");
    const byName = new Map(callable.map((tool) => [modelName(server.entry.name, tool.name), tool]));
    return [...byName].map(([name, tool]) => ({ name, server, tool }));
  });
}

export function specOf({ name, tool }: ServerTool): ToolSpec {
  const { $schema: _, ...schema } = tool.inputSchema;
  const whole = tool.description ?? tool.title ?? tool.name;
  const description = whole.length > MAX_DESCRIPTION_LENGTH ? `${startOf(whole, MAX_DESCRIPTION_LENGTH)} [cut]` : whole;
  return { name, description: description.toWellFormed(), parameters: { properties: {}, ...schema } };
}

/** The tools to list in every request: those of each server that still fits. */
export function listedSpecs(servers: Server[]): ToolSpec[] {
  let listed: ToolSpec[] = [];
  for (const server of servers) {
    const specs = toolsOf([server]).map(specOf);
    const wider = [...listed, ...specs.filter((spec) => PlainSchema.safeParse(spec.parameters).success)];
    if (wider.length <= MAX_LISTED_TOOLS && JSON.stringify(wider).length <= MAX_LISTED_LENGTH) listed = wider;
  }
  return listed;
}

/** The best matches first. A word counts for more in a name than in a description. */
export function searchTools(servers: Server[], query: string): ServerTool[] {
  const words = query.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const hits = (text = ""): number => words.filter((word) => text.toLowerCase().includes(word)).length;
  return toolsOf(servers)
    .map((found) => ({
      found,
      score: found.name === query.trim() ? Number.MAX_VALUE : 3 * hits(realName(found)) + hits(found.tool.description),
    }))
    .filter(({ score }) => score > 0 || words.length === 0)
    .sort((a, b) => b.score - a.score)
    .map(({ found }) => found);
}

/** What the user and the rules call it. */
export function realName({ server, tool }: ServerTool): string {
  return `${server.entry.name}/${tool.name}`;
}

/** Waits until no server is starting, `isEnough` holds, or `signal` aborts. */
export async function awaitServers(
  servers: Server[],
  signal: AbortSignal,
  isEnough = (): boolean => false,
): Promise<void> {
  let listener: Disposable | undefined;
  const aborted = new Promise((resolve) => (listener = addAbortListener(signal, resolve)));
  for (;;) {
    const starting = servers.flatMap((server) => server.starting ?? []);
    if (starting.length === 0 || signal.aborted || isEnough()) return listener?.[Symbol.dispose]();
    await Promise.race([aborted, ...starting]);
  }
}

/** Within the APIs' 64 letters, digits, `_` and `-`. A hash keeps apart the names that this would confuse. */
function modelName(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  const safe = name.replace(/[^\w-]/g, "_");
  if (safe === name && name.length <= MAX_NAME_LENGTH && !/__|_$/.test(server)) return name;
  const hash = createHash("sha256")
    .update(JSON.stringify([server, tool]))
    .digest("hex");
  return `${safe.slice(0, MAX_NAME_LENGTH - 9)}_${hash.slice(0, 8)}`;
}
