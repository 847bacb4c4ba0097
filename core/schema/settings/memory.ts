import * as z from "zod";

const Fraction = z.number().min(0).max(1);

export const memorySettings = {
  memory: z
    .strictObject({
      auto_inject: z.boolean().default(false),
      inject_min_score: Fraction.default(0.35),
      inject_max_tokens: z.int().min(100).max(100_000).default(1000),
      embedding_model: z.string().trim().min(1).optional(),
      embedding_min_similarity: Fraction.default(0.3),
      embedding_timeout_seconds: z.number().positive().max(3600).default(10),
    })
    .prefault({}),
};
