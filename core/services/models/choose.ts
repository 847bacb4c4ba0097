import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Model } from "../../schema/model.ts";
import { profileCredentials } from "./auth/profiles.ts";
import type { WireFormat } from "./formats/wire-format.ts";
import { type ApiChoice, type ModelChoice, selectModel, selectServer, type Server, usableModels } from "./select.ts";

/** In the place of a model's name, it has each run choose among the user's models. */
export const AUTO = "auto";

/** `selectModel`, with this user's settings, environment and auth profiles. For `auto`, the first candidate. */
export function chooseModel(services: Services, requested?: string): ModelChoice | undefined {
  const name = isRouted(services, requested) ? routedModels(services).names[0] : requested;
  return selectModel(services.settings(), services.env, name, profileCredentials(services));
}

/** The name to store or show for a choice. It throws, with the way out, if that cannot be used. */
export function nameOfChoice(services: Services, requested?: string): string | undefined {
  const choice = chooseModel(services, requested);
  return isRouted(services, requested) ? AUTO : choice?.name;
}

export function chooseServer(services: Services, provider: string): Server | undefined {
  return selectServer(services.settings(), services.env, provider, profileCredentials(services));
}

export function listModels(services: Services): string[] {
  return usableModels(services.settings(), services.env, profileCredentials(services));
}

export function isRouted(services: Services, requested?: string): boolean {
  const name = requested?.trim() || services.env.PALYRA_MODEL?.trim() || services.settings().model?.trim();
  return name?.toLowerCase() === AUTO;
}

/** The models that `auto` chooses among, and a sentence on each that it cannot use. */
export function routedModels(services: Services): { names: string[]; leftOut: string[] } {
  const all = services.settings().routing?.models ?? listModels(services);
  if (all.length === 0 || all.some((name) => name.toLowerCase() === AUTO)) {
    const wayOut = "Name some, each as PROVIDER/MODEL, in the setting routing.models.";
    throw new PalyraError("precondition", `The model auto has no models to choose among. ${wayOut}`);
  }
  const names: string[] = [];
  const leftOut: string[] = [];
  for (const name of all) {
    const problem = accessProblem(services, name);
    if (problem) leftOut.push(`${name} is left out: ${problem}`);
    else names.push(name);
  }
  if (names.length === 0)
    throw new PalyraError("auth", `The model auto can use none of its models. ${leftOut.join(" ")}`);
  return { names, leftOut };
}

/** A key may be set in one terminal and not in the editor. A mistake in the settings is wrong everywhere, and throws. */
function accessProblem(services: Services, name: string): string | undefined {
  try {
    chooseModel(services, name);
    return undefined;
  } catch (error) {
    if (error instanceof PalyraError && error.kind === "auth") return error.message;
    throw error;
  }
}

export const FORMATS: Record<ApiChoice["kind"], () => Promise<{ format: WireFormat }>> = {
  anthropic: () => import("./formats/anthropic.ts"),
  openai: () => import("./formats/responses.ts"),
  "openai-compatible": () => import("./formats/chat.ts"),
  ollama: () => import("./formats/ollama.ts"),
};

/** Loads only the code that this model needs. Connections belong to the process, so it is cheap to call for each run. */
export async function openModel(choice: ModelChoice): Promise<Model> {
  if (choice.kind === "deterministic") {
    const { deterministicModel } = await import("./deterministic.ts");
    return deterministicModel(choice.name);
  }
  const [{ apiModel }, { format }] = await Promise.all([import("./api-model.ts"), FORMATS[choice.kind]()]);
  return apiModel(choice, format);
}
