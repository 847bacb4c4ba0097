import { PalyraError } from "../../base/errors.ts";
import type { Provider } from "../../schema/chat-platform.ts";

const FORMS: Record<Provider, { user: RegExp; conversation: RegExp; example: string }> = {
  discord: { user: /^\d{1,20}$/, conversation: /^\d{1,20}$/, example: "80351110224678912" },
  slack: { user: /^[UW](?=.*\d)[A-Z\d]{2,20}$/, conversation: /^[CDG](?=.*\d)[A-Z\d]{2,20}$/, example: "U012AB3CD" },
  telegram: { user: /^\d{1,20}$/, conversation: /^-?\d{1,20}$/, example: "123456789" },
};

/** An id as people paste it: in any case, as a mention such as `<@123>`, or as the audit log names a principal. */
export function readId(provider: Provider, typed: string, ...kinds: ("user" | "conversation")[]): string {
  const text = typed.trim().toUpperCase();
  const id = /^<[@#]!?([^|>]+)(?:\|[^>]*)?>$/.exec(text)?.[1] ?? text.replace(`${provider.toUpperCase()}:`, "");
  if (kinds.some((kind) => FORMS[provider][kind].test(id))) return id;
  const example = kinds.includes("user") ? `, such as ${FORMS[provider].example}` : "";
  throw new PalyraError(
    "invalid",
    `"${typed}" is not the id of a ${kinds.join(" or ")} on ${provider}${example}. Names can change, so only ids count. ` +
      "Write to the bot, and palyra channels logs shows them.",
  );
}

/** Each of `typed` may be a list, with commas or spaces. */
export function readUserIds(provider: Provider, typed: string[]): string[] {
  const words = typed.flatMap((text) => text.split(/[\s,]+/)).filter(Boolean);
  return [...new Set(words.map((word) => readId(provider, word, "user")))];
}
