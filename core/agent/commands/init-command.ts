import type { RunOutcome } from "../../schema/events.ts";
import { initPatch } from "../../services/settings/init.ts";
import type { Run } from "../loop/run.ts";
import { refuseCommand, runPatchCommand } from "./patch-command.ts";

/** `/init`. It is an ordinary edit, so the user sees its diff and may keep only part of it. */
export async function runInitCommand(run: Run, argument: string): Promise<RunOutcome> {
  if (argument.trim()) return refuseCommand(run, "Nothing was done: send /init with nothing after it.");
  const { patch, isEmpty, notes } = initPatch(run.workspace.root);
  if (notes.length > 0) await run.log.append({ type: "notice", level: "info", text: notes.join(" ") });
  return isEmpty ? { status: "done" } : runPatchCommand(run, patch);
}
