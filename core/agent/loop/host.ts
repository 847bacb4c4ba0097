import type { Action } from "../../schema/action.ts";
import type { Authorization, EffectiveMode } from "../../schema/approval.ts";
import type { PlacedDelta, Proposal, SessionEvent, StoredEvent } from "../../schema/events.ts";
import type { FilePreview } from "../../schema/file-preview.ts";
import type { Plan } from "../../services/workspace/plan/plan.ts";
import type { Workspace } from "../../services/workspace/workspace.ts";
import type { MemoryApi } from "../../schema/note.ts";
import type { PolicyRule } from "../../services/policy/policy.ts";
import type { Charge, Clearance, Reservation } from "../../services/usage/ledger.ts";
import type { Delegation } from "../tools/delegate.ts";
import type { RoutineApi } from "../tools/propose-routine.ts";
import type { TaskApi } from "../tools/propose-tasks.ts";
import type { ChatApi } from "../tools/send-message.ts";
import type { NodeApi } from "../tools/use-node.ts";

/**
 * All that the loop knows of storage, policy and the user. Calls are async and carry JSON, and the journal's are
 * idempotent, so that the loop can run in another process than its journal.
 */
export interface RunHost extends MemoryApi, RoutineApi, TaskApi, ChatApi, NodeApi {
  /** The conversation's events after `afterSeq`. */
  history(afterSeq: number): Promise<StoredEvent[]>;
  /** `ordinal` counts the run's own appends. */
  append(ordinal: number, event: SessionEvent): Promise<void>;
  /** Stores text that streams ahead of the events that will hold it. */
  stream(deltas: PlacedDelta[]): Promise<void>;
  /** The mode as it stands now. The user may switch it at any time. */
  effectiveMode(): Promise<EffectiveMode>;
  /** The rules about connections from the sandbox, as they stand now. It also answers once the run has ended. */
  hostRules(): Promise<PolicyRule[]>;
  /** Whether the policy knows that the action changes nothing. It records nothing, and asks nobody. */
  onlyReads(action: Action): Promise<boolean>;
  /** Records the proposal and decides it, which may wait for a person, until it is `withdrawn`. */
  authorize(proposal: Proposal & { action: Action }, withdrawn?: AbortSignal): Promise<Authorization>;
  /** Checks a model request against the budgets, which may wait for a person. Once granted, it is in the ledger. */
  reserve(reservation: Reservation): Promise<Clearance>;
  /** Puts what a request has used in the place of its estimate. */
  settle(charge: Charge): Promise<void>;
  /** Moves messages sent during the run into the history. */
  admitInputs(): Promise<void>;
  /** Refuses further messages to their senders, unless one is waiting to be admitted. */
  closeInputs(): Promise<void>;
  /**
   * Gives a subagent the clone that it had before its run was parked, or else, unless it `hasBegun`, a new one.
   * Absent on a worker, which has no store in which unmerged changes could wait.
   */
  openClone?(work: Delegation & { hasBegun: boolean }, temporaryFolder: string): Promise<SubagentClone | undefined>;
  /** Set if the run has gone on in a clone at another path than the one that the journal and the model know. */
  moved?: MovedClone;
}

export interface MovedClone {
  /** What the model must know of that. */
  note: string | undefined;
  /** With the paths that the journal has. The host does this itself to all that it stores. */
  toStored<Value>(value: Value): Value;
  /** A call's input, with this machine's paths. */
  toLocalInput(input: unknown): unknown;
}

/** A subagent's own copy of the workspace. It is recorded as a task, so that a crash loses none of its changes. */
export interface SubagentClone {
  /** The task's. */
  id: string;
  cwd: string;
  /** Judges calls as made in the clone. */
  host: RunHost;
  /** Stores its changes, and gives them with paths under `root`. `notes` name any that no patch can hold. */
  save(): Promise<{ diff: FilePreview[]; root: string; notes: string[] }>;
  /** The stored changes, fitted to the files that `workspace` has now. */
  merge(workspace: Workspace): Promise<{ plan: Plan; conflicts: { path: string }[] }>;
  /** Keeps it for when the run is resumed. If that never happens, its changes wait as a task. */
  hold(): Promise<void>;
  /** With a reason, its changes wait as a task. Without one, the parent has them. */
  close(whyKept?: string): Promise<void>;
}
