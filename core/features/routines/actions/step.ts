import type { Job } from "../executions/job.ts";

/** What an action works from: an execution whose run has completed. */
export interface Stage extends Job {
  summary: string;
  /** Set by `submitPr`, for a `mergePr` that follows it. */
  submitted?: { number: number; head: string };
  /** Asks through the inbox. Returns why not, unless it was allowed. */
  ask(summary: string, detail: string): Promise<string | undefined>;
}

/** An action that is ready. Making one changes nothing: only `perform` does, and at most once. */
export interface Step {
  /** One line, as in "Merge octo/app#12". */
  summary: string;
  /** What else a person must know to approve it. */
  detail?: string;
  /** A `PalyraError` of any kind but `connectivity` says that it was refused. After any other failure, nobody knows. */
  perform(): Promise<{ detail: string; url?: string }>;
}

export type Preparation = Step | { skip: string };
