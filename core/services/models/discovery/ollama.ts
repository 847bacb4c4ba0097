import * as z from "zod";
import { type ApiChoice, LOCAL_CONTEXT_WINDOW, type Server } from "../select.ts";
import { askServer, lenient, type Listed, TokenCount, Words } from "./ask-server.ts";

const Models = z.object({ models: z.array(z.object({ name: z.string(), context_length: TokenCount })) });

const Shown = z.object({
  capabilities: Words,
  parameters: lenient(z.string()),
  model_info: lenient(z.record(z.string(), z.unknown())),
});

export async function ollamaModels(server: Server): Promise<Listed[]> {
  const { models } = await askServer(server, { path: "/api/tags", answer: Models });
  const listed: Listed[] = [];
  for (const { name } of models) {
    const shown = await askServer(server, { path: "/api/show", body: { model: name }, answer: Shown });
    const { capabilities } = shown;
    if (capabilities?.includes("completion") === false) continue;
    listed.push({
      id: withoutDefaultTag(name),
      context_window: windowToAskFor(shown),
      tools: capabilities?.includes("tools"),
      vision: capabilities?.includes("vision"),
      reasoning: capabilities?.includes("thinking"),
    });
  }
  return listed;
}

/** The window that a model is loaded with. Ollama lowers `num_ctx` to what the model was trained for. */
export async function loadedWindow(choice: ApiChoice): Promise<number | undefined> {
  const { models } = await askServer(choice, { path: "/api/ps", answer: Models });
  return models.find(({ name }) => withoutDefaultTag(name) === withoutDefaultTag(choice.id))?.context_length;
}

/** Ollama sets memory aside for the whole window, so the model's largest is no good default. */
function windowToAskFor({ parameters = "", model_info: info = {} }: z.infer<typeof Shown>): number {
  const trained = TokenCount.parse(info[`${String(info["general.architecture"])}.context_length`]);
  const inModelfile = Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1]);
  return Math.min(inModelfile || LOCAL_CONTEXT_WINDOW, trained ?? Infinity);
}

function withoutDefaultTag(name: string): string {
  return name.replace(/:latest$/, "");
}
