import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { Prompt } from "../../../schema/events.ts";
import { CHARACTERS_PER_TOKEN, type Routing } from "../../../schema/model.ts";
import type { Mode } from "../../../schema/modes.ts";
import type { Explanation, ModelRecord } from "../../../schema/records/models.ts";
import type { Session } from "../../../schema/records/session.ts";
import { COST_TIERS, type CostTier, type Goal } from "../../../schema/settings/providers.ts";
import { lastEvent } from "../../sessions/journal.ts";
import { chooseModel, isRouted, routedModels } from "../choose.ts";
import { fallbackModelsFor } from "../fallback-models.ts";
import { describeModels } from "../registry.ts";

export interface Route extends Routing {
  model: string;
  /** All of the candidates, `model` first. */
  ranking: string[];
  /** Tells the user of a model that the session's last run did not have. */
  notice?: string;
}

/** Chooses among the user's models for one run. It contacts none of them. */
export async function route(
  services: Services,
  prompt: Prompt,
  session?: Pick<Session, "id" | "mode">,
): Promise<Route> {
  const lastRun = session && lastEvent(services.store, session.id, "run.started");
  const lastUsage = session && lastEvent(services.store, session.id, "assistant.message")?.usage;
  const { score, signs } = complexityOf({ prompt, mode: session?.mode, previous: lastRun?.routing?.complexity });
  const promptLength = prompt.reduce((sum, part) => sum + ("text" in part ? part.text.length : 0), 0);
  const need: Need = {
    tier: tierFor(score),
    vision: prompt.some((part) => part.type === "image"),
    tokens: (lastUsage ? lastUsage.input_tokens + lastUsage.output_tokens : 0) + promptLength / CHARACTERS_PER_TOKEN,
    goal: services.settings().routing?.optimize ?? "cost",
  };

  const { names, leftOut } = routedModels(services);
  const ranking = rank(await describeModels(services, names), need);
  const [best] = ranking;
  if (!best) throw new PalyraError("precondition", "There is no model to choose from. Run: palyra setup");
  const reasons = [
    `Complexity ${score} calls for the ${need.tier} tier${signs.length > 0 ? `: ${signs.join(", ")}` : ""}.`,
    ...ranking.map((model) => verdictOn(model, best, need)),
    ...leftOut,
  ];
  return {
    model: best.id,
    ranking: ranking.map(({ id }) => id),
    complexity: score,
    reasons,
    notice: best.id === lastRun?.model ? undefined : `Auto: ${[...reasons.slice(0, 2), ...leftOut].join(" ")}`,
  };
}

export interface Need {
  tier: CostTier;
  vision: boolean;
  /** About how long the request will be. */
  tokens: number;
  goal: Goal;
}

/** What counts against a model, the gravest first. None rules it out, since a poor answer beats none. */
const DRAWBACKS: ((model: ModelRecord, need: Need) => [weight: number, said: string])[] = [
  ({ vision }, need) => [Number(need.vision && vision === false), "cannot read images"],
  ({ health }) => [Number(health.resting_until !== null), "is resting after a failure"],
  ({ context_window }, need) => [Number(context_window < need.tokens), "has too small a window"],
  (model, need) => [Math.max(0, COST_TIERS.indexOf(need.tier) - levelOf(model)), `is below the ${need.tier} tier`],
];

/** The best first. Equals keep the user's order. */
export function rank(models: ModelRecord[], need: Need): ModelRecord[] {
  const keysOf = (model: ModelRecord): number[] => [
    ...DRAWBACKS.map((drawback) => drawback(model, need)[0]),
    // One that was never timed goes first, or it never would be.
    need.goal === "latency" ? (model.health.first_token_ms ?? 0) : 0,
    levelOf(model),
    (model.input_usd_per_mtok ?? Infinity) + (model.output_usd_per_mtok ?? Infinity),
  ];
  return models.toSorted((a, b) => compare(keysOf(a), keysOf(b)));
}

/** A sentence on why `model` stands where it does. */
function verdictOn(model: ModelRecord, best: ModelRecord, need: Need): string {
  const drawback = DRAWBACKS.map((each) => each(model, need)).find(([weight]) => weight > 0)?.[1];
  if (drawback) return `${model.id} ${drawback}${model === best ? ", but no other fits better" : ""}.`;
  if (need.goal === "cost") {
    const isPriced = model.output_usd_per_mtok !== null;
    if (levelOf(model) > levelOf(best)) return `${model.id} is of a higher tier than the task needs.`;
    if (model !== best) return `${model.id} ${isPriced ? "is no cheaper" : "has no known price"}.`;
    return `${model.id} is ${isPriced ? "the cheapest" : "of the lowest tier"} that fits.`;
  }
  const time = model.health.first_token_ms;
  if (time === null) return `${model.id} ${model === best ? "fits, and " : ""}has not been timed yet.`;
  return `${model.id} ${model === best ? "is the fastest that fits, and " : ""}starts to answer in ${time} ms.`;
}

function levelOf({ cost_tier }: ModelRecord): number {
  return COST_TIERS.indexOf(cost_tier ?? "standard");
}

function compare(a: number[], b: number[]): number {
  const index = a.findIndex((key, at) => key !== b[at]);
  return index < 0 ? 0 : (a[index] ?? 0) - (b[index] ?? 0);
}

/** The model that a new session's first run would use for `prompt`, and why. */
export async function explainChoice(services: Services, prompt: string, requested?: string): Promise<Explanation> {
  const routed = isRouted(services, requested) ? await route(services, [{ type: "text", text: prompt }]) : undefined;
  const model = chooseModel(services, routed?.model ?? requested)?.name;
  if (!model) throw new PalyraError("precondition", "No model is set up. Run: palyra setup");
  const { names, breakers } = fallbackModelsFor(services, routed?.ranking ?? [model]);
  const rests = names.flatMap((name) => {
    const { resting_until, last_failure } = breakers.healthOf(name);
    return resting_until && names.length > 1 ? `${name} is tried last until ${resting_until}: ${last_failure}` : [];
  });
  return {
    model,
    complexity: routed?.complexity ?? null,
    reasons: [...(routed?.reasons ?? [originOf(services, requested)]), ...rests],
    fallbacks: names.slice(1),
  };
}

function originOf(services: Services, requested: string | undefined): string {
  if (requested?.trim()) return "It was asked for by name.";
  if (services.env.PALYRA_MODEL?.trim()) return "PALYRA_MODEL names it.";
  if (services.settings().model?.trim()) return "The setting model names it.";
  return "No model is named, and it is the default of the first provider that has a key.";
}

/** An ordinary coding task. A prompt that shows no signs, as in a language that these words are not from, stays here. */
const BASE = 40;
const STANDARD_FROM = 30;
const PREMIUM_FROM = 70;

const HARD =
  /\b(architect\w*|(re)?design\w*|refactor\w*|rewrit\w+|migrat\w+|concurren\w+|race conditions?|deadlocks?|memory leaks?|security|vulnerab\w+|optimi[sz]\w+|root cause|debug\w*|investigat\w+|flaky|algorithms?)\b/g;
const EASY =
  /\b(typos?|spelling|rename|reformat|bump|summari[sz]e)\b|^(hi|hello|hey|thanks|thank you)\W*$|^(list|show)\b/;
const QUESTION = /^(what|where|which|who|when|is|are|does|how many)\b/;
const LIST_ITEM = /^[ \t]*(\d+[.)]|[-*])[ \t]/gm;
const STACK_TRACE = /^[ \t]+at .+:\d+|traceback \(most recent|panicked at/m;
const SHORT_LENGTH = 200;
const FOLLOW_UP_LENGTH = 60;
/** Enough to know a task by. A pasted log may run to megabytes. */
const READ_LENGTH = 20_000;

export interface Task {
  prompt: Prompt;
  mode?: Mode;
  /** The score of the session's last run. */
  previous?: number;
}

export interface Complexity {
  /** From 0 to 100. */
  score: number;
  /** What moved it, as in "a stack trace (+10)". */
  signs: string[];
}

/** A rule of thumb, which asks no model and so costs nothing. */
export function complexityOf(task: Task): Complexity {
  const said = task.prompt.flatMap((part) => (part.type === "text" ? part.text : []));
  const text = said.join("\n").trim().slice(0, READ_LENGTH).toLowerCase();
  const signs = signsIn(text, task).filter(([, points]) => points !== 0);
  const score = Math.min(
    100,
    signs.reduce((sum, [, points]) => sum + points, BASE),
  );
  // "Yes, do that" is as hard as what it refers to.
  if (text.length <= FOLLOW_UP_LENGTH && task.previous !== undefined && task.previous > score) {
    return { score: task.previous, signs: ["a short follow-up, which keeps the last run's score"] };
  }
  return { score, signs: signs.map(([sign, points]) => `${sign} (${points > 0 ? "+" : ""}${points})`) };
}

function signsIn(text: string, { prompt, mode }: Task): [sign: string, points: number][] {
  const hardWords = [...new Set(text.match(HARD))].slice(0, 2);
  const steps = text.match(LIST_ITEM)?.length ?? 0;
  const attachments = prompt.filter((part) => part.type !== "text").length;
  const isSmall = hardWords.length === 0 && text.length <= SHORT_LENGTH && (EASY.test(text) || QUESTION.test(text));
  return [
    ["a short question or chore", isSmall ? -25 : 0],
    ...hardWords.map((word): [string, number] => [`"${word}"`, 15]),
    ["a long prompt", text.length > 1000 ? 15 : 0],
    [`a list of ${steps} items`, steps >= 3 ? 15 : 0],
    [`${attachments} attachments`, attachments >= 3 ? 10 : 0],
    ["a stack trace", STACK_TRACE.test(text) ? 10 : 0],
    ["plan mode", mode === "plan" ? 15 : 0],
  ];
}

export function tierFor(score: number): CostTier {
  if (score < STANDARD_FROM) return "low";
  return score < PREMIUM_FROM ? "standard" : "premium";
}
