import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { CompactionPreview } from "../../schema/compaction.ts";
import type { StoredEvent } from "../../schema/events.ts";
import type { Model } from "../../schema/model.ts";
import type { Session } from "../../schema/records/session.ts";
import { titleOf } from "../../schema/run-request.ts";
import { chooseModel, openModel } from "../../services/models/choose.ts";
import { isMessage, prune, split } from "../../services/sessions/compacted-view.ts";
import { effectiveEvents } from "../../services/sessions/history.ts";
import { assertReadable, firstSeq, readEvents } from "../../services/sessions/journal.ts";
import { inProject } from "../../services/settings/project.ts";
import { gaugeOf, tokensOf } from "./gauge.ts";
import { planCompaction } from "./plan.ts";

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
