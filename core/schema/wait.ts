import * as z from "zod";

/** Where nobody has said when to try again: the pauses between probes. After a week, the request itself is the likelier cause. */
export const PROBES = { firstMs: 30_000, longestMs: 15 * 60_000, giveUpMs: 7 * 24 * 3_600_000 };

/** What a parked run waits for. */
export const Wait = z.object({
  /** `answer`: to a question of the model's. `restart`: nothing but a scheduler, as its process has ended or its request is settled. */
  kind: z.enum(["approval", "answer", "model", "network", "budget", "restart"]),
  /** One or two sentences for the user. */
  reason: z.string(),
  since: z.string(),
  /** When it goes on by itself, or when its approval expires. */
  until: z.string().optional(),
  approval_id: z.string().optional(),
  /** It is a subagent's clone, which waits for as long as its parent does. */
  with_parent: z.literal(true).optional(),
  /** What the user must run to end it, once they have done as `reason` says. */
  command: z.string().optional(),
  /** It goes on early when one of these answers another run. */
  models: z.array(z.string()).optional(),
  /** It goes on early when this budget is changed or deleted. */
  budget: z.string().optional(),
});
export type Wait = z.infer<typeof Wait>;

/** Thrown to end this process's part in a run or an execution. It is no failure, so whatever catches it must throw it on. */
export class Parked extends Error {
  readonly wait: Wait;

  constructor(wait: Wait) {
    super(wait.reason);
    this.wait = wait;
  }
}

export function throwIfParked(error: unknown): void {
  if (error instanceof Parked) throw error;
}

/** For work beside which more can be done before the run is parked. The caller must then throw what this returns. */
export async function catchParked(work: Promise<unknown>): Promise<Parked | undefined> {
  try {
    await work;
    return undefined;
  } catch (error) {
    if (error instanceof Parked) return error;
    throw error;
  }
}
