import * as z from "zod";
import { validate } from "../../../base/errors.ts";
import type { Capability, JsonObject } from "../../../schema/nodes.ts";

/** A capability, with what does it. */
export interface Offer extends Capability {
  run(input: JsonObject, signal: AbortSignal): Promise<JsonObject>;
}

/** The schema that the gateway is shown is the one that checks the input. */
export function offer<Input extends z.ZodType>(declared: {
  name: string;
  description: string;
  input: Input;
  run: (input: z.output<Input>, signal: AbortSignal) => JsonObject | Promise<JsonObject>;
}): Offer {
  const { name, description, input, run } = declared;
  const { $schema: _, ...input_schema } = z.toJSONSchema(input, { io: "input" });
  return { name, description, input_schema, run: async (given, signal) => run(validate(input, given, name), signal) };
}
