import * as z from "zod";
import { choice } from "../../../base/choice.ts";
import { SecretName } from "../../../schema/settings/routines.ts";
import { Line, listOf, oneOf, Text, variant } from "../../../schema/variants.ts";
import type { Job } from "../executions/job.ts";

export const When = choice(["always", "smart"]).describe("always: after every completed run. smart: a noteworthy one");

const common = { mode: When.default("smart") };
const waivable = { require_approval: z.boolean().default(true).describe("False lets it happen unattended") };

export const ACTIONS = [
  variant("openIssue", "Open a GitHub issue with the summary.", {
    ...common,
    labels: listOf(Line).optional(),
    daily_limit: z.int().min(1).max(1000).default(3).describe("How many the routine may open in any 24 hours"),
  }),
  variant("commentOnPr", "Post the summary on the pull request or issue that the event is about.", common),
  variant("submitPr", "Push the patch to a new branch, and open a pull request for it.", {
    ...common,
    into: Line.optional().describe("The branch to merge into. By default the event's, or the repository's default"),
    draft: z.boolean().optional(),
  }),
  variant("mergePr", "Merge the pull request that this execution submitted, or else the one that the event is about.", {
    ...common,
    ...waivable,
    method: choice(["merge", "squash", "rebase"]).default("squash"),
  }),
  variant("rollbackDeployment", "Roll a deployment back, with your command or your GitHub Actions workflow.", {
    ...common,
    ...waivable,
    command: Text.optional().describe("Runs in a fresh clone. The file $PALYRA_EVENT_FILE holds the event's payload"),
    workflow: Line.optional().describe("Its file name, such as rollback.yml"),
    ref: Line.optional().describe("The branch or tag that the workflow runs on. By default the repository's default"),
    inputs: z.record(Line, z.string().max(10_000)).optional().describe("The workflow's inputs"),
  }),
  variant("queueAutofix", "Queue another execution, which is given this one's summary and fixes what it found.", {
    ...common,
    routine: Line.optional().describe("The routine that does it. By default this one, with all built-in tools"),
  }),
  variant("handoff", "Have another ACP agent go on in the clone. What it changes joins the patch.", {
    ...common,
    command: z.array(Line).min(1).max(100).describe("The agent's program and its arguments"),
    instructions: Text.optional(),
    secrets: listOf(SecretName).optional().describe("Those that it gets as environment variables, such as its API key"),
  }),
] as const;

export const RoutineAction = oneOf(ACTIONS);
export type RoutineAction = z.output<typeof RoutineAction>;
export type ActionOf<Type extends RoutineAction["type"]> = Extract<RoutineAction, { type: Type }>;

export function isDue({ mode }: { mode: z.output<typeof When> }, noteworthy: boolean): boolean {
  return mode === "always" || noteworthy;
}

/** What an action works from: an execution whose run has completed. */
export interface Stage extends Job {
  summary: string;
  /** Set by `submitPr`, for a `mergePr` that follows it. `receipt` is that of the patch which it holds. */
  submitted?: { number: number; head: string; receipt: number | null };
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
