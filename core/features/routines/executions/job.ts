import { toFailure } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import type { FeatureEngine } from "../../engine.ts";
import type { Routine } from "../routine.ts";
import type { ExecutionOutcome } from "./finish.ts";

/** An execution that this process is running. */
export interface Job {
  id: string;
  engine: FeatureEngine;
  services: Services;
  /** As it stood at the start. */
  routine: Routine;
  event: TriggerEvent;
  /** In the place of the routine's base, for a run that is done over. */
  commit: string | null;
  signal: AbortSignal;
}

/** Runs an execution, locally or on a worker. A worker also uploads the patch. `halt` ends the execution. */
export type Executor = (job: Job, halt: (ending: ExecutionOutcome) => void) => Promise<void>;

/** Thrown, or the reason of an abort: the execution ends here, in this way. */
export class ExecutionAborted extends Error {
  readonly ending: ExecutionOutcome;

  constructor(ending: ExecutionOutcome) {
    super(ending.reason);
    this.ending = ending;
  }
}

export function endingFor(cause: unknown): ExecutionOutcome {
  return cause instanceof ExecutionAborted ? cause.ending : { status: "failed", reason: toFailure(cause).message };
}
