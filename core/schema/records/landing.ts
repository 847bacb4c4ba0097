import * as z from "zod";
import { DAY_MS, UNIT_MS } from "../../base/clock.ts";
import { milliseconds } from "../variants.ts";
import { TouchedFile } from "../workspace/result.ts";
import { CheckRun } from "../verification.ts";

const MAX_NAMED = 1000;

export const LandingRequest = z.object({
  cwd: z.string(),
  ids: z.array(z.string()).max(MAX_NAMED).default([]).describe("By default the project's verified tasks"),
  commit: z.boolean().default(false).describe("Make a commit for each"),
  dry_run: z.boolean().default(false).describe("Run the checks, and write nothing"),
  approval_wait_ms: milliseconds(DAY_MS)
    .default(10 * UNIT_MS.minute)
    .describe("How long a question about checks with no sandbox stays open"),
  request_id: z.uuid().optional().describe("Such a question has this in its input"),
});
export type LandingRequest = z.output<typeof LandingRequest>;

/** What came of a landing, or in a dry run would have. An id is a task's, or for a routine's patch the execution's. */
export const Landing = z.object({
  landed: z.array(z.string()),
  /** A reason is one line, which the end of a failing check's output may follow. */
  held: z.array(z.object({ id: z.string(), reason: z.string() })),
  /** Null where nothing was written. */
  patch_id: z.string().nullable(),
  details: z.object({
    dry_run: z.boolean(),
    /** These three are by id. */
    titles: z.record(z.string(), z.string()),
    ways_out: z.record(z.string(), z.array(z.string())),
    commits: z.record(z.string(), z.string()),
    files_touched: z.array(TouchedFile),
    /** Those of the combination that landed. */
    runs: z.array(CheckRun),
    /** The number of their record in the audit chain. */
    receipt: z.int().nullable(),
  }),
});
export type Landing = z.infer<typeof Landing>;
