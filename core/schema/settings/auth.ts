import * as z from "zod";
import { isLoopback } from "../../base/hosts.ts";

export const ProfileName = z
  .string()
  .trim()
  .regex(/^[a-z][\w-]{0,63}$/i, "expected a name of letters, digits and dashes");

const Text = z.string().trim().min(1).max(4096);
const Address = Text.refine(isPrivateRoute, "expected an https address, or an http one on this computer");

const OAuthClient = z
  .strictObject({
    client_id: Text,
    issuer: Address.optional(),
    /** These three are for a server that publishes no metadata. */
    token_url: Address.optional(),
    authorization_url: Address.optional(),
    device_url: Address.optional(),
    scope: Text.optional(),
    resource: Text.optional(),
    /** For a server that insists on the port with which the client was registered. */
    redirect_port: z.int().min(1).max(65_535).optional(),
  })
  .refine(
    (client) => (client.token_url ? (client.authorization_url ?? client.device_url) : client.issuer),
    "set issuer, or else token_url with authorization_url or device_url",
  );
export type OAuthClient = z.output<typeof OAuthClient>;

/** Says where a secret comes from, and holds none. A profile that is a stored key has no table. */
export const ProfileTable = z
  .strictObject({
    env: Text.regex(
      /^[A-Za-z_]\w*$/,
      "expected the name of an environment variable, and not the key itself",
    ).optional(),
    command: Text.optional(),
    /** How long the command's token is used for. */
    ttl_seconds: z.number().positive().optional(),
    oauth: OAuthClient.optional(),
  })
  .refine(({ env, command, oauth }) => [env, command, oauth].filter(Boolean).length === 1, {
    error: "set one of env, command and oauth",
  })
  .refine(({ command, ttl_seconds }) => command ?? !ttl_seconds, "ttl_seconds is only for a command");
export type ProfileTable = z.output<typeof ProfileTable>;

/** Whether a token that is sent there stays out of others' sight. */
export function isPrivateRoute(address: string): boolean {
  if (!URL.canParse(address)) return false;
  const { protocol, hostname } = new URL(address);
  return protocol === "https:" || (protocol === "http:" && isLoopback(hostname));
}
