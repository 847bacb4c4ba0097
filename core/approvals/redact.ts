import { DSN_VARIABLE, secretDsns } from "../archive/settings.ts";
import { knownSecrets } from "../auth/credentials.ts";
import { PalyraError, toFailure } from "../errors.ts";
import { credentialVariables } from "../providers/select.ts";
import type { ProviderSettings } from "../providers/settings.ts";
import type { Services } from "../services.ts";
import type { Update } from "../sessions/events.ts";

/** Anything shorter is a placeholder, such as the "none" that a local server takes, and occurs in ordinary text. */
const MIN_KEY_LENGTH = 8;
/** Less than a request takes, and enough that replaying a long session reads the keys seldom. */
const REUSE_MS = 2;
export const KEY_MASK = "[key]";

/** Replaces keys in each string of a JSON value. It returns the value itself if that holds none. */
export type Redact = <Value>(value: Value) => Value;

/** For the keys that this process knows: those in its environment, and the stored ones. */
export function redactor(services: Services): Redact {
  const inEnvironment = (settings: ProviderSettings): string[] =>
    [...credentialVariables(settings), "ANTHROPIC_AUTH_TOKEN"].map((name) => services.env[name]?.trim() ?? "");
  const sources = [
    () => inEnvironment({ providers: {}, auth_profiles: {} }),
    () => inEnvironment(services.settings()),
    () => secretDsns(services.env[DSN_VARIABLE], services.settings().archive?.postgres_dsn),
    () => knownSecrets(services.paths.stateRoot),
  ];
  const keys = [...new Set(sources.flatMap(orNone))]
    .filter((key) => key.length >= MIN_KEY_LENGTH)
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

export async function* redactedUpdates(services: Services, updates: AsyncIterable<Update>): AsyncGenerator<Update> {
  let redact: Redact | undefined;
  let builtAt = 0;
  let isStreaming = false;
  for await (const update of updates) {
    // A watch can outlast a login, and any request may have got a new token before its reply began.
    const mayBeStale = !(isStreaming && update.type === "delta") && performance.now() - builtAt > REUSE_MS;
    if (!redact || mayBeStale) [redact, builtAt] = [redactor(services), performance.now()];
    isStreaming = update.type === "delta";
    yield redact(update);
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
