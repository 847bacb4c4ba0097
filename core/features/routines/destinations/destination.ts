import * as z from "zod";
import { SecretName } from "../../../schema/settings/routines.ts";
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
