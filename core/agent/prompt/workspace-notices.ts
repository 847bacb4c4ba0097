import { realLocation } from "../../base/paths.ts";
import { guardChecksFolder } from "../../base/state-paths.ts";
import type { StoredEvent } from "../../schema/events.ts";
import { summarizeGit } from "../../schema/workspace/git-change.ts";
import { describeFiles } from "../../schema/workspace/wording.ts";
import { removeAbandonedScratch } from "../../services/verify/scratch.ts";
import type { Warning } from "../../services/workspace/checkpoints/checkpoint.ts";
import { namesIn, systemMessage } from "../../services/workspace/disk.ts";
import { filesChangedBy, undosOfRuns } from "../../services/workspace/history/queries.ts";
import { gitChangesOf } from "../../services/workspace/history/records.ts";
import { recoverWorkspace, takeRollbackNotices } from "../../services/workspace/recovery.ts";
import { eachRoot } from "../../services/workspace/workspace.ts";
import type { Run } from "../loop/run.ts";

/** Clears up after a dead process, and tells the user. A run that only reads can go on if that fails. */
export async function recoverForRun(run: Run): Promise<void> {
  // First, so that no checkpoint records what is then set aside.
  await recoverGuardChecks(run);
  await removeAbandonedScratch(run.workspace.services);
  for (const workspace of eachRoot(run.workspace)) {
    const warnings = await recoverWorkspace({ ...run, workspace }).catch((error: unknown): Warning[] => {
      run.signal.throwIfAborted();
      return [{ gist: "A patch that was cut short cannot be rolled back yet", detail: systemMessage(error) }];
    });
    await warnOnce(run, warnings);
  }
  await reportRollbacks(run);
}

async function recoverGuardChecks({ workspace: { services }, log }: Run): Promise<void> {
  const pending = namesIn(guardChecksFolder(services.paths));
  const abandoned = pending.filter((name) => !services.owners.isAlive(name.split(".")[0] || name));
  if (abandoned.length === 0) return;
  const { finishGuardChecks } = await import("../../services/sandbox/guards/guards.ts");
  for (const text of await finishGuardChecks(services, abandoned)) {
    await log.append({ type: "notice", level: "warning", text });
    await log.append({ type: "context", text });
  }
}

export async function reportRollbacks({ workspace, log }: Run): Promise<void> {
  for (const text of eachRoot(workspace).flatMap(takeRollbackNotices))
    await log.append({ type: "notice", level: "warning", text });
}

/** Tells the model which of the changes that it remembers making have been undone, in chat or anywhere else. */
export async function reportUndos({ workspace, log }: Run, history: StoredEvent[]): Promise<void> {
  const { store } = workspace.services;
  const told = new Set(history.map((event) => event.type === "context" && event.topic));
  const runIds = new Set(history.map((event) => event.run_id));
  for (const patch of eachRoot(workspace).flatMap(({ root }) => undosOfRuns(store, realLocation(root), runIds))) {
    const topic = `undo ${patch.id}`;
    if (told.has(topic)) continue;
    const git = summarizeGit(gitChangesOf(store, patch));
    const effect = [describeFiles(filesChangedBy(store, [patch])), git && `In git: ${git}.`].filter(Boolean).join("\n");
    const text = `Since your last turn the user ran "${patch.title}". Respect that. Its effect:\n${effect}`;
    await log.append({ type: "context", topic, text });
  }
}

export async function warnOnce({ log }: Run, warnings: Warning[]): Promise<void> {
  for (const { gist, detail } of warnings) {
    const isKnown = (await log.history()).some((event) => event.type === "notice" && event.text.startsWith(gist));
    if (!isKnown) await log.append({ type: "notice", level: "warning", text: `${gist}: ${detail}.` });
  }
}
