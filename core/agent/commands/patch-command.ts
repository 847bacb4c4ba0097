import { isUnanswered } from "../../schema/approval.ts";
import type { RunOutcome } from "../../schema/events.ts";
import { callAsUser } from "../loop/call-tool.ts";
import type { Run } from "../loop/run.ts";
import { applyPatch } from "../tools/apply-patch.ts";

/** `/patch`. It is an ordinary edit, so the user sees its diff and may keep only part of it. */
export async function runPatchCommand(run: Run, patch: string): Promise<RunOutcome> {
  if (!patch.trim()) return refuseCommand(run, "Nothing was done: put a patch after /patch.");
  const { status, output } = await callAsUser(run, applyPatch, { patch });
  if (status === "completed") return { status: "done" };
  if (isUnanswered({ status, output })) return { status: "blocked" };
  if (status === "denied") return { status: "blocked", error: { kind: "denied", message: "The patch was denied." } };
  return { status: "failed", error: { kind: "precondition", message: output } };
}

/** Ends a slash command that was typed wrongly. A chat shows the reason as a notice, and a script gets it as the error. */
export async function refuseCommand({ log, isScripted }: Run, message: string): Promise<RunOutcome> {
  if (!isScripted) await log.append({ type: "notice", level: "warning", text: message });
  return { status: "failed", error: { kind: "invalid", message } };
}
