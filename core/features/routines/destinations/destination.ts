import * as z from "zod";
import { hasOpaqueWord } from "../../../agent/mcp/secrets.ts";
import { PalyraError } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";
import { storeSecret } from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import { SecretName } from "../../../schema/settings/routines.ts";
import type { Settings } from "../../../schema/settings/settings.ts";
import { Line, listOf, oneOf, variant } from "../../../schema/variants.ts";
import { When } from "../actions/action.ts";

const common = { mode: When.default("smart") };
const address = {
  url: z
    .url({ protocol: /^https?$/, error: "expected an http or https address" })
    .max(4000)
    .optional()
    .describe("One that is itself a secret is stored as a secret, and becomes url_secret"),
  url_secret: SecretName.optional().describe("The name of the secret that holds the address"),
};

export const DESTINATIONS = [
  variant("webhook", "POST the execution as signed JSON.", { ...common, ...address }),
  variant("slack", "Post to a Slack incoming webhook: by default, the secret SLACK_WEBHOOK_URL.", {
    ...common,
    ...address,
  }),
  variant("email", "Send mail through the server in the settings under routines.smtp.", {
    ...common,
    to: listOf(
      z
        .string()
        .trim()
        .pipe(z.email({ pattern: z.regexes.html5Email })),
      50,
    ).refine((addresses) => addresses.length > 0, "it is empty"),
  }),
  variant("channel", "Post to a chat on Discord, Slack or Telegram, through a channel of the gateway.", {
    ...common,
    channel: Line.optional().describe("Its name. By default the one that triggered the routine, or the only one"),
    to: z
      .union([Line, z.int().transform(String)])
      .optional()
      .describe(
        "The id of a user or a conversation. By default where the trigger came from, or the first allowed user",
      ),
  }),
] as const;

export const Destination = oneOf(DESTINATIONS);
export type Destination = z.output<typeof Destination>;
export type DestinationOf<Type extends Destination["type"]> = Extract<Destination, { type: Type }>;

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
