import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { Prompt } from "../../../schema/events.ts";
import { CHARACTERS_PER_TOKEN, type Routing } from "../../../schema/model.ts";
import type { Session } from "../../../schema/records/session.ts";
import { lastEvent } from "../../sessions/journal.ts";
import { routedModels } from "../choose.ts";
import { describeModels } from "../registry.ts";
import { complexityOf, tierFor } from "./complexity.ts";
import { type Need, rank, verdictOn } from "./rank.ts";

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
