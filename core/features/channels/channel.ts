import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { PalyraError } from "../../base/errors.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Provider, PROVIDERS } from "../../schema/chat-platform.ts";
import { Mode } from "../../schema/modes.ts";

export const ChannelSettings = z.object({
  provider: choice(PROVIDERS),
  /** The ids of the users who are heard. The first is whom "the user" means. */
  allow_from: z.array(z.string()),
  /** Who may press an approval's buttons. Null for all who are heard. */
  approvers: z.array(z.string()).nullable(),
  require_mention: z.boolean(),
  workspace: z.string(),
  mode: Mode.nullable(),
  model: z.string().nullable(),
  /** Any approval that has waited this long goes to the first approver. */
  forward_after_ms: z.number().nullable(),
  api_url: z.string().nullable(),
});
export type ChannelSettings = z.output<typeof ChannelSettings>;

export const Channel = ChannelSettings.extend({ id: z.string(), enabled: z.boolean() });
export type Channel = z.output<typeof Channel>;

export const LinkState = z.object({
  status: z.enum(["disabled", "no_gateway", "connecting", "connected", "failed"]),
  problem: z.string().nullable(),
  /** The bot's name on the platform, while it is connected. */
  bot: z.string().nullable(),
});
export type LinkState = z.infer<typeof LinkState>;

export const CONNECTING: LinkState = { status: "connecting", problem: null, bot: null };

interface Row {
  id: string;
  settings: string;
  enabled: number;
}

export function listChannels(store: Store): Channel[] {
  return store.all<Row>("SELECT id, settings, enabled FROM channels ORDER BY id").map(decode);
}

export function lookUpChannel(store: Store, name: string): Channel | undefined {
  const row = store.get<Row>("SELECT id, settings, enabled FROM channels WHERE id = ?", name.trim().toLowerCase());
  return row && decode(row);
}

/** Without a name, the only one. */
export function findChannel(store: Store, name?: string): Channel {
  const all = listChannels(store);
  const found = name === undefined ? all.length === 1 && all[0] : lookUpChannel(store, name);
  if (found) return found;
  if (all.length === 0) throw new PalyraError("not_found", "There is no channel. Add one with palyra channels add.");
  const names = all.map(({ id }) => id).join(", ");
  if (name === undefined) throw new PalyraError("invalid", `Name one of the channels: ${names}.`);
  throw new PalyraError("not_found", `There is no channel "${name}". There are: ${names}.`);
}

export function approversOf({ approvers, allow_from }: Channel): string[] {
  return approvers ?? allow_from;
}

export function linkStateOf(services: Services, { id, enabled }: Channel): LinkState {
  const idle = { problem: null, bot: null };
  if (!enabled) return { status: "disabled", ...idle };
  if (!runningListener(services)) return { status: "no_gateway", ...idle };
  const link = services.store.get<{ link: string | null }>("SELECT link FROM channels WHERE id = ?", id)?.link;
  // The column also holds `checked_at`: the time up to which missed messages have been looked for.
  return link ? LinkState.parse(JSON.parse(link)) : CONNECTING;
}

/** Why nothing can be sent on it now, if that is so. */
export function obstacleOf(services: Services, channel: Channel): string | undefined {
  const { status, problem } = linkStateOf(services, channel);
  if (status === "connected") return undefined;
  if (status === "disabled") return `The channel ${channel.id} is disabled.`;
  if (status === "no_gateway") return `The channel ${channel.id} needs a gateway. Run palyra gateway install.`;
  return `The channel ${channel.id} is not connected. ${problem ?? ""}`.trim();
}

function decode({ id, settings, enabled }: Row): Channel {
  return { id, ...(JSON.parse(settings) as ChannelSettings), enabled: enabled === 1 };
}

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
