import type { Gateway } from "../../../core/app/gateway.ts";
import { PalyraError, toFailure } from "../../../core/base/errors.ts";
import { oneLine } from "../../../core/base/text.ts";
import { Questions } from "./questions.ts";
import { addToZed, zedSettingsToChange } from "./zed.ts";

/** `palyra setup`. It resolves with a model that has just answered, and otherwise throws what went wrong. */
export async function runSetup(gateway: Gateway): Promise<{ model: string }> {
  const questions = new Questions();
  try {
    const model = await findWorkingModel(gateway, questions);
    await offerZed(questions);
    await offerRegistries(gateway, questions, process.cwd());
    return { model };
  } finally {
    questions.close();
  }
}

async function findWorkingModel(gateway: Gateway, questions: Questions): Promise<string> {
  const current = await currentModel(gateway);
  let kept = current && (await questions.confirm(`Palyra is set to use ${current}. Keep it?`)) ? current : undefined;
  const added = new Map<string, string>();
  for (; ; kept = undefined) {
    try {
      const model = kept ?? (await logIn(gateway, questions, added));
      questions.say(`Asking ${model} for one word...`);
      await gateway.call("doctor.test_model", { model });
      questions.say("It answered.");
      return model;
    } catch (error) {
      // A script's next lines are no answers to questions that it did not expect.
      if (!(error instanceof PalyraError) || !process.stdin.isTTY || questions.ended) throw error;
      questions.say(error.message);
      if (!(await questions.confirm("Try again?"))) throw new PalyraError(error.kind, "No model has answered yet.");
    }
  }
}

async function currentModel(gateway: Gateway): Promise<string | null> {
  try {
    return (await gateway.call("models.status", {})).model;
  } catch (error) {
    // A missing key is what setup fixes. Broken settings would only fail it later, after the key was typed.
    if (toFailure(error).kind === "auth") return null;
    throw error;
  }
}

/** `added` has the provider that an earlier try added for a menu entry. Its address may be a typo, so it is replaced. */
async function logIn(gateway: Gateway, questions: Questions, added: Map<string, string>): Promise<string> {
  const { items } = await gateway.call("auth.providers", {});
  const { id, needs_key, needs_server, has_usual_address } = await questions.pick("Where does your model run?", items);
  const base_url = needs_server ? await askAddress(questions, has_usual_address) : undefined;
  const model = needs_server ? await questions.text("The model's id") : undefined;
  const hint = needs_key ? "not shown" : "not shown; Enter keeps this server's stored key, if it has one";
  const api_key = await questions.secret(`API key (${hint})`);
  const target = { provider: added.get(id) ?? id, keep_other_servers: !added.has(id) };
  const login = await gateway.call("auth.login", { ...target, api_key, base_url, model });
  if (login.is_new) added.set(id, login.provider);
  questions.say(`Saved. The default model is ${login.model}.`);
  if (login.overridden_by) questions.say(`${login.overridden_by} is set here, and wins over it.`);
  return login.model;
}

function askAddress(questions: Questions, hasUsualOne: boolean): Promise<string | undefined> {
  if (hasUsualOne) return questions.optional("Its address (Enter for the one that is set, or else the usual one)");
  return questions.text("Its address, such as http://127.0.0.1:8080/v1");
}

/** The model works by now, so a settings file that cannot be changed fails nothing. */
async function offerZed(questions: Questions): Promise<void> {
  try {
    const file = zedSettingsToChange();
    if (!file || !(await questions.confirm(`Add Palyra to Zed, in ${file}?`))) return;
    addToZed(file);
    questions.say("Added. In Zed, pick Palyra under the agent panel's +.");
  } catch (error) {
    questions.say(`Palyra was not added to Zed. ${toFailure(error).message}`);
  }
}

/** The project's files may name any host, so Enter alone allows none. */
async function offerRegistries(gateway: Gateway, questions: Questions, cwd: string): Promise<void> {
  try {
    const { items } = await gateway.call("config.registries", { cwd });
    if (items.length === 0) return;
    const width = Math.max(...items.map(({ host }) => host.length));
    const lines = items.map(({ host, reason }) => `  ${host.padEnd(width)}  ${oneLine(reason, 200)}`);
    questions.say([`The project in ${cwd} gets its packages from:`, ...lines].join("\n"));
    if (!(await questions.confirm("Let its commands in the sandbox reach these hosts?", false))) {
      return questions.say("None was allowed. Palyra asks when a command connects to one.");
    }
    for (const { host } of items) {
      await gateway.call("approvals.rules.add", { cwd, effect: "allow", kind: "host", pattern: host });
    }
    questions.say("Allowed. To see or revoke the rules: palyra approvals rules list");
  } catch (error) {
    questions.say(`The package registries were not set up. ${toFailure(error).message}`);
  }
}
