import type { RunOutcome } from "./events.ts";

const ENDINGS: Record<RunOutcome["status"], string> = {
  done: "Done.",
  failed: "The run failed.",
  cancelled: "The run was cancelled.",
  blocked: "The run is blocked: it needed an approval, and nobody answered.",
  interrupted: "The run was interrupted: its process ended before it finished.",
};

/** How a run ended, as a sentence. */
export function describeOutcome({ status, limit, error }: RunOutcome): string {
  return error?.message ?? (limit ? `The run stopped short (${limit}).` : ENDINGS[status]);
}
