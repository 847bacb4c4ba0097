import * as z from "zod";

export const MAX_TEXT_LENGTH = 2000;
const MAX_SCHEMA_LENGTH = 16_000;
const MAX_DEPTH = 64;

export const CapabilityName = z.string().regex(/^[\w.-]{1,128}$/);
const TOO_DEEP = `nested more than ${MAX_DEPTH} deep`;

export const JsonObject = z.record(z.string(), z.unknown()).refine(isShallow, { error: TOO_DEEP, abort: true });
export type JsonObject = z.infer<typeof JsonObject>;

export const Capability = z.object({
  name: CapabilityName,
  description: z.string().max(MAX_TEXT_LENGTH),
  /** JSON Schema. */
  input_schema: JsonObject.refine((schema) => JSON.stringify(schema).length <= MAX_SCHEMA_LENGTH, "too long"),
});
export type Capability = z.infer<typeof Capability>;

/** JSON.parse reads what is too deep for JSON.stringify, and one such value would break every list that held it. */
function isShallow(value: unknown, levels = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((inner) => isShallow(inner, levels - 1));
}

/** A device that is not revoked: what it offers, or last offered. The capabilities' text is the node's own. */
export const PairedNode = z.object({
  id: z.string(),
  name: z.string(),
  connected: z.boolean(),
  platform: z.string().nullable(),
  capabilities: z.array(Capability),
});
export type PairedNode = z.infer<typeof PairedNode>;

export interface NodeCall {
  /** Its name, or the start of its id. */
  device: string;
  capability: string;
  input: Record<string, unknown>;
}

/** Why a call failed although its node gave an output, as it does for a command that exits with 1. */
export function failureIn(capability: string, output: Record<string, unknown>): string | undefined {
  if (output.is_error === true) return "The tool reported an error.";
  if (capability !== "shell.run") return undefined;
  if (output.timed_out === true) return "The command timed out.";
  if (typeof output.signal === "string") return `The command was ended by ${output.signal}.`;
  return output.exit_code === 0 ? undefined : `The command ended with exit code ${String(output.exit_code)}.`;
}
