import { timestamp } from "../../base/clock.ts";
import { findProject } from "../../base/project-folders.ts";
import type { Services } from "../../platform/services.ts";
import { emitSystemEvent } from "../../platform/system-events.ts";
import type { ApprovalAnswer } from "../../schema/approval.ts";
import { type Budget, formatAmount } from "../../schema/records/usage.ts";
import { projectFolder, type RunContext } from "../../schema/run-policy.ts";
import { toItems } from "../../schema/transcript.ts";
import { Parked, type Wait } from "../../schema/wait.ts";
import { awaitResolution } from "../approvals/recorder.ts";
import { closeApproval, readResolution } from "../inbox/inbox.ts";
import { readRunEvents } from "../sessions/journal.ts";
import { recoverRuns } from "../sessions/runs/ownership.ts";
import { type Clearance, openEntry, type Payer, type Reservation } from "../usage/ledger.ts";
import { covers, periodOf, spendOfRun, spendUnder } from "../usage/spend.ts";
import { describeReached, describeUnpriced, howToGoOn, howToPrice } from "../usage/wording.ts";
import { listBudgets } from "./budgets.ts";
import { closeQuestion, openQuestion, type Question, questionIn } from "./question.ts";

/** When to look again, if only the estimates of requests in flight fill a budget. */
const IN_FLIGHT_MS = 30_000;
/** One answer of allow is worth this share of the hard limit. Then the run asks again. */
const OVERRUN_SHARE = 0.25;

/** Holds one run to the budgets, and remembers what its user was told and has answered. */
export class BudgetGuard {
  readonly #services: Services;
  readonly #run: RunContext & Payer;
  readonly #warned = new Set<string>();
  readonly #announced = new Set<string>();
  /** By objection: the request that was asked about, and the run's spend at which the answer is used up. */
  readonly #allowed = new Map<string, { requestId?: string; until: number }>();
  /** A run goes on after a subagent or a compaction has failed. It must not ask again for what was refused. */
  readonly #refused = new Set<string>();
  /** What the run was told before it was last parked. */
  readonly #earlierNotices: string[] = [];
  /** The question that the run is, or was, parked for. */
  #open: Question | undefined;

  constructor(services: Services, run: RunContext & Payer) {
    this.#services = services;
    this.#run = run;
    for (const item of toItems(run.isResumed ? readRunEvents(services.store, run.runId) : [])) {
      if (item.type === "notice") this.#earlierNotices.push(item.text);
      const question = item.type === "call" ? questionIn(item) : undefined;
      if (question?.closedWith) this.#remember(question, question.closedWith);
      else this.#open = question ?? this.#open;
    }
  }

  async reserve(request: Reservation): Promise<Clearance> {
    this.#takeStoredAnswer(request);
    const first = this.#check(request);
    if ("outcome" in first) {
      if (first.outcome !== "needs_price") this.#withdrawQuestion();
      return first;
    }
    // Subagents meet a limit together, and the answer to the first one's question holds for the others.
    return this.#run.questions.run(async () => {
      for (;;) {
        const result = this.#check(request);
        if ("outcome" in result) return result;
        const wait = await this.#ask(result, request);
        if (wait) return { outcome: "waiting", wait };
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
    const blocks = objections.filter(({ action }) => action === "block");
    const refusal =
      blocks.find((found) => !run.canPark || !canWaitFor(found)) ?? questions.find(({ key }) => this.#refused.has(key));
    if (refusal) return { outcome: "refused", message: `${headlineOf(refusal)} ${refusal.cause} ${refusal.wayOut}` };
    if (blocks[0]) return { outcome: "waiting", wait: waitForRoom(services, blocks[0]) };
    if (questions[0]) return questions[0];

    openEntry(services, run, request);
    const news = objections.filter(({ action, key }) => action === "warn" && !this.#warned.has(key));
    for (const { key } of news) this.#warned.add(key);
    return { outcome: "granted", warnings: news.map(warningOf).filter((text) => !this.#wasToldEarlier(text)) };
  }

  /** The amount that has been spent follows the colon. */
  #wasToldEarlier(warning: string): boolean {
    const [gist = warning] = warning.split(": ", 1);
    return this.#earlierNotices.some((text) => text.includes(gist));
  }

  /** Returns what to wait for, if the run is to be parked. */
  async #ask({ budget, kind, key, cause }: Objection, request: Reservation): Promise<Wait | undefined> {
    const services = this.#services;
    const { name, metric, hard } = budget;
    const more = kind === "unpriced" ? Infinity : (hard ?? 0) * OVERRUN_SHARE;
    const amount = more > 0 ? formatAmount(metric, more) : "one request";
    const summary =
      kind === "unpriced"
        ? `Use ${request.model} in this run, uncounted by the budget "${name}"`
        : `Go over the budget "${name}" by ${amount} more in this run`;
    const allowance = (): number => this.#spentByRun(budget) + more;
    if (this.#open?.summary !== summary) this.#withdrawQuestion();
    const question =
      this.#open ?? openQuestion(services, this.#run, { budget: name, key, summary, cause, until: allowance() });
    this.#open = undefined;
    try {
      const answer = await awaitResolution(services, this.#run, question.approval_id);
      closeQuestion(services, this.#run, question, answer);
      this.#remember({ key, until: allowance() }, answer, request.request_id);
      return undefined;
    } catch (error) {
      if (!(error instanceof Parked)) throw error;
      this.#open = question;
      const ends = [error.wait.until, kind === "hard" ? turnOf(services, budget) : undefined];
      return { ...error.wait, until: ends.filter((time) => time !== undefined).sort()[0], budget: name };
    }
  }

  #takeStoredAnswer({ request_id }: Reservation): void {
    const question = this.#open;
    const answer = question && readResolution(this.#services.store, question.approval_id);
    if (!answer) return;
    this.#open = undefined;
    closeQuestion(this.#services, this.#run, question, answer);
    this.#remember(question, answer, request_id);
  }

  #withdrawQuestion(): void {
    const question = this.#open;
    if (!question) return;
    this.#open = undefined;
    const answer = closeApproval(this.#services, question.approval_id, "cancelled", "The budget no longer asks this.");
    closeQuestion(this.#services, this.#run, question, answer);
  }

  #remember({ key, until }: Pick<Question, "key" | "until">, { decision }: ApprovalAnswer, requestId?: string): void {
    if (decision === "allow") this.#allowed.set(key, { requestId, until });
    else if (decision !== "cancelled") this.#refused.add(key);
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

/** No time and no other run changes a missing price, or a cap on this one run or session. */
function canWaitFor({ kind, budget: { scope, interval } }: Objection): boolean {
  return kind === "hard" && interval !== "run" && !(scope === "session" && interval === "total");
}

function waitForRoom(services: Services, { budget, cause, wayOut, isEstimate }: Objection): Wait {
  const { clock } = services;
  const until = isEstimate ? new Date(clock.now() + IN_FLIGHT_MS).toISOString() : turnOf(services, budget);
  const reason = `It waits for a budget: ${cause} ${wayOut}`;
  return { kind: "budget", reason, since: timestamp(clock), until, budget: budget.name };
}

function turnOf({ clock }: Services, { interval }: Budget): string | undefined {
  return periodOf(interval, clock.now())?.end.toISOString();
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
  /** The limit is only reached with the requests that are in flight. */
  isEstimate?: boolean;
}

/** The request's own estimate is left out: it may be ten times too high, as it cannot know of cache hits. */
export function objectionsOf(services: Services, budget: Budget, payer: Payer, request: Reservation): Objection[] {
  const { name, metric, soft, hard, action } = budget;
  const spend = spendUnder(services, budget, payer);
  const objections: Objection[] = [];
  if (hard !== null && spend.spent >= hard) {
    const cause = describeReached(budget, "hard", spend);
    const isEstimate = spend.spent - spend.in_flight < hard;
    objections.push({
      budget,
      kind: "hard",
      action,
      key: `${name} hard`,
      cause,
      wayOut: howToGoOn(budget),
      isEstimate,
    });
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
