import * as z from "zod";
import { COST_TIERS } from "../settings/providers.ts";

/** Null stands for unknown. */
const ModelFacts = z.object({
  /** `provider/model`. */
  id: z.string(),
  context_window: z.number().nullable(),
  max_output_tokens: z.number().nullable(),
  vision: z.boolean().nullable(),
  reasoning: z.boolean().nullable(),
  input_usd_per_mtok: z.number().nullable(),
  output_usd_per_mtok: z.number().nullable(),
});
export type ModelFacts = z.infer<typeof ModelFacts>;

export const DiscoveredModel = ModelFacts.extend({ tools: z.boolean().nullable() });
export type DiscoveredModel = z.infer<typeof DiscoveredModel>;

export const Health = z.object({
  /** Requests given up on since the last answer. */
  failures: z.number(),
  /** Null unless the breaker is open. Until then, the model is tried only when no other answers. */
  resting_until: z.string().nullable(),
  last_failure: z.string().nullable(),
  /** A running mean. Null until it has answered a run that had another model to turn to. */
  first_token_ms: z.number().nullable(),
});
export type Health = z.infer<typeof Health>;

export const ModelRecord = ModelFacts.extend({
  /** As runs take it to be, which is a default where nothing better is known. */
  context_window: z.number(),
  cost_tier: z.enum(COST_TIERS).nullable(),
  health: Health,
});
export type ModelRecord = z.infer<typeof ModelRecord>;

export const Explanation = z.object({
  model: z.string(),
  /** Null unless the model is `auto`. */
  complexity: z.number().nullable(),
  reasons: z.array(z.string()),
  /** In the order in which they would be tried. */
  fallbacks: z.array(z.string()),
});
export type Explanation = z.infer<typeof Explanation>;
