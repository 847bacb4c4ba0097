import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Prompt } from "../../schema/events.ts";
import type { Routing } from "../../schema/model.ts";
import type { Session } from "../../schema/records/session.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import { chooseModel, isRouted } from "../../services/models/choose.ts";
import type { FallbackModels } from "../../services/models/fallback-models.ts";
import type { ModelChoice } from "../../services/models/select.ts";

/** The models of one run. */
export interface RunModels {
  model: ModelChoice;
  /** Only where there is another model to turn to. */
  fallbackModels?: FallbackModels;
  routing?: Routing;
  notice?: string;
}

/** The model and routing details that `run.started` records. */
export interface RunStart extends Pick<RunModels, "routing" | "notice"> {
  model: string;
}

export function runStartOf({ model, routing, notice }: RunModels): RunStart {
  return { model: model.name, routing, notice };
}

interface ModelsRequest {
  session: Pick<Session, "id" | "mode" | "model" | "reasoning_effort">;
  /** Those of the session's project. */
  settings: Settings;
  prompt: Prompt;
  model?: string;
  headless: boolean;
}

/** Routing and failover load only for those who have set them up. */
export async function selectModels(shared: Services, request: ModelsRequest): Promise<RunModels> {
  const { session, prompt } = request;
  const settings = {
    ...request.settings,
    reasoning_effort: session.reasoning_effort ?? request.settings.reasoning_effort,
  };
  const services = { ...shared, settings: () => settings };
  const requested = request.model ?? session.model ?? undefined;
  const route = isRouted(services, requested)
    ? await (await import("../../services/models/routing/route.ts")).route(services, prompt, session)
    : undefined;
  const model = chooseModel(services, route?.model ?? requested) ?? standIn(services, request.headless);
  if (!route && !settings.fallback_models?.length) return { model };

  const { fallbackModelsFor } = await import("../../services/models/fallback-models.ts");
  const fallbackModels = fallbackModelsFor(services, route?.ranking ?? [model.name]);
  return {
    model,
    fallbackModels: fallbackModels.names.length > 1 ? fallbackModels : undefined,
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
