import { PalyraError, toFailure } from "../../base/errors.ts";
import { DSN_VARIABLE, secretDsns } from "../../schema/settings/archive.ts";
import { credentialVariables } from "../../schema/settings/built-in-providers.ts";
import type { ProviderSettings } from "../../schema/settings/providers.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import type { Services } from "../services.ts";
import { knownSecrets } from "./credentials.ts";

/** Anything shorter is a placeholder, such as the "none" that a local server takes, and occurs in ordinary text. */
const MIN_KEY_LENGTH = 8;
export const KEY_MASK = "[key]";

/** Replaces keys in each string of a JSON value. It returns the value itself if that holds none. */
export type Redact = <Value>(value: Value) => Value;

export type KeySources = Pick<Services, "env" | "paths" | "settings">;

/** The keys that this process knows: those in its environment, and the stored ones. */
export function knownKeys(services: KeySources): string[] {
  const inEnvironment = (settings: ProviderSettings): string[] =>
    [...credentialVariables(settings), "ANTHROPIC_AUTH_TOKEN"].map((name) => services.env[name]?.trim() ?? "");
  const inSettings = (settings: Settings): string[] => [
    ...inEnvironment(settings),
    ...secretDsns(services.env[DSN_VARIABLE], settings.archive?.postgres_dsn),
  ];
  const sources = [
    () => inEnvironment({ providers: {}, auth_profiles: {} }),
    () => inSettings(services.settings()),
    () => knownSecrets(services.paths.stateRoot),
  ];
  return [...new Set(sources.flatMap(orNone))].filter((key) => key.length >= MIN_KEY_LENGTH);
}

export function redactor(services: Services): Redact {
  const keys = knownKeys(services)
    .map((key) => JSON.stringify(key).slice(1, -1))
    .sort((a, b) => b.length - a.length);

  return <Value>(value: Value): Value => {
    if (keys.length === 0 || value === undefined) return value;
    const json = JSON.stringify(value);
    if (!keys.some((key) => json.includes(key))) return value;
    const clean = (literal: string): string => keys.reduce((text, key) => text.replaceAll(key, KEY_MASK), literal);
    return JSON.parse(json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, clean)) as Value;
  };
}

/** What `work` returns or throws, with no key in it. */
export async function redacted<Result>(services: Services, work: () => Promise<Result>): Promise<Result> {
  try {
    const result = await work();
    return redactor(services)(result);
  } catch (error) {
    const failure = toFailure(error);
    const shown = redactor(services)(failure);
    throw shown === failure ? error : new PalyraError(shown.kind, shown.message);
  }
}

/** A broken file is reported by whatever needs it, and must not stop the commands that do not. */
function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
