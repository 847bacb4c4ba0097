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
import { Wait } from "../../../schema/wait.ts";
import { type Queued, RecordedDecision } from "../../../services/approvals/recorder.ts";
import type { Progress } from "./claims.ts";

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
  /** Without `max_retries`, the gateway's `routines.max_restarts` holds. */
  claim: z.object({ name: Name, max_retries: z.int().min(0).optional() }),
  /** The ids of the clones that it holds for runs that it does not have now. */
  wanted: z.object({ clones: z.array(Name) }),
};

/** Its calls about a run that it has claimed, in the order in which they come. */
export const RUN_CALLS = {
  /** Always open, as a sign of life. */
  wait: Nothing,
  brief: Nothing,
  parcel: Nothing,
  start: z.object({ cwd: z.string(), model: Name, routing: Routing.optional(), notice: z.string().optional() }),
  read: z.object({ part: z.enum(["bundle", "files"]), offset: z.int().min(0) }),
  setup: CommandRecord,
  /** A piece of the stored patch, for a new clone. */
  stored: z.object({ index: z.int().min(0) }),
  /** The run works in this clone from now on. `conflicts` are those of the stored patch with it. */
  ready: z.object({ clone: Name, conflicts: z.array(z.string()) }),

  history: z.object({ after: z.int().min(0) }),
  append: z.object({ ordinal: z.int().min(1), event: SessionEvent }),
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

  /** The model has ended a round, and the checks are next. */
  roundEnded: RunOutcome,
  askAboutChecks: z.object({ commands: z.array(z.string()), cause: z.string() }),
  /** Of the stored patch. `can_continue` says that the model has come to its end by itself. */
  checked: z.object({ verification: Verification, can_continue: z.boolean() }),

  /** A large file comes in several, whose contents are joined. */
  change: z.object({ path: PathInWorkspace, before: Side, after: Side }),
  /** Puts the changes that have come since the last time in the stored patch, all at once. */
  save: z.object({
    dropped: z.array(z.string()),
    left: z.array(z.string()),
    /** Why no patch can be taken of the clone as it is now. */
    problem: z.string().optional(),
    /** Of the call that made the changes. An edit with no result is carried out again in a new clone, so both are stored or neither. */
    result: SessionEvent.refine(({ type }) => type === "tool.finished").optional(),
  }),
  finish: z.object({
    outcome: z.union([RunOutcome, z.object({ status: z.literal("waiting"), wait: Wait })]),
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
  /** Those in which a run may still go on. */
  wanted: string[];
  /** How the run is to end, if it is to. */
  wait: "cancelled" | "interrupted" | undefined;
  brief: JobSpec;
  parcel: WorkspaceBundle;
  start: RunRef;
  /** Base64, and empty at the end. */
  read: string;
  /** Undefined at the end. */
  stored: InputOf<"change"> | undefined;
  /** What the model must know of the run's clones. */
  ready: string | undefined;
  terms: PolicySnapshot;
  file: ApprovalAnswer | Queued | undefined;
  /** Why not, unless they may run with no sandbox. */
  askAboutChecks: string | undefined;
  /** Whether the failure is now in the journal, for another round. */
  checked: boolean;
}

/** The answer to any call that must wait. */
export interface ParkedAnswer {
  parked: Wait;
}

/** Whether a run that a worker has left in this way may be resumed. */
export function mayGoOn({ status }: InputOf<"finish">["outcome"]): boolean {
  return status === "waiting" || status === "interrupted";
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
  executionId: string;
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
  resumed?: Resumption;
}

/** Where a parked run stands. */
export interface Resumption extends Pick<Progress, "clone" | "problem" | "round" | "roundStart"> {
  /** The workspace's folder, as the journal names it. */
  cwd: string;
  /** The model that it began with, unless that was routed. */
  model?: string;
  /** Of the stored patch's files, by path. */
  digests: [string, string][];
  /** Of the stored patch, if that has been checked. */
  verification?: Verification;
  hasExpiredApproval: boolean;
}

/** What a call is judged by, as of now. The rules that are saved, and the routine's own, are among the settings'. */
export interface PolicySnapshot {
  mode: Mode;
  approvals: Settings["approvals"];
}
