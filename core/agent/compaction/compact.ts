import { clip } from "../../base/clip.ts";
import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Compaction, CompactionPreview, Trigger } from "../../schema/compaction.ts";
import { answerOf, type PromptPart, type StoredEvent } from "../../schema/events.ts";
import type { Model } from "../../schema/model.ts";
import type { Session } from "../../schema/records/session.ts";
import { titleOf } from "../../schema/run-request.ts";
import { chooseModel, openModel } from "../../services/models/choose.ts";
import { ModelError } from "../../services/models/model-error.ts";
import { isMessage, prune, split, type ViewEntry, viewOf } from "../../services/sessions/compacted-view.ts";
import { effectiveEvents } from "../../services/sessions/history.ts";
import { assertReadable, firstSeq, readEvents } from "../../services/sessions/journal.ts";
import { inProject } from "../../services/settings/project.ts";
import { earlierParks } from "../loop/resume.ts";
import type { Run } from "../loop/run.ts";
import { BYTES_PER_TOKEN, gaugeOf, tokensOf } from "./gauge.ts";
import { type Plan, planCompaction } from "./plan.ts";
import { summarise } from "./summarise.ts";

type Written = Pick<Compaction, "summary" | "usage">;

/** Returns whether it changed the conversation. Only its last event does that, so it is safe to stop at any point. */
export async function compact(run: Run, trigger: Trigger, focus?: string): Promise<boolean> {
  const history = await run.log.history();
  const gauge = gaugeOf(history);
  const { contextWindow: window } = await run.model.limits();
  const plan = planCompaction(history, gauge, window, trigger);
  const isUrgent = trigger === "overflow" || (trigger === "limit" && tokensOf(gauge) > window);
  if (!plan || (trigger === "limit" && !isUrgent && hasFailedInThisRun(history))) return false;

  async function write({ kept, maxSize }: NonNullable<Plan["summary"]>): Promise<Written> {
    const { dropped } = split(gauge.view, kept);
    const maxBytes = Math.floor(maxSize * BYTES_PER_TOKEN);
    const quote = (): Written => ({ summary: { text: excerptsOf(dropped, maxBytes), source: "excerpts", kept } });
    if (run.model.name.startsWith("deterministic/")) return quote();

    // A probe that fails leaves no line in the transcript.
    const isProbe = (await earlierParks(run, "model")).length > 0;
    if (!isProbe) await run.log.append({ type: "compaction.started", trigger });
    const prompts = history.filter((event) => event.type === "user.message").slice(-kept.prompts);
    const request = promptText(prompts.flatMap((event) => event.prompt));
    try {
      const assignment = { transcript: transcriptOf(dropped), request, focus, maxBytes };
      const { text, usage } = await summarise(run, { ...assignment, window: window / gauge.density });
      return { summary: { text, source: "model", kept }, usage };
    } catch (error) {
      if (!(error instanceof ModelError) || run.signal.aborted) throw error;
      // An outage passes, and is no reason to make do with excerpts for the rest of the session.
      const wouldFailAgain = error.reason === "rejected" || error.reason === "overflow";
      if (trigger === "user" || (isUrgent && !wouldFailAgain)) {
        throw new PalyraError(
          error.kind,
          `The conversation could not be summarised, and is as it was. ${error.message}`,
        );
      }
      await run.log.append({ type: "compaction.abandoned", error: error.message });
      return isUrgent ? quote() : {};
    }
  }

  const written = plan.summary ? await write(plan.summary) : {};
  if (!written.summary && !plan.prunes) return false;
  const marker = {
    type: "compaction.finished",
    trigger,
    pruning: plan.pruning,
    ...written,
    tokens_before: tokensOf(gauge),
    tokens_after: 0,
    context_window: window,
  } as const;
  await run.log.append({ ...marker, tokens_after: tokensOf(gauge, viewOf([...history, marker])) });
  return true;
}

/** Trying again at every step would stall the run, so the next try waits until there is no way around it. */
function hasFailedInThisRun(history: StoredEvent[]): boolean {
  const last = history.findLast(
    (event) => event.type === "compaction.abandoned" || (event.type === "compaction.finished" && event.summary),
  );
  return last?.type === "compaction.abandoned" && last.error !== undefined && last.run_id === history.at(-1)?.run_id;
}

const GAP = " […] ";

/** The most bytes of each kind of text. */
interface Detail {
  words: number;
  call: number;
  output: number;
}

/** As plain text, which any model takes with no tools declared, and which can be cut anywhere. */
export function transcriptOf(entries: ViewEntry[]): string {
  return render(entries, { words: Infinity, call: 2000, output: 4000 });
}

/** Stands in for a summary: the last one, then the start and end of what was said and called. */
function excerptsOf(entries: ViewEntry[], maxBytes: number): string {
  const said = entries.filter((entry) => entry.type !== "tool.finished" && entry.type !== "context");
  return clip(render(said, { words: 400, call: 120, output: 0 }), maxBytes, "\n[…]\n");
}

function promptText(prompt: PromptPart[]): string {
  const textOf = (part: PromptPart): string => {
    if (part.type === "text") return part.text;
    if (part.type === "resource") return `(attached ${part.uri})\n${part.text}`;
    return part.type === "link" ? part.uri : "(an image)";
  };
  return prompt.map(textOf).join("\n");
}

function render(entries: ViewEntry[], detail: Detail): string {
  return entries.flatMap((entry) => linesOf(entry, detail)).join("\n");
}

function linesOf(entry: ViewEntry, detail: Detail): string[] {
  const line = (label: string, text: string, maxBytes: number): string[] =>
    text.trim() ? [`[${label}] ${clip(text, maxBytes, GAP)}`] : [];
  switch (entry.type) {
    case "summary":
      return line("Earlier summary", entry.text, Infinity);
    case "user.message":
      return line("User", promptText(entry.prompt), detail.words);
    case "assistant.message":
      if (entry.incomplete === "discarded") return [];
      return [
        ...line("Agent", answerOf(entry), detail.words),
        ...entry.calls.flatMap((call) => line("Call", `${call.name} ${call.arguments}`, detail.call)),
      ];
    case "tool.finished":
      return line(`Result, ${entry.status}`, entry.output, detail.output);
    case "context":
      return line("Note", entry.text, detail.output);
  }
}

/** What `/compact` would do, or null for nothing. It sends no request. */
export async function previewCompaction(history: StoredEvent[], model: Model): Promise<CompactionPreview | null> {
  const gauge = gaugeOf(history);
  const { contextWindow } = await model.limits();
  const plan = planCompaction(history, gauge, contextWindow, "user");
  if (!plan) return null;
  const { dropped, kept } = plan.summary ? split(gauge.view, plan.summary.kept) : { dropped: [], kept: gauge.view };
  const pruned = prune(kept, plan.pruning);
  return {
    tokens_before: tokensOf(gauge),
    tokens_kept: tokensOf(gauge, pruned),
    context_window: contextWindow,
    messages_summarised: dropped.filter(isMessage).length,
    messages_kept: kept.filter(isMessage).length,
    outputs_shortened: pruned.filter((entry, index) => entry.type === "tool.finished" && entry !== kept[index]).length,
    prompts_kept: kept.flatMap((entry) => (entry.type === "user.message" ? titleOf(entry.prompt) : [])),
  };
}

export async function previewSession(
  services: Services,
  session: Session,
  model?: string,
): Promise<CompactionPreview | null> {
  const { store } = services;
  assertReadable(store, session.id);
  const choice = chooseModel(inProject(services, session.cwd), model ?? session.model ?? undefined);
  if (!choice) throw new PalyraError("precondition", "No model is set up. Run: palyra setup");
  const history = effectiveEvents(readEvents(store, session.id, firstSeq(store, session.id)));
  return previewCompaction(history, await openModel(choice));
}
