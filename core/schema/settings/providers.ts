import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { ProfileName, ProfileTable } from "./auth.ts";

const DAY_SECONDS = 86_400;

const Tokens = z.number().int().positive();
const Price = z.number().nonnegative();
const Seconds = z.number().positive().max(DAY_SECONDS);

/** In rising order. */
export const COST_TIERS = ["low", "standard", "premium"] as const;
export type CostTier = (typeof COST_TIERS)[number];

/** `default` leaves it to the model. */
export const EFFORTS = ["default", "low", "medium", "high", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

const Goal = choice(["cost", "latency"]);
export type Goal = z.infer<typeof Goal>;

const ModelNames = z.array(z.string().trim().min(1));

const Variable = z
  .string()
  .trim()
  .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, such as LOCAL_KEY, and not the key itself");

const HeaderName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/)
  .regex(/^(?!(content-length|transfer-encoding|connection)$)/i);
const HeaderValue = z
  .string()
  .trim()
  .regex(/^[ -~]*$/, "expected ASCII text on one line");

const ModelSettings = z
  .strictObject({
    context_window: Tokens.optional(),
    max_output_tokens: Tokens.optional(),
    input_usd_per_mtok: Price.optional(),
    output_usd_per_mtok: Price.optional(),
    cache_read_usd_per_mtok: Price.optional(),
    cache_write_usd_per_mtok: Price.optional(),
    cost_tier: choice(COST_TIERS).optional(),
    vision: z.boolean().optional(),
    reasoning: z.boolean().optional(),
  })
  .refine(
    (model) => (model.input_usd_per_mtok === undefined) === (model.output_usd_per_mtok === undefined),
    "set both input_usd_per_mtok and output_usd_per_mtok, or neither",
  )
  .refine(
    (model) =>
      model.input_usd_per_mtok !== undefined ||
      (model.cache_read_usd_per_mtok ?? model.cache_write_usd_per_mtok) === undefined,
    "the prices of the cache need input_usd_per_mtok and output_usd_per_mtok too",
  );
export type ModelSettings = z.output<typeof ModelSettings>;

/** A table named after a built-in provider adjusts it, so every key is optional. */
export const ProviderTable = z.strictObject({
  kind: choice(["anthropic", "openai", "openai-compatible", "ollama", "deterministic"]).optional(),
  base_url: z.string().trim().optional(),
  api_key_env: Variable.optional(),
  auth_profile: ProfileName.optional(),
  headers: z.record(HeaderName, HeaderValue).optional(),
  header_env: z.record(HeaderName, Variable).optional(),
  first_byte_timeout_seconds: Seconds.default(600),
  idle_timeout_seconds: Seconds.default(300),
  /** By default the sum of the two above, so that it cuts no wait short that they allow. */
  keep_alive_timeout_seconds: Seconds.optional(),
  models: z.record(z.string(), ModelSettings).default({}),
});
export type ProviderTable = z.output<typeof ProviderTable>;

export const providerSettings = {
  model: z.string().optional(),
  fallback_models: ModelNames.optional(),
  routing: z.strictObject({ optimize: Goal.default("cost"), models: ModelNames.min(1).optional() }).optional(),
  reasoning_effort: choice(EFFORTS).optional(),
  providers: z.record(z.string(), ProviderTable).default({}),
  auth_profiles: z.record(ProfileName, ProfileTable).default({}),
};
export type ProviderSettings = z.output<z.ZodObject<typeof providerSettings>>;
