import { projectSettings } from "../config/project.ts";
import { type Charter, homeOf } from "../runs/charter.ts";
import type { Services } from "../services.ts";
import type { Proposal } from "../sessions/events.ts";
import { appendEvent, type RunRef } from "../sessions/journal.ts";
import { getSession } from "../sessions/sessions.ts";
import type { Action } from "../tools/action.ts";
import { realCall } from "../tools/real-call.ts";
import type { Regime, Resolution, Verdict } from "./approval.ts";
import { closeApproval, INBOX, openApproval, readResolution, recordRuling, type Request } from "./inbox.ts";
import { judge, type Judgement, regimeOf, rejudge, type Venue } from "./policy/judge.ts";

const ADVICE =
  "Nothing was done. Do not try to get the same effect another way; go on without it, or say what you need.";

export interface AuthorizingRun extends RunRef {
  cwd: string;
  others: string[];
  /** Where the session's cut command output is kept. The model may read it. */
  outputFolder: string;
  /** How long an approval stays open. Without it, until it is answered or the run ends. */
  approvalWaitMs?: number;
  charter?: Charter;
  signal: AbortSignal;
}

export function currentRegime(services: Services, run: AuthorizingRun): Promise<Regime> {
  return regimeOf(services, venueOf(services, run), projectSettings(services, homeOf(run)).settings);
}

/** Records the proposal and decides it: by policy, or else by whoever answers first. */
export async function authorize(
  services: Services,
  run: AuthorizingRun,
  proposal: Proposal & { action: Action },
): Promise<Verdict> {
  const { action, call_id, title: summary } = proposal;
  const judgement = await judge(services, venueOf(services, run), action);
  run.signal.throwIfAborted();
  const { subjectType: subject_type, reason: cause, offers } = judgement;
  const question = { call_id, subject_type, summary, cause, offers };
  const origin = { session_id: run.sessionId, run_id: run.runId, cwd: run.cwd };
  const request: Request = { ...question, ...origin, ...realCall(proposal), plan: action };

  const approval_id = services.store.transaction(() => {
    const asks = judgement.outcome === "ask";
    appendEvent(services, run, { type: "tool.proposed", ...proposal, approval_required: asks });
    if (!asks) return record(services, request, judgement, judgement.outcome !== "harmless");
    const id = openApproval(services, request, run.approvalWaitMs);
    appendEvent(services, run, { type: "approval.requested", approval_id: id, ...question });
    return id;
  });
  if (approval_id === undefined) return verdictOf(judgement);

  const resolution = await awaitResolution(services, run, approval_id);
  appendEvent(services, run, { type: "approval.resolved", approval_id, call_id, ...resolution });
  if (resolution.decision !== "allow") return { allowed: false, message: denial(resolution) };

  // During the wait the user may have switched to plan mode, or added a deny rule.
  const latest = await rejudge(services, venueOf(services, run), action, judgement.needs);
  const { outcome, deniedReads } = latest;
  if (outcome !== "deny") return verdictOf({ ...judgement, deniedReads }, resolution.keep ?? undefined);
  record(services, request, latest, true);
  return verdictOf(latest);
}

function venueOf({ store }: Services, { cwd, others, sessionId, outputFolder, charter }: AuthorizingRun): Venue {
  return { cwd, others, sessionId, outputFolder, charter, chosenMode: () => getSession(store, sessionId).mode };
}

function record(services: Services, request: Request, judgement: Judgement, listed: boolean): undefined {
  const { outcome, reason, mode, rules, sandboxed } = judgement;
  const decision = outcome === "deny" ? "deny" : "allow";
  const surface = rules.length > 0 ? "rule" : "mode";
  const resolution: Resolution = { decision, scope: "once", reason, principal: "policy", surface, keep: null };
  recordRuling(services, request, resolution, { listed, details: { mode, rules, sandboxed } });
}

function verdictOf({ outcome, reason, needs, sandboxed, deniedReads }: Judgement, keep?: string[]): Verdict {
  if (outcome === "deny") return { allowed: false, message: `This call was denied. ${reason}\n${ADVICE}` };
  return { allowed: true, keep, sandboxed, read_only: !needs.some((need) => need.changes), denied_reads: deniedReads };
}

export async function awaitResolution(
  services: Services,
  run: Pick<AuthorizingRun, "approvalWaitMs" | "signal">,
  id: string,
): Promise<Resolution> {
  const { store, clock } = services;
  if (run.approvalWaitMs === 0) return closeApproval(services, id, "expired", "There is no terminal to ask on.");
  const over = new AbortController();
  const waiting = AbortSignal.any([run.signal, over.signal]);
  const stopWaiting = (): void => over.abort();
  if (run.approvalWaitMs !== undefined) clock.sleep(run.approvalWaitMs, waiting).then(stopWaiting, stopWaiting);
  const changes = store.changes.subscribe(INBOX);
  try {
    for (;;) {
      run.signal.throwIfAborted();
      const resolution = readResolution(store, id);
      if (resolution) return resolution;
      if (over.signal.aborted) return closeApproval(services, id, "expired", "Nobody answered in time.");
      await changes.next(waiting);
    }
  } finally {
    stopWaiting();
    changes.close();
  }
}

function denial({ decision, reason }: Resolution): string {
  const cause = decision === "deny" ? "The user denied this call." : "This call was denied, as it needs an approval.";
  return [cause, reason && `Reason: ${reason}`, ADVICE].filter(Boolean).join("\n");
}
