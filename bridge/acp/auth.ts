import type { AuthMethod, ClientCapabilities } from "@agentclientprotocol/sdk";
import type { Gateway } from "../../core/app/gateway.ts";
import { PalyraError, toFailure } from "../../core/base/errors.ts";

export const API_KEY_METHOD = {
  id: "api-key",
  name: "Use my API key",
  description:
    "Run `palyra auth login anthropic` (or openai) in a terminal, or set ANTHROPIC_API_KEY or OPENAI_API_KEY.",
} satisfies AuthMethod;

const LOGIN_METHOD = {
  id: "login",
  name: "Set up Palyra",
  description: "Choose a model and enter its key, in a terminal.",
} satisfies AuthMethod;

/** What a second Palyra needs to start, and to store the key where this one looks. */
const LOGIN_VARIABLES = ["PALYRA_STATE_ROOT", "PALYRA_CONFIG", "ELECTRON_RUN_AS_NODE"];

/** The key's method is first, since some clients call the first one unasked and give up if it fails. */
export function authMethods({ auth, _meta }: ClientCapabilities): AuthMethod[] {
  const stable = auth?.terminal ? { type: "terminal" as const, args: ["--login"] } : undefined;
  const older = _meta?.["terminal-auth"] ? { _meta: { "terminal-auth": loginCommand() } } : undefined;
  return stable || older ? [API_KEY_METHOD, { ...LOGIN_METHOD, ...stable, ...older }] : [API_KEY_METHOD];
}

/** The older form names a whole command, where the stable one adds to the command that the editor has. */
function loginCommand(): object {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => LOGIN_VARIABLES.includes(name)));
  return { label: LOGIN_METHOD.name, command: process.execPath, args: [...process.argv.slice(1), "--login"], env };
}

/** The key comes from the store or the environment, so there is only this to check: that the model can be used. */
export async function authenticate(gateway: Gateway, methodId: string): Promise<void> {
  if (methodId !== API_KEY_METHOD.id && methodId !== LOGIN_METHOD.id) {
    throw new PalyraError("invalid", `There is no auth method "${methodId}".`);
  }
  await gateway.call("models.status", {});
}

/** Removes the stored key of the default model's provider, and fails if a key in the environment takes its place. */
export async function logout(gateway: Gateway): Promise<void> {
  const provider = await providerInUse(gateway);
  if (!provider) return;
  await gateway.call("auth.logout", { provider }).catch((error: unknown) => {
    if (toFailure(error).kind !== "not_found") throw error;
  });

  const { items } = await gateway.call("auth.providers", {});
  const needsKey = items.some(({ id, needs_key }) => id === provider && needs_key);
  if (needsKey && (await providerInUse(gateway)) === provider) {
    const wayOut = "Remove it there, and restart the editor.";
    throw new PalyraError("precondition", `The access to ${provider} comes from the environment. ${wayOut}`);
  }
}

async function providerInUse(gateway: Gateway): Promise<string | undefined> {
  try {
    return (await gateway.call("models.status", {})).model?.split("/")[0];
  } catch (error) {
    if (toFailure(error).kind === "auth") return undefined;
    throw error;
  }
}
