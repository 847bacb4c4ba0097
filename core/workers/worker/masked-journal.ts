import { type Redact, redactor } from "../../approvals/redact.ts";
import type { RunHost } from "../../runs/host.ts";
import type { Services } from "../../services.ts";
import type { Line } from "./line.ts";

/**
 * A run's writes to its gateway's journal, without this machine's keys. The gateway does not know those, so it could
 * not keep them from its watchers, destinations and archive. `effects` has the title of each call that reaches out.
 */
export function maskedJournal(
  own: Services,
  line: Line,
  effects: Map<string, string>,
): Pick<RunHost, "append" | "stream"> {
  let redact: Redact | undefined;
  // A mask is shorter than its key, so the loop's offsets do not hold.
  let written = 0;
  return {
    append(ordinal, event) {
      const effect = event.type === "tool.started" ? effects.get(event.call_id) : undefined;
      return line("append", redactor(own)({ ordinal, event, effect }));
    },
    stream(start, unmasked) {
      if (start === 0 || !redact) [redact, written] = [redactor(own), 0];
      const [offset, deltas] = [written, redact(unmasked)];
      for (const { text } of deltas) written += text.length;
      return line("stream", { offset, deltas });
    },
  };
}
