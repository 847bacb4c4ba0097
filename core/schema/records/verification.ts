import * as z from "zod";

/** What Palyra saw when it ran a project's checks on a patch. */
export const Verification = z.object({
  /** `checks_changed`: it passes only with its own changes to the checks. `none`: nothing was checked. */
  status: z.enum(["verified", "failed", "checks_changed", "none"]),
  /** The checks failed on the base. */
  red_before: z.boolean(),
});
export type Verification = z.infer<typeof Verification>;

export const NOT_VERIFIED: Verification = { status: "none", red_before: false };
