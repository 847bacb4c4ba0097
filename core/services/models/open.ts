import type { Model } from "../../schema/model.ts";
import type { WireFormat } from "./formats/wire-format.ts";
import type { ApiChoice, ModelChoice } from "./select.ts";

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
