import { PalyraError } from "../../base/errors.ts";
import { describePreview, NOTHING_TO_COMPACT } from "../../schema/compaction.ts";
import { compactionsInForce } from "../../services/sessions/compacted-view.ts";
import type { Run } from "../loop/run.ts";
import { compact, previewCompaction } from "./compact.ts";

const MAX_FOCUS_LENGTH = 2000;

/** `/compact [focus]`, `/compact --preview` and `/compact --undo`. */
export async function runCompactCommand(run: Run, argument: string): Promise<void> {
  const { log, model } = run;
  const tell = (text: string): Promise<void> => log.append({ type: "notice", level: "info", text });
  const focus = argument.trim();
  // Some keyboards make one long dash of two short ones.
  const flag = /^(?:--|[–—])(\S.*)$/s.exec(focus)?.[1]?.toLowerCase();

  if (flag === "preview") return tell(describePreview(await previewCompaction(await log.history(), model)));
  if (flag === "undo") {
    const canUndo = compactionsInForce(await log.history()).length > 0;
    return canUndo ? log.append({ type: "compaction.undone" }) : tell("There is no compaction to undo.");
  }
  if (flag)
    throw new PalyraError("invalid", "After /compact, put what the summary should keep, or --preview, or --undo.");
  if (focus.length > MAX_FOCUS_LENGTH) {
    throw new PalyraError("invalid", `The focus is over the limit of ${MAX_FOCUS_LENGTH} characters. Shorten it.`);
  }
  if (!(await compact(run, "user", focus))) await tell(NOTHING_TO_COMPACT);
}
