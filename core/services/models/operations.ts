import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { PalyraError } from "../../base/errors.ts";
import { pageOf } from "../../base/page.ts";
import { operation } from "../../platform/operation.ts";
import { Check } from "../../schema/check.ts";
import { DiscoveredModel, Explanation, ModelRecord } from "../../schema/records/models.ts";
import { EFFORTS } from "../../schema/settings/providers.ts";
import { getSession, setSessionEffort, setSessionModel } from "../sessions/sessions.ts";
import { inProject } from "../settings/project.ts";
import { AUTO, chooseModel, listModels, nameOfChoice } from "./choose.ts";

const ModelStatus = z.object({ model: z.string().nullable() });

/** Fails, with the way out, when the chosen model cannot be used. */
export const status = operation({
  name: "models.status",
  access: "viewer",
  reach: {},
  input: z.object({ model: z.string().optional() }),
  output: ModelStatus,
  run: (context, { model }) => ({ model: nameOfChoice(context, model) ?? null }),
});

export const list = operation({
  name: "models.list",
  access: "viewer",
  reach: {},
  input: z.object({}),
  output: pageOf(ModelRecord),
  async run(context) {
    const { describeModels } = await import("./registry.ts");
    return { items: await describeModels(context, listModels(context)), next: null };
  },
});

/** Sets the default model in the user's settings. */
export const set = operation({
  name: "models.set",
  input: z.object({ model: z.string().trim().min(1) }),
  output: ModelStatus,
  async run(context, input) {
    const model = nameOfChoice(context, input.model) ?? input.model;
    const { editSettings } = await import("../settings/edit-settings.ts");
    editSettings(context, (settings) => (settings.model = model));
    return { model };
  },
});

/** Asks a provider's server for its models. `save` puts all of them in the settings, or those that it names. */
export const discover = operation({
  name: "models.discover",
  input: z.object({
    provider: z.string().optional(),
    save: z.union([z.boolean(), z.array(z.string())]).default(false),
  }),
  output: pageOf(DiscoveredModel),
  async run(context, request) {
    const { discoverModels } = await import("./discovery/discover.ts");
    return { items: await discoverModels(context, request), next: null };
  },
});

export const testConnection = operation({
  name: "models.test_connection",
  input: z.object({ model: z.string().optional(), full_window: z.boolean().default(false) }),
  output: z.object({ model: z.string(), items: z.array(Check), next: z.null() }),
  async run(context, { model, full_window }) {
    const chosen = chooseModel(context, model);
    if (!chosen) throw new PalyraError("precondition", "No model is set up. Run: palyra setup");
    if (chosen.kind === "deterministic") throw new PalyraError("invalid", `${chosen.name} has no server to test.`);
    const items = await (await import("./test-connection.ts")).testConnection(context, chosen, full_window);
    return { model: chosen.name, items, next: null };
  },
});

export const explain = operation({
  name: "models.explain",
  access: "viewer",
  reach: { cwd: "folder" },
  input: z.object({ prompt: z.string().default(""), model: z.string().optional(), cwd: z.string().optional() }),
  output: Explanation,
  async run(context, { prompt, model, cwd }) {
    const { explainChoice } = await import("./routing/route.ts");
    return explainChoice(cwd ? inProject(context, cwd) : context, prompt, model);
  },
});

/** For a session's pickers. `model` is null where there is none that works: a prompt says why. */
export const choices = operation({
  name: "models.choices",
  access: "viewer",
  reach: { session_id: "session" },
  input: z.object({ session_id: z.string() }),
  /** `reasoning_effort` is null unless one is set, or the model is known to take one. */
  output: ModelStatus.extend({ available: z.array(z.string()), reasoning_effort: z.enum(EFFORTS).nullable() }),
  run(context, { session_id }) {
    const session = getSession(context.store, session_id);
    try {
      const services = inProject(context, session.cwd);
      const { routing, reasoning_effort: usual } = services.settings();
      const requested = session.model ?? undefined;
      const model = nameOfChoice(services, requested) ?? null;
      const chosen = chooseModel(services, requested);
      const reasons = chosen?.kind !== "deterministic" && chosen?.settings.reasoning;
      return {
        model,
        available: [...new Set([...(routing ? [AUTO] : []), ...listModels(services), ...(model ? [model] : [])])],
        reasoning_effort: session.reasoning_effort ?? usual ?? (reasons ? ("default" as const) : null),
      };
    } catch (error) {
      if (!(error instanceof PalyraError)) throw error;
      return { model: null, available: [], reasoning_effort: null };
    }
  },
});

/** Sets the model of one session, from its next run. */
export const choose = operation({
  name: "models.choose",
  access: "operator",
  reach: { session_id: "session" },
  input: z.object({ session_id: z.string(), model: z.string().trim().min(1) }),
  output: ModelStatus,
  run(context, input) {
    const session = getSession(context.store, input.session_id);
    const model = nameOfChoice(inProject(context, session.cwd), input.model) ?? input.model;
    setSessionModel(context.store, session.id, model);
    return { model };
  },
});

export const chooseEffort = operation({
  name: "models.choose_effort",
  access: "operator",
  reach: { session_id: "session" },
  input: z.object({ session_id: z.string(), reasoning_effort: choice(EFFORTS) }),
  output: z.object({ reasoning_effort: z.enum(EFFORTS) }),
  run({ store }, { session_id, reasoning_effort }) {
    setSessionEffort(store, getSession(store, session_id).id, reasoning_effort);
    return { reasoning_effort };
  },
});
