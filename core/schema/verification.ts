import * as z from "zod";

export const CheckRecord = z.object({
  command: z.string(),
  /** `interrupted`: it timed out. */
  status: z.enum(["completed", "failed", "interrupted"]),
  exit_code: z.number().nullable(),
  /** Masked, and cut in the middle if it is long. */
  output: z.string(),
});
export type CheckRecord = z.infer<typeof CheckRecord>;

/** The checks, run once on one clean copy. */
export const CheckRun = z.object({
  /** Beside the base, the copy held: nothing, the patch, the patch without its changes to the checks, or only its tests. */
  on: z.enum(["base", "patch", "originals", "new_tests"]),
  /** The git tree hash of the copy, before any command ran. */
  tree: z.string(),
  passed: z.boolean(),
  sandboxed: z.boolean(),
  /** An install comes first, where the copy needed one. */
  checks: z.array(CheckRecord),
});
export type CheckRun = z.infer<typeof CheckRun>;

/** What a patch does to a test, or to a file that defines a check. */
export const CheckChange = z.object({
  path: z.string(),
  kind: z.enum(["test", "definition"]),
  change: z.enum(["removed", "changed", "added"]),
});
export type CheckChange = z.infer<typeof CheckChange>;

/** What Palyra saw when it ran a project's checks on a patch. */
export const Verification = z.object({
  /** `checks_changed`: it passes only with its own changes to the checks. `none`: nothing was checked, or changed. */
  status: z.enum(["verified", "failed", "checks_changed", "none"]),
  /** The checks failed on the base, as it is or with the patch's tests. */
  red_before: z.boolean(),
  /** They are listed even where nothing was checked. */
  changes: z.array(CheckChange),
  /** The patch's tests that fail on the base. */
  evidence: z.array(z.string()),
  runs: z.array(CheckRun),
  /** The number of its record in the audit chain. */
  receipt: z.int().nullable(),
});
export type Verification = z.infer<typeof Verification>;

export const NOT_VERIFIED: Verification = {
  status: "none",
  red_before: false,
  changes: [],
  evidence: [],
  runs: [],
  receipt: null,
};
