import { type KeySources, knownKeys } from "../approvals/redact.ts";
import { loginEnvironment } from "../children/environment.ts";
import { Masker } from "./masker.ts";
import { credentialsIn } from "./variables.ts";

/** For Palyra's own keys, and the credentials in its environment, the login shell's and providers' headers. */
export async function loadMasker(sources: KeySources, signal?: AbortSignal): Promise<Masker> {
  const settings = sources.settings();
  const login = await loginEnvironment(sources.env, settings, signal);
  const headers = Object.values(settings.providers).map((provider) => provider.headers ?? {});
  const named = [sources.env, login, ...headers].flatMap((values) => Object.entries(values));
  const keys = knownKeys({ ...sources, env: { ...login, ...sources.env } });
  return new Masker([...keys, ...named.flatMap(([name, value]) => credentialsIn(name, value))]);
}
