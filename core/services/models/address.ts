import { PalyraError } from "../../base/errors.ts";
import { type Kind, OFFICIAL_URLS, type Preset } from "../../schema/settings/built-in-providers.ts";

const OLLAMA_PORT = 11_434;

export function webAddress(text: string | undefined, source: string): string {
  if (text !== undefined && /^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new PalyraError("invalid", `Set ${source} to an http or https address, such as http://127.0.0.1:8080/v1.`);
}

/** The base URL of a provider's API, from the address that the user gave in `source`, if they gave one. */
export function baseUrlOf(kind: Kind, preset: Preset | undefined, given: string | undefined, source: string): string {
  if (!given) return webAddress((kind === preset?.kind ? preset.baseUrl : undefined) ?? OFFICIAL_URLS[kind], source);
  const address = webAddress(source === "OLLAMA_HOST" ? fromOllamaHost(given) : given, source);
  // A local server has two APIs, one at its root and one under /v1, and people paste either address.
  if (kind === "ollama") return address.replace(/\/v1\/?$/, "");
  return preset?.local && /^https?:\/\/[^/?]+\/?$/i.test(address) ? address.replace(/\/?$/, "/v1") : address;
}

/** Ollama's own variable may leave out the scheme and the port, and often says where to listen. */
function fromOllamaHost(host: string): string {
  const withPort = /:\d+(\/|$)/.test(host) ? host : `${host}:${OLLAMA_PORT}`;
  const address = host.includes("://") ? host : `http://${withPort}`;
  return address.replace(/\/\/(0\.0\.0\.0|(?=:))/, "//127.0.0.1");
}
