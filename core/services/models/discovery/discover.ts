import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { DiscoveredModel } from "../../../schema/records/models.ts";
import { editSettings } from "../../settings/edit-settings.ts";
import { chooseModel, chooseServer } from "../choose.ts";
import { findProvider, type Server } from "../select.ts";
import type { Listed } from "./ask-server.ts";
import { listedModels, ollamaModels } from "./model-list.ts";

interface Discovery {
  provider?: string;
  save: boolean | string[];
}

export async function discoverModels(services: Services, request: Discovery): Promise<DiscoveredModel[]> {
  const server = serverToAsk(services, request);
  const listed = await (server.kind === "ollama" ? ollamaModels(server) : listedModels(server));
  const wanted = Array.isArray(request.save) ? request.save.map((id) => find(server, listed, id)) : listed;
  if (request.save) save(services, server.provider, wanted);
  return wanted.map((model) => ({
    id: `${server.provider}/${model.id}`,
    context_window: model.context_window ?? null,
    max_output_tokens: model.max_output_tokens ?? null,
    tools: model.tools ?? null,
    vision: model.vision ?? null,
    reasoning: model.reasoning ?? null,
    input_usd_per_mtok: model.input_usd_per_mtok ?? null,
    output_usd_per_mtok: model.output_usd_per_mtok ?? null,
  }));
}

function serverToAsk(services: Services, { provider: typed }: Discovery): Server {
  const name = typed ?? chooseModel(services)?.name.split("/")[0];
  if (!name) throw new PalyraError("invalid", "Name a provider, as in: palyra models discover ollama");
  const provider = findProvider(services.settings(), name, name);
  const server = chooseServer(services, provider);
  if (!server) throw new PalyraError("invalid", `${provider} is an offline stand-in, and has no server to ask.`);
  return server;
}

function find({ provider }: Server, listed: Listed[], typed: string): Listed {
  const wanted = typed.trim().toLowerCase();
  const isNamed = ({ id }: Listed): boolean =>
    [id, `${provider}/${id}`, `${id}:latest`].some((name) => name.toLowerCase() === wanted);
  const model = listed.find(isNamed);
  if (model) return model;
  const wayOut = `To see its models, run: palyra models discover ${provider}`;
  throw new PalyraError("not_found", `${provider} lists no model "${typed}". ${wayOut}`);
}

/** What the user has set stays. The output limit is left out, since every request would then ask for all of it. */
function save(services: Services, provider: string, models: Listed[]): void {
  editSettings(services, (settings) => {
    const table = settings.providers?.[provider];
    const saved = new Map(Object.entries(table?.models ?? {}));
    for (const { id, tools: _tools, max_output_tokens: _limit, ...facts } of models) {
      const known = Object.entries(facts).filter(([, value]) => value !== undefined);
      saved.set(id, { ...Object.fromEntries(known), ...saved.get(id) });
    }
    settings.providers = { ...settings.providers, [provider]: { ...table, models: Object.fromEntries(saved) } };
  });
}
