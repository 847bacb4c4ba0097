import * as z from "zod";

export const Check = z.object({
  id: z.string(),
  /** `warning`: Palyra works without it. `failed`: it does not. */
  status: z.enum(["ok", "warning", "failed"]),
  /** What was found and, unless it is fine, how to fix it. */
  message: z.string(),
});
export type Check = z.infer<typeof Check>;
