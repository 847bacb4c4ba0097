import { inProject } from "../config/project.ts";
import { PalyraError } from "../errors.ts";
import { chooseModel } from "../providers/choose.ts";
import type { Model } from "../providers/model.ts";
import { openModel } from "../providers/open.ts";
import { titleOf } from "../runs/request.ts";
import type { Services } from "../services.ts";
import type { StoredEvent } from "../sessions/events.ts";
import { effectiveEvents } from "../sessions/history.ts";
import { assertReadable, firstSeq, readEvents } from "../sessions/journal.ts";
import type { Session } from "../sessions/sessions.ts";
import { gaugeOf, tokensOf } from "./gauge.ts";
import type { CompactionPreview } from "./marker.ts";
import { planCompaction } from "./plan.ts";
import { isMessage, prune, split } from "./view.ts";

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
