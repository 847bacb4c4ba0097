import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { printable } from "../../../core/base/text.ts";
import { describeCompaction, describePreview } from "../../../core/schema/compaction.ts";
import type { Update } from "../../../core/schema/events.ts";
import { onTermination } from "../../signals.ts";
import { toError } from "../agent/run.ts";
import { Transcript } from "../agent/transcript.ts";
import { runTurn } from "../agent/turn.ts";
import { reportFailure } from "../exit.ts";
import { printResult } from "../output.ts";

export interface CompactOptions {
  focus?: string;
  model?: string;
  preview?: boolean;
  undo?: boolean;
}

type Change = Update & { type: "compaction.finished" | "compaction.undone" };

/** `sessions compact`. It is a run of `/compact`, and so has a run's lock, budget, cancel and recovery. */
export async function compact(
  gateway: Gateway,
  command: Command,
  name: { id: string; cwd: string },
  { focus = "", model, preview, undo }: CompactOptions,
): Promise<void> {
  if (undo && (preview || focus)) throw new PalyraError("invalid", "--undo goes with neither --preview nor --focus.");
  if (preview) {
    const previewed = await gateway.call("sessions.preview_compaction", { ...name, model });
    return printResult(command, previewed, (result) => printable(describePreview(result.preview)));
  }

  const { id, cwd } = await gateway.call("sessions.show", name);
  const transcript = new Transcript(cwd);
  let change: Change | undefined;
  const show = (update: Update): void => {
    if (update.type === "compaction.finished" || update.type === "compaction.undone") change = update;
    else transcript.show(update);
  };
  const onStarted = (runId: string): void => onTermination(() => void gateway.cancel(runId).catch(reportFailure));
  const prompt = [{ type: "text" as const, text: `/compact ${undo ? "--undo" : focus}`.trimEnd() }];
  const outcome = await runTurn(
    gateway,
    { session_id: id, prompt, model, scripted: true, approval_wait_ms: 0 },
    { show, onStarted },
  );
  if (outcome.status !== "done") throw toError(outcome);
  printResult(command, toResult(id, change), () => describe(change));
}

function toResult(id: string, change: Change | undefined): object {
  if (change?.type !== "compaction.finished") return { id, status: change ? "undone" : "unchanged" };
  const { tokens_before, tokens_after, summary } = change;
  return { id, status: "compacted", tokens_before, tokens_after, summary: summary?.text ?? null };
}

function describe(change: Change | undefined): string {
  if (!change) return "The session is unchanged.";
  const summary = change.type === "compaction.finished" && change.summary ? `${change.summary.text}\n\n` : "";
  return printable(summary + describeCompaction(change));
}
