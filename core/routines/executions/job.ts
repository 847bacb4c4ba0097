import { toFailure } from "../../errors.ts";
import type { FeatureEngine } from "../../feature-engine.ts";
import type { Services } from "../../services.ts";
import type { Routine } from "../routine.ts";
import type { TriggerEvent } from "../triggers/trigger.ts";
import type { Ending } from "./finish.ts";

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

/** Gets an execution's run done, and its patch stored unless it is in a clone here. `halt` ends the execution. */
export type Performer = (job: Job, halt: (ending: Ending) => void) => Promise<void>;

/** Thrown, or the reason of an abort: the execution ends here, in this way. */
export class Halt extends Error {
  readonly ending: Ending;

  constructor(ending: Ending) {
    super(ending.reason);
    this.ending = ending;
  }
}

export function endingFor(cause: unknown): Ending {
  return cause instanceof Halt ? cause.ending : { status: "failed", reason: toFailure(cause).message };
}
