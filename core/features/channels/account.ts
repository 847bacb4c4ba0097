import { PalyraError } from "../../base/errors.ts";
import { rememberSecret, storedSecrets, storeSecret } from "../../platform/secrets/credentials.ts";
import type { Services } from "../../platform/services.ts";
import type { Account, Platform, Provider } from "../../schema/chat-platform.ts";
import type { ProtocolAdapters } from "../../schema/protocol-adapters.ts";
import { Channel } from "./channel.ts";

export type Tokens = Pick<Account, "token" | "appToken">;

const TOKEN_NAMES = ["token", "appToken"] as const;

/** Slack's two tokens are told apart by how they start, so they may come in either order. */
export function readTokens(provider: Provider, typed: string[]): Tokens {
  const words = typed.flatMap((text) => text.split(/\s+/)).filter((word) => word && word !== "Bot");
  const appToken = provider === "slack" ? words.find((word) => word.startsWith("xapp-")) : undefined;
  const [token, ...more] = words.filter((word) => word !== appToken);
  if (token && more.length === 0 && (appToken || provider !== "slack") && /^[!-~]+$/.test(words.join(""))) {
    return { token, appToken };
  }
  const wanted = provider === "slack" ? "the bot's token (xoxb-…) and the app's token (xapp-…)" : "the bot's token";
  throw new PalyraError(
    "invalid",
    `A channel on ${provider} needs ${wanted}${words.length > 0 ? ", and nothing else" : ""}.`,
  );
}

export function storedTokens({ paths }: Services, id: string): Partial<Tokens> {
  const secrets = storedSecrets(paths.stateRoot);
  return { token: secrets.get(secretName(id, "token")), appToken: secrets.get(secretName(id, "appToken")) };
}

/** They are kept with the credentials, so the store holds none. Without `tokens`, it removes them. */
export function storeTokens(services: Services, id: string, tokens: Tokens | undefined): void {
  for (const name of TOKEN_NAMES) storeSecret(services, secretName(id, name), tokens?.[name]);
}

export function accountOf(services: Services, { id, provider, api_url }: Channel, given?: Tokens): Account {
  const { token, appToken } = given ?? storedTokens(services, id);
  if (token) return { provider, token, appToken, apiUrl: api_url ?? undefined };
  throw new PalyraError("auth", `The channel ${id} has no token. Run palyra channels update ${id} --new-token.`);
}

function secretName(id: string, name: string): string {
  return `channel.${id}.${name}`;
}

/** Opens the platform for as long as `work` takes, or until `signal` aborts. */
export async function withPlatform<Result>(
  { adapters }: { adapters?: ProtocolAdapters },
  account: Account,
  work: (platform: Platform, signal: AbortSignal) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  if (!adapters) throw new PalyraError("unsupported", "This process cannot reach a chat.");
  // One that is only being tried out is not stored, and would not be redacted.
  rememberSecret(account.token);
  const over = new AbortController();
  const open = AbortSignal.any(signal ? [signal, over.signal] : [over.signal]);
  try {
    return await work(await adapters.openChat(account, open), open);
  } finally {
    over.abort();
  }
}
