import * as z from "zod";

/** What a server says of one of its models. Whatever it leaves out is unknown. */
export interface Listed {
  id: string;
  context_window?: number;
  max_output_tokens?: number;
  tools?: boolean;
  vision?: boolean;
  reasoning?: boolean;
  input_usd_per_mtok?: number;
  output_usd_per_mtok?: number;
  cache_read_usd_per_mtok?: number;
  cache_write_usd_per_mtok?: number;
}

/** Servers give one name different shapes, and an odd field must not cost the whole list. */
export function lenient<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

export const TokenCount = lenient(z.int().positive());
export const Words = lenient(z.array(z.string()));
