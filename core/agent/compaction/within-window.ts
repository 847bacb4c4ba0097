import type { Reply } from "../../schema/model.ts";
import { ModelError } from "../../services/models/model-error.ts";
import type { Run } from "../loop/run.ts";
import { gaugeOf, isCrowded } from "./gauge.ts";

/** Each one about halves the conversation, which finds even a window that is far smaller than it is said to be. */
const MAX_RECOVERIES = 8;
/** In rough tokens. */
const SHORT_CONVERSATION = 1000;

interface Attempt {
  send(): Promise<Reply>;
  /** Sets aside what a failed attempt had streamed. */
  discard(): Promise<void>;
}

/** Sends the conversation, compacting first if the window is nearly full, and again whenever the server says so. */
export async function sendWithinWindow(run: Run, attempt: Attempt): Promise<Reply> {
  if (!run.settings.compaction.auto) return attempt.send();
  const compact = async (trigger: "limit" | "overflow"): Promise<boolean> =>
    (await import("./compact.ts")).compact(run, trigger);

  if (await isNearlyFull(run)) await compact("limit");
  for (let recoveries = 0; ; recoveries++) {
    try {
      return await attempt.send();
    } catch (error) {
      if (!(error instanceof ModelError) || error.reason !== "overflow" || recoveries === MAX_RECOVERIES) throw error;
      await attempt.discard();
      if (!(await compact("overflow"))) throw error;
    }
  }
}

/** Asking for the window may load the price catalogue, which a first or short exchange must not wait for. */
async function isNearlyFull({ log, model }: Run): Promise<boolean> {
  const history = await log.history();
  const lastReply = history.findLast((event) => event.type === "assistant.message");
  if (!lastReply) return false;
  const gauge = gaugeOf(history);
  const lastWindow = lastReply.usage?.context_window ?? Infinity;
  if (gauge.conversation < SHORT_CONVERSATION && !isCrowded(lastWindow, gauge)) return false;
  return isCrowded((await model.limits()).contextWindow, gauge);
}
