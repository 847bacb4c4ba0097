import type { Action } from "../../schema/action.ts";
import type { Authorization, EffectiveMode } from "../../schema/approval.ts";
import type { PlacedDelta, Proposal, SessionEvent, StoredEvent } from "../../schema/events.ts";
import type { MemoryApi } from "../../schema/note.ts";
import type { PolicyRule } from "../../services/policy/policy.ts";
import type { Charge, Clearance, Reservation } from "../../services/usage/ledger.ts";
import type { RoutineApi } from "../tools/propose-routine.ts";
import type { ChatApi } from "../tools/send-message.ts";
import type { NodeApi } from "../tools/use-node.ts";

/**
 * All that the loop knows of storage, policy and the user. Calls are async and carry JSON, and the journal's are
 * idempotent, so that the loop can run in another process than its journal.
 */
export interface RunHost extends MemoryApi, RoutineApi, ChatApi, NodeApi {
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
}
