import { PalyraError } from "../../base/errors.ts";
import { rememberSecret } from "../../platform/secrets/credentials.ts";
import type { Account, Platform } from "../../schema/chat-platform.ts";
import type { ProtocolAdapters } from "../../schema/protocol-adapters.ts";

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
