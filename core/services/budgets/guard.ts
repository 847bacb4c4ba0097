import { randomUUID } from "node:crypto";
import { findProject } from "../../base/project-folders.ts";
import type { Services } from "../../platform/services.ts";
import { emitSystemEvent } from "../../platform/system-events.ts";
import type { ApprovalAnswer } from "../../schema/approval.ts";
import { type Budget, formatAmount } from "../../schema/records/usage.ts";
import { projectFolder, type RunContext } from "../../schema/run-policy.ts";
import { awaitResolution } from "../approvals/recorder.ts";
import { openApproval } from "../inbox/inbox.ts";
import { appendEvent } from "../sessions/journal.ts";
import { recoverRuns } from "../sessions/runs/ownership.ts";
import { type Clearance, openEntry, type Payer, type Reservation } from "../usage/ledger.ts";
import { covers, periodOf, spendOfRun, spendUnder } from "../usage/spend.ts";
import { describeReached, describeUnpriced, howToGoOn, howToPrice } from "../usage/wording.ts";
import { listBudgets } from "./budgets.ts";

interface Overrun {
  budget: string;
  /** What an answer of allow would permit. */
  summary: string;
  cause: string;
}

/** One answer of allow is worth this share of the hard limit. Then the run asks again. */
const OVERRUN_SHARE = 0.25;

/** Holds one run to the budgets, and remembers what its user was told and has answered. */
export class BudgetGuard {
  readonly #services: Services;
  readonly #run: RunContext & Payer;
  readonly #warned = new Set<string>();
  readonly #announced = new Set<string>();
  /** By objection: the request that was asked about, and the run's spend at which the answer is used up. */
  readonly #allowed = new Map<string, { requestId: string; until: number }>();
  /** A run goes on after a subagent or a compaction has failed. It must not ask again for what was refused. */
  readonly #refused = new Set<string>();

  constructor(services: Services, run: RunContext & Payer) {
    this.#services = services;
    this.#run = run;
  }

  async reserve(request: Reservation): Promise<Clearance> {
    const first = this.#check(request);
    if ("outcome" in first) return first;
    // Subagents meet a limit together, and the answer to the first one's question holds for the others.
    return this.#run.questions.run(async () => {
      for (;;) {
        const result = this.#check(request);
        if ("outcome" in result) return result;
        await this.#ask(result, request);
      }
    });
  }

  #check(request: Reservation): Clearance | Objection {
    recoverRuns(this.#services);
    // One transaction checks and enters the request, so that no two processes take the same remainder.
    return this.#services.store.transaction(() => this.#clear(request));
  }

  /** An objection that is returned is one to ask about. */
  #clear(request: Reservation): Clearance | Objection {
    const services = this.#services;
    const run = this.#run;
    const { folder } = findProject(projectFolder(run));
    const budgets = listBudgets(services.store).filter((budget) => covers(budget, run, folder));
    const countsUsd = budgets.some(({ metric }) => metric === "usd");
    if (countsUsd && request.cost_usd === undefined) return { outcome: "needs_price" };

    const objections = budgets.flatMap((budget) => objectionsOf(services, budget, run, request));
    for (const objection of objections) this.#emitSystemEvent(objection, folder.here);
    const questions = objections.filter((found) => found.action === "ask" && !this.#isAllowed(found, request));
    const refusal =
      objections.find(({ action }) => action === "block") ?? questions.find(({ key }) => this.#refused.has(key));
    if (refusal) return { outcome: "refused", message: `${headlineOf(refusal)} ${refusal.cause} ${refusal.wayOut}` };
    if (questions[0]) return questions[0];

    openEntry(services, run, request);
    const news = objections.filter(({ action, key }) => action === "warn" && !this.#warned.has(key));
    for (const { key } of news) this.#warned.add(key);
    return { outcome: "granted", warnings: news.map(warningOf) };
  }

  async #ask({ budget, kind, key, cause }: Objection, request: Reservation): Promise<void> {
    const { name, metric, hard } = budget;
    const more = kind === "unpriced" ? Infinity : (hard ?? 0) * OVERRUN_SHARE;
    const amount = more > 0 ? formatAmount(metric, more) : "one request";
    const summary =
      kind === "unpriced"
        ? `Use ${request.model} in this run, uncounted by the budget "${name}"`
        : `Go over the budget "${name}" by ${amount} more in this run`;
    const { decision } = await askToOverrun(this.#services, this.#run, { budget: name, summary, cause });
    if (decision !== "allow") this.#refused.add(key);
    else this.#allowed.set(key, { requestId: request.request_id, until: this.#spentByRun(budget) + more });
  }

  #emitSystemEvent({ budget, kind, key, cause }: Objection, project: string): void {
    if (kind === "unpriced" || this.#announced.has(key)) return;
    this.#announced.add(key);
    const { store, clock } = this.#services;
    const { runId, sessionId } = this.#run;
    const period = periodOf(budget.interval, clock.now())?.start.toISOString() ?? "";
    const payer = budget.interval === "run" ? runId : budget.scope === "session" ? sessionId : "";
    emitSystemEvent(store, "palyra.budget_passed", () => ({
      project,
      reason: cause,
      // Every later run meets the same limit, which is no news.
      dedupe_key: `budget ${key} ${budget[kind]} ${period} ${payer}`,
      facets: { budgets: [budget.name], limits: [kind] },
      payload: { budget, limit: kind, session_id: sessionId, run_id: runId },
      origin: store.get<{ id: string }>("SELECT id FROM executions WHERE session_id = ?", sessionId)?.id,
    }));
  }

  #isAllowed({ key, budget }: Objection, { request_id }: Reservation): boolean {
    const allowed = this.#allowed.get(key);
    return allowed !== undefined && (allowed.requestId === request_id || this.#spentByRun(budget) < allowed.until);
  }

  #spentByRun({ metric }: Objection["budget"]): number {
    return spendOfRun(this.#services.store, metric, this.#run.runId).spent;
  }
}

function headlineOf({ kind }: Objection): string {
  return kind === "unpriced" ? "Stopped by a budget." : "Over budget.";
}

function warningOf({ kind, cause, wayOut }: Objection): string {
  return kind === "unpriced" ? `${cause} ${wayOut}` : cause;
}

/** What a budget has to say against a request. */
export interface Objection {
  budget: Budget;
  kind: "soft" | "hard" | "unpriced";
  action: Budget["action"];
  /** The same for the same objection to a later request. */
  key: string;
  cause: string;
  wayOut?: string;
}

/** The request's own estimate is left out: it may be ten times too high, as it cannot know of cache hits. */
export function objectionsOf(services: Services, budget: Budget, payer: Payer, request: Reservation): Objection[] {
  const { name, metric, soft, hard, action } = budget;
  const spend = spendUnder(services, budget, payer);
  const objections: Objection[] = [];
  if (hard !== null && spend.spent >= hard) {
    const cause = describeReached(budget, "hard", spend);
    objections.push({ budget, kind: "hard", action, key: `${name} hard`, cause, wayOut: howToGoOn(budget) });
  } else if (soft !== null && spend.spent >= soft) {
    const cause = describeReached(budget, "soft", spend);
    objections.push({ budget, kind: "soft", action: "warn", key: `${name} soft`, cause });
  }
  // A limit that cannot count a request cannot vouch for it either.
  if (metric === "usd" && request.cost_usd === null) {
    const { model } = request;
    const cause = describeUnpriced(budget, model);
    objections.push({ budget, kind: "unpriced", action, key: `${name} ${model}`, cause, wayOut: howToPrice(model) });
  }
  return objections;
}

/**
 * Asks through the inbox, past the policy, so that no mode or rule can answer. The journal shows the question as a
 * call, since that is what ACP and every other surface hang a question on. The model never made it, and is not sent it.
 */
async function askToOverrun(services: Services, run: RunContext, overrun: Overrun): Promise<ApprovalAnswer> {
  const { store } = services;
  const { budget, summary, cause } = overrun;
  const call_id = `budget_${randomUUID()}`;
  const input = { budget };
  const action = { type: "budget", budget } as const;
  const question = { call_id, subject_type: "budget" as const, summary, cause, offers: { allow: [], deny: [] } };
  const origin = { session_id: run.sessionId, run_id: run.runId, cwd: run.cwd };

  const approval_id = store.transaction(() => {
    const proposal = { call_id, name: "budget", input, title: summary, action };
    appendEvent(services, run, { type: "tool.proposed", ...proposal, approval_required: true });
    const id = openApproval(
      services,
      { ...question, ...origin, tool: "budget", input, plan: action },
      run.approvalWaitMs,
    );
    appendEvent(services, run, { type: "approval.requested", approval_id: id, ...question });
    return id;
  });

  const resolution = await awaitResolution(services, run, approval_id);
  const status = resolution.decision === "allow" ? "completed" : "failed";
  store.transaction(() => {
    appendEvent(services, run, { type: "approval.resolved", approval_id, call_id, ...resolution });
    appendEvent(services, run, { type: "tool.finished", call_id, status, output: describeAnswer(resolution) });
  });
  return resolution;
}

function describeAnswer({ decision, principal, reason }: ApprovalAnswer): string {
  const verb = decision === "allow" ? "Allowed" : "Denied";
  const answer = decision === "expired" ? "Not allowed." : `${verb} by ${principal}.`;
  return reason ? `${answer} ${reason}` : answer;
}
