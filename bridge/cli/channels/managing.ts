import { resolve } from "node:path";
import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { InputOf, OutputOf } from "../../../core/app/operations.ts";
import { choice } from "../../../core/base/choice.ts";
import { describeSpan } from "../../../core/base/clock.ts";
import { validate } from "../../../core/base/errors.ts";
import { count, printable } from "../../../core/base/text.ts";
import type { ChannelStatus, LogEntry } from "../../../core/features/channels/index.ts";
import { type Provider, PROVIDERS } from "../../../core/schema/chat-platform.ts";
import { givenId, idOf, type PageOptions } from "../options.ts";
import { type Columns, type Field, fields, printPage, printResult, relativeTime, shortId } from "../output.ts";
import { readSecret } from "../read-input.ts";

/** False is what a `--no-` flag gives. */
interface Flags {
  provider?: string;
  name?: string;
  newToken?: boolean;
  allowFrom?: string[];
  approver?: string[] | false;
  requireMention?: boolean;
  forwardAfter?: number | false;
  apiUrl?: string | false;
  workspace?: string;
  mode?: string | false;
  model?: string | false;
}

const NONE = "No channels. Add one with palyra channels add.";
const REASON_LENGTH = 160;

const COLUMNS: Columns<ChannelStatus> = {
  NAME: ({ id }) => id,
  PROVIDER: ({ provider }) => provider,
  STATUS: ({ status }) => status.replace("_", " "),
  ALLOWS: ({ allow_from }) => allow_from.join(", "),
  WORKSPACE: ({ workspace }) => workspace,
};

const LOG_COLUMNS: Columns<LogEntry> = {
  WHEN: ({ at }) => relativeTime(at),
  CHANNEL: ({ channel }) => channel,
  SENDER: ({ sender, sender_name }) => (sender ? `${sender} (${sender_name})` : ""),
  IN: ({ conversation }) => conversation ?? "",
  OUTCOME: ({ outcome }) => outcome,
  SESSION: ({ session_id }) => shortId(session_id ?? ""),
  REASON: ({ reason }) => reason,
};

export async function add(gateway: Gateway, command: Command): Promise<void> {
  const flags = command.opts<Flags>();
  const provider = validate(choice(PROVIDERS), flags.provider, "--provider");
  const wanted = { ...changeIn(flags), provider, id: flags.name, workspace: resolve(flags.workspace ?? ".") };
  const added = await gateway.call("channels.add", { ...wanted, tokens: await askForTokens(provider) });
  printResult(command, added, (channel) => describeSaved("Added", channel));
}

export async function update(gateway: Gateway, command: Command): Promise<void> {
  const [flags, id] = [command.opts<Flags>(), givenId(command)];
  const [channel] = flags.newToken ? (await gateway.call("channels.list", { id })).items : [];
  const tokens = channel && (await askForTokens(channel.provider));
  const updated = await gateway.call("channels.update", { ...changeIn(flags), id, tokens });
  printResult(command, updated, (saved) => describeSaved("Saved", saved));
}

export async function setEnabled(gateway: Gateway, command: Command): Promise<void> {
  const enabled = command.name() === "enable";
  const updated = await gateway.call("channels.update", { id: givenId(command), enabled });
  printResult(command, updated, ({ id, warnings }) =>
    printable([`${enabled ? "Enabled" : "Disabled"} the channel ${id}.`, ...warnings].join("\n")),
  );
}

export async function remove(gateway: Gateway, command: Command): Promise<void> {
  const removed = await gateway.call("channels.remove", { id: idOf(command) });
  printResult(command, removed, ({ id }) => `Removed the channel ${id}.`);
}

export async function list(gateway: Gateway, command: Command): Promise<void> {
  printPage(command, await gateway.call("channels.list", {}), COLUMNS, NONE);
}

export async function status(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("channels.list", { id: givenId(command) }), ({ items }) => {
    const described = items.map(
      (channel) => `${channel.id}\n${fields([...healthOf(channel), ...settingsOf(channel)])}`,
    );
    return printable(described.join("\n\n")) || NONE;
  });
}

export async function logs(gateway: Gateway, command: Command): Promise<void> {
  const page = await gateway.call("channels.logs", { ...command.opts<PageOptions>(), id: givenId(command) });
  printPage(command, page, LOG_COLUMNS, "Nothing has been heard yet.", REASON_LENGTH);
}

export async function test(gateway: Gateway, command: Command): Promise<void> {
  const sent = await gateway.call("channels.test", { id: givenId(command), to: command.opts<{ to?: string }>().to });
  printResult(command, sent, ({ bot, to, warnings }) =>
    printable([`The bot ${bot} has sent a message to ${to}.`, ...warnings].join("\n")),
  );
}

function changeIn(flags: Flags): InputOf<"channels.update"> {
  const orNull = <Value>(value: Value | false): Value | null => (value === false ? null : value);
  return {
    allow_from: flags.allowFrom,
    approvers: orNull(flags.approver),
    require_mention: flags.requireMention,
    forward_after_ms: orNull(flags.forwardAfter),
    api_url: orNull(flags.apiUrl),
    workspace: flags.workspace && resolve(flags.workspace),
    mode: orNull(flags.mode),
    model: orNull(flags.model),
  };
}

async function askForTokens(provider: Provider): Promise<string[]> {
  if (provider !== "slack" || !process.stdin.isTTY) return [await readSecret("The bot's token: ")];
  return [await readSecret("The bot's token (xoxb-…): "), await readSecret("The app's token (xapp-…): ")];
}

function describeSaved(verb: string, channel: OutputOf<"channels.update">): string {
  return printable([`${verb} the channel ${channel.id}.`, fields(settingsOf(channel)), ...channel.warnings].join("\n"));
}

function healthOf(channel: ChannelStatus): Field[] {
  const { status: state, bot, problem, open_messages, unsent, undelivered, delivery_error } = channel;
  return [
    ["Status", state === "no_gateway" ? "no gateway is running. Run palyra gateway install." : state],
    ["Bot", bot],
    ["Problem", problem],
    ["Working on", open_messages > 0 && count(open_messages, "message")],
    ["To send", unsent > 0 && count(unsent, "post")],
    ["Undelivered", undelivered > 0 && count(undelivered, "post")],
    ["Last error", delivery_error],
  ];
}

function settingsOf(channel: ChannelStatus): Field[] {
  const { allow_from, approvers, require_mention, forward_after_ms: forward } = channel;
  return [
    ["Provider", channel.api_url ? `${channel.provider}, at ${channel.api_url}` : channel.provider],
    ["Allows", allow_from.join(", ") || "nobody"],
    ["Approvers", approvers && (approvers.join(", ") || "nobody")],
    ["In groups", require_mention ? "only when mentioned" : "every message"],
    [
      "Forwards",
      forward !== null && `approvals ${forward > 0 ? `that have waited ${describeSpan(forward)}` : "at once"}`,
    ],
    ["Workspace", channel.workspace],
    ["Mode", channel.mode],
    ["Model", channel.model],
  ];
}
