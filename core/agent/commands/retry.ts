import { PalyraError } from "../../base/errors.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import type { Prompt } from "../../schema/events.ts";
import type { Session } from "../../schema/records/session.ts";
import { slashCommandOf } from "../../schema/slash-commands.ts";
import type { DoubtOptions, Rewind } from "../../schema/workspace/result.ts";
import { chooseModel } from "../../services/models/choose.ts";
import { effectiveEvents } from "../../services/sessions/history.ts";
import { firstSeq, readEvents } from "../../services/sessions/journal.ts";
import { rewindSession } from "../../services/sessions/rewind.ts";
import { assertNoRoutines } from "../../services/sessions/sessions.ts";
import { inProject } from "../../services/settings/project.ts";

/** Takes back the session's last run, and returns its prompt for the caller to send again. */
export async function rewindForRetry(
  services: OperationContext,
  session: Session,
  { model, keep_files, ...doubts }: { model?: string; keep_files: boolean } & DoubtOptions,
): Promise<{ prompt: Prompt; rewind: Rewind }> {
  assertNoRoutines(session);
  const { runId, prompt } = lastPrompt(services, session.id);
  // First, so that nothing is taken back for a run that cannot start.
  if (!chooseModel(inProject(services, session.cwd), model ?? session.model ?? undefined)) {
    throw new PalyraError("precondition", "No model is set up. Run: palyra setup");
  }
  const what = keep_files ? "conversation" : "both";
  const rewind = await rewindSession(services, session, { to: runId, what, dry_run: false, ...doubts });
  return { prompt, rewind };
}

/** With the messages that steered it. A prompt that the API refused counts, since another model may take it. */
function lastPrompt({ store }: Services, sessionId: string): { runId: string; prompt: Prompt } {
  const events = readEvents(store, sessionId, firstSeq(store, sessionId));
  const prompts = new Map<string, Prompt>();
  for (const event of effectiveEvents(events.filter(({ type }) => type !== "run.withdrawn"))) {
    if (event.type !== "user.message" || event.run_id === null) continue;
    prompts.set(event.run_id, [...(prompts.get(event.run_id) ?? []), ...event.prompt]);
  }
  const last = [...prompts].findLast(([, prompt]) => !slashCommandOf(prompt));
  if (!last) throw new PalyraError("not_found", "This session has no run to retry.");
  return { runId: last[0], prompt: last[1] };
}
