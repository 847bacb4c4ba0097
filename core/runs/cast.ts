import type { Settings } from "../config/settings.ts";
import { PalyraError } from "../errors.ts";
import { chooseModel, isRouted } from "../providers/choose.ts";
import type { Lineup } from "../providers/lineup.ts";
import type { Routing } from "../providers/model.ts";
import type { ModelChoice } from "../providers/select.ts";
import type { Services } from "../services.ts";
import type { Prompt } from "../sessions/events.ts";
import type { Session } from "../sessions/sessions.ts";

/** The models of one run. */
export interface Cast {
  model: ModelChoice;
  /** Only where there is another model to turn to. */
  lineup?: Lineup;
  routing?: Routing;
  notice?: string;
}

/** What a run's first events say of its cast. */
export interface Opening extends Pick<Cast, "routing" | "notice"> {
  model: string;
}

export function openingOf({ model, routing, notice }: Cast): Opening {
  return { model: model.name, routing, notice };
}

interface CastRequest {
  session: Pick<Session, "id" | "mode" | "model" | "reasoning_effort">;
  /** Those of the session's project. */
  settings: Settings;
  prompt: Prompt;
  model?: string;
  headless: boolean;
}

/** Routing and failover load only for those who have set them up. */
export async function castModels(shared: Services, request: CastRequest): Promise<Cast> {
  const { session, prompt } = request;
  const settings = {
    ...request.settings,
    reasoning_effort: session.reasoning_effort ?? request.settings.reasoning_effort,
  };
  const services = { ...shared, settings: () => settings };
  const requested = request.model ?? session.model ?? undefined;
  const route = isRouted(services, requested)
    ? await (await import("../providers/routing/route.ts")).route(services, prompt, session)
    : undefined;
  const model = chooseModel(services, route?.model ?? requested) ?? standIn(services, request.headless);
  if (!route && !settings.fallback_models?.length) return { model };

  const { lineupOf } = await import("../providers/lineup.ts");
  const lineup = lineupOf(services, route?.ranking ?? [model.name]);
  return {
    model,
    lineup: lineup.names.length > 1 ? lineup : undefined,
    routing: route && { complexity: route.complexity, reasons: route.reasons },
    notice: route?.notice,
  };
}

function standIn({ paths }: Services, headless: boolean): ModelChoice {
  if (!headless) return { kind: "deterministic", name: "deterministic/default" };
  const wayOut = `Run palyra setup, set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name one in ${paths.configFile}.`;
  throw new PalyraError(
    "precondition",
    `No model is set up. ${wayOut} To try Palyra offline, add --model deterministic.`,
  );
}
