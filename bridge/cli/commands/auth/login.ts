import type { Command } from "commander";
import type { Gateway } from "../../../../core/app/gateway.ts";
import { PalyraError, toFailure } from "../../../../core/base/errors.ts";
import { printable } from "../../../../core/base/text.ts";
import { awaitCallback } from "../../login-callback.ts";
import { printResult } from "../../output.ts";
import { readSecret } from "../../read-input.ts";

interface LoginOptions {
  baseUrl?: string;
  model?: string;
  device?: boolean;
}

/** By OAuth if that is what the name's profile is, and otherwise with a key. */
export async function logIn(gateway: Gateway, command: Command, name: string): Promise<void> {
  const { baseUrl, model, device } = command.opts<LoginOptions>();
  const profile = await gateway.call("auth.profiles.show", { id: name }).catch((error: unknown) => {
    if (toFailure(error).kind !== "not_found") throw error;
  });
  const oauth = profile?.settings?.oauth;
  if (!oauth) {
    if (!device) return logInWithKey(gateway, command, name);
    throw new PalyraError("invalid", `--device is for OAuth. Set that up first: palyra auth profiles set --help`);
  }
  if (baseUrl ?? model) {
    throw new PalyraError("invalid", `${name} logs in with OAuth, which takes neither --base-url nor --model.`);
  }

  const { id } = profile;
  const invite = async (redirect_uri?: string): Promise<string> => {
    const { url, user_code } = await gateway.call("auth.oauth.start", { id, redirect_uri });
    const where = user_code ? `on any device, and confirm the code ${user_code}` : "in a browser on this computer";
    process.stderr.write(printable(`Open this page ${where}:\n${url}\n`));
    return url;
  };
  if (device) await invite();
  const query = device ? undefined : await awaitCallback(invite, oauth.redirect_port);
  const done = await gateway.call("auth.oauth.finish", { id, query });
  printResult(command, done, ({ message }) => printable(`${id}: ${message}`));
}

async function logInWithKey(gateway: Gateway, command: Command, provider: string): Promise<void> {
  const { baseUrl, model } = command.opts<LoginOptions>();
  const api_key = await readSecret(`API key${blankKeyHint({ baseUrl, model })}: `);
  const login = await gateway.call("auth.login", { provider, api_key, base_url: baseUrl, model });
  const caveat = login.overridden_by ? ` ${login.overridden_by} is set here, and wins over it.` : "";
  printResult(command, login, () => printable(`Saved. The default model is ${login.model}.${caveat}`));
}

/** With neither option, a blank key would change nothing and is refused. */
function blankKeyHint({ baseUrl, model }: LoginOptions): string {
  if (baseUrl) return " (Enter keeps the stored one, or uses none if the address is new)";
  return model ? " (Enter keeps the stored one)" : "";
}
