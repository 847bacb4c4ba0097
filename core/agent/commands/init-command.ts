import type { RunOutcome } from "../../schema/events.ts";
import { initPatch } from "../../services/settings/init.ts";
import { adviceOnChecks } from "../../services/settings/project-checks.ts";
import type { Run } from "../loop/run.ts";
import { refuseCommand, runPatchCommand } from "./patch-command.ts";

/** `/init`. It is an ordinary edit, so the user sees its diff and may keep only part of it. */
export async function runInitCommand(run: Run, argument: string): Promise<RunOutcome> {
  if (argument.trim()) return refuseCommand(run, "Nothing was done: send /init with nothing after it.");
  const { root, services } = run.workspace;
  const { patch, isEmpty, notes } = initPatch(root);
  const advice = adviceOnChecks(services, root);
  if (advice) notes.push(advice);
  if (notes.length > 0) await run.log.append({ type: "notice", level: "info", text: notes.join(" ") });
  return isEmpty ? { status: "done" } : runPatchCommand(run, patch);
}
