import { hasOpaqueWord } from "../../../agent/mcp/secrets.ts";
import { PalyraError } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";
import { storeSecret } from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import type { Settings } from "../../../schema/settings/settings.ts";
import type { Destination, DestinationOf } from "./destination.ts";

/** An address that lets its holder post is kept with the credentials, so that no listing or export shows it. */
export function withoutSecretAddress(services: Services, destination: Destination): Destination {
  if (!("url" in destination) || !destination.url) return destination;
  const { url, ...rest } = destination;
  const { username, password, search, hostname, pathname } = new URL(url);
  const isSecret = rest.type === "slack" || username || password || search || hasOpaqueWord(hostname + pathname);
  if (!isSecret) return destination;
  const url_secret = `${rest.type}_URL_${sha256(url).slice(0, 8)}`.toUpperCase();
  storeSecret(services, url_secret, url);
  return { ...rest, url_secret };
}

/** The name of the secret that holds its address, if one does. */
export function addressSecretOf({ url, url_secret }: DestinationOf<"webhook" | "slack">): string | undefined {
  return url ? undefined : (url_secret ?? "SLACK_WEBHOOK_URL");
}

export function smtpSettingsOf(services: Services): NonNullable<Settings["routines"]["smtp"]> {
  const { smtp } = services.settings().routines;
  if (smtp) return smtp;
  throw new PalyraError(
    "precondition",
    `Mail needs host and from under [routines.smtp] in ${services.paths.configFile}.`,
  );
}
