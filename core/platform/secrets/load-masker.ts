import { Masker } from "../../base/masking/masker.ts";
import { credentialsIn } from "../../base/masking/variables.ts";
import { loginEnvironment } from "../environment.ts";
import { type KeySources, knownKeys } from "./redact.ts";

/** For Palyra's own keys, and the credentials in its environment, the login shell's and providers' headers, and `more`. */
export async function loadMasker(sources: KeySources, signal?: AbortSignal, more: string[] = []): Promise<Masker> {
  const settings = sources.settings();
  const login = await loginEnvironment(sources.env, settings, signal);
  const headers = Object.values(settings.providers).map((provider) => provider.headers ?? {});
  const named = [sources.env, login, ...headers].flatMap((values) => Object.entries(values));
  const keys = knownKeys({ ...sources, env: { ...login, ...sources.env } });
  return new Masker([...keys, ...more, ...named.flatMap(([name, value]) => credentialsIn(name, value))]);
}
