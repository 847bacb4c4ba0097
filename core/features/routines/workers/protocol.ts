import * as z from "zod";
import type { RunHost } from "../../../agent/loop/host.ts";
import { Failure } from "../../../base/errors.ts";
import { Action } from "../../../schema/action.ts";
import type { ApprovalAnswer } from "../../../schema/approval.ts";
import { PlacedDelta, type Prompt, Proposal, RunOutcome, type RunRef, SessionEvent } from "../../../schema/events.ts";
import { Routing, Usage } from "../../../schema/model.ts";
import type { Mode } from "../../../schema/modes.ts";
import { NoteScope } from "../../../schema/note.ts";
import { CommandRecord } from "../../../schema/records/execution.ts";
import { Verification } from "../../../schema/verification.ts";
import type { Settings } from "../../../schema/settings/settings.ts";
import { type Queued, RecordedDecision } from "../../../services/approvals/recorder.ts";

// What a worker and its gateway say to each other. Within one number it only grows.
export const PROTOCOL = 3;

const Name = z.string().min(1).max(200);
const Nothing = z.object({});
const Tokens = Usage.omit({ model: true, context_window: true, cost_usd: true });
const Filing = z.object({ proposal: Proposal.extend({ action: Action }), finding: RecordedDecision });
const Side = z.object({ mode: z.int().min(0), content: z.base64() }).nullable();
const PathInWorkspace = z
  .string()
  .refine((path) => path.split("/").every((part) => !/^(\.{0,2}|\.git)$/i.test(part)), "it leaves the workspace");

export const Hello = z.object({
  protocol: z.int(),
  name: Name,
  version: Name,
  capacity: z.int().min(1),
  draining: z.boolean(),
  namespace: Name.optional(),
  project: Name.optional(),
  environment: Name.optional(),
});
export type Hello = z.infer<typeof Hello>;

/** A worker's calls about itself. */
export const WORKER_CALLS = {
  hello: Hello,
  goodbye: Nothing,
  /** Asked before a claim, so that a worker takes no execution that it could only fail. */
  requirements: Nothing,
  decline: z.object({ name: Name, reason: z.string() }),
  claim: z.object({ name: Name, max_retries: z.int().min(0) }),
};

/** Its calls about a run that it has claimed, in the order in which they come. */
export const RUN_CALLS = {
  /** Always open, as a sign of life. */
  wait: Nothing,
  brief: Nothing,
  start: z.object({ cwd: z.string(), model: Name, routing: Routing.optional(), notice: z.string().optional() }),
  read: z.object({ part: z.enum(["bundle", "files"]), offset: z.int().min(0) }),
  setup: CommandRecord,

  history: z.object({ after: z.int().min(0) }),
  /** `effect` is the title of a call that is about to reach beyond the clone. */
  append: z.object({ ordinal: z.int().min(1), event: SessionEvent, effect: z.string().optional() }),
  stream: z.object({ deltas: z.array(PlacedDelta) }),
  terms: Nothing,
  file: Filing,
  overrule: Filing,
  reserve: z.object({
    request_id: Name,
    model: Name,
    purpose: z.enum(["reply", "compaction", "subagent"]),
    tokens: Tokens,
    cost_usd: z.number().min(0).nullish(),
  }),
  settle: z.object({
    request_id: Name,
    status: z.enum(["running", "done", "failed", "cancelled"]),
    tokens: Tokens,
    cost_usd: z.number().min(0).nullable(),
    estimated: z.boolean(),
  }),
  admitInputs: Nothing,
  closeInputs: Nothing,
  recall: z.object({ query: z.string(), limit: z.int().min(1).max(100) }),
  remember: z.object({ text: z.string(), scope: NoteScope }),
  addressee: z.object({ channel: z.string().optional(), to: z.string().optional() }),
  sendMessage: z.object({ channel: z.string(), to: z.string(), text: z.string() }),
  nodes: Nothing,
  invokeNode: z.object({ device: z.string(), capability: z.string(), input: z.record(z.string(), z.unknown()) }),

  askAboutChecks: z.object({ commands: z.array(z.string()), cause: z.string() }),
  /** After each round. `can_continue` says that the model has come to its end by itself. */
  checked: z.object({ verification: Verification, can_continue: z.boolean() }),

  /** A large file comes in several, whose contents are joined. */
  change: z.object({ path: PathInWorkspace, before: Side, after: Side }),
  finish: z.object({
    outcome: RunOutcome,
    /** It comes with a patch, even an empty one. */
    left: z.array(z.string()).optional(),
    /** The patch is the one that was last `checked`. */
    is_checked: z.boolean().optional(),
    /** What went wrong before or after the run. */
    failure: Failure.optional(),
    /** Where the worker keeps the clone, if that holds changes that the patch lacks. */
    kept: z.string().optional(),
  }),
};

type Schemas = typeof WORKER_CALLS & typeof RUN_CALLS;
export type CallName = keyof Schemas;
export type RunCallName = keyof typeof RUN_CALLS;
export type InputOf<Call extends CallName> = z.output<Schemas[Call]>;
export type AnswerTo<Call extends CallName> = Call extends keyof Answers
  ? Answers[Call]
  : Call extends keyof RunHost
    ? Awaited<ReturnType<RunHost[Call]>>
    : void;

interface Answers {
  hello: Welcome;
  /** Without `model`, the worker's default one. Undefined where the gateway cannot tell, and the claim decides. */
  requirements: { model?: string } | undefined;
  /** False for a job that stands for nothing any more. */
  claim: boolean;
  /** How the run is to end, if it is to. */
  wait: "cancelled" | "interrupted" | undefined;
  brief: JobSpec;
  start: RunRef;
  /** Base64, and empty at the end. */
  read: string;
  terms: PolicySnapshot;
  file: ApprovalAnswer | Queued | undefined;
  /** Why not, unless they may run with no sandbox. */
  askAboutChecks: string | undefined;
  /** Whether the failure is now in the journal, for another round. */
  checked: boolean;
}

export interface Request {
  /** Made anew by each process. */
  worker_id: string;
  ticket: string;
  /** Counts a ticket's calls, so that one that is sent again is carried out once. 0 for one that only reads. */
  serial: number;
  name: string;
  input: unknown;
}

export interface QueueName {
  namespace: string;
  name: string;
}

export interface Welcome {
  queue: QueueName;
  lease_ms: number;
}

/** The settings that say how a run behaves are the gateway's. Models, keys and MCP servers are the worker's own. */
export const SHARED_SETTINGS = [
  "approvals",
  "sandbox",
  "hooks",
  "patches",
  "checkpoints",
  "compaction",
  "max_steps",
  "memory",
  "shell",
  "verify",
] as const satisfies (keyof Settings)[];

/** In the part `files` of a task: the changes that the user has staged. */
export const STAGED_PATCH = ".git/staged.patch";

/** How to lay out the workspace. */
export interface WorkspaceBundle {
  /** Of the clone's own folder. */
  name: string;
  /** The workspace's folder in it, with `/`. */
  folder: string;
  /** What the part `bundle` holds. Null for a folder that git does not hold. */
  commit: string | null;
  /** Git's list of where a shallow history ends. */
  shallow: string;
  /** Whether there is a part `files`: a tar archive of what git does not hold. */
  hasFiles: boolean;
  /** Set if `files` holds the whole of a task's folder, so that nothing is checked out. */
  whole?: {
    /** The folders of dependencies, from the clone's own, and the path that their scripts give for that. */
    installed: string[];
    installedIn: string;
  };
}

export interface JobSpec {
  routine: { id: string; mode: Mode; setup: string | null; verify: string[]; max_usd: number; max_tokens: number };
  prompt: Prompt;
  briefing: string;
  model?: string;
  /** The patterns of those that it may have, and the outward tools that have something to reach. */
  tools: string[];
  outwardTools: string[];
  hasApprover: boolean;
  settings: Pick<Settings, (typeof SHARED_SETTINGS)[number]>;
  settingsNotice?: string;
  parcel: WorkspaceBundle;
}

/** What a call is judged by, as of now. The rules that are saved, and the routine's own, are among the settings'. */
export interface PolicySnapshot {
  mode: Mode;
  approvals: Settings["approvals"];
}
