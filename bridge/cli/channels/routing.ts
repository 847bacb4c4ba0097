import { resolve } from "node:path";
import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { InputOf } from "../../../core/app/operations.ts";
import { printable } from "../../../core/base/text.ts";
import type { RouterRule } from "../../../core/features/channels/index.ts";
import { idOf } from "../options.ts";
import { type Columns, fields, printPage, printResult, shortId } from "../output.ts";

const COLUMNS: Columns<RouterRule> = {
  ID: ({ id }) => shortId(id),
  CHANNEL: ({ channel }) => channel,
  SENDER: ({ sender }) => sender ?? "any",
  CONVERSATION: ({ conversation }) => conversation ?? "any",
  WORKSPACE: ({ workspace }) => workspace ?? "",
  MODE: ({ mode }) => mode ?? "",
  MODEL: ({ model }) => model ?? "",
};

const VERDICTS = {
  ignored: "It would be ignored.",
  command: "Palyra would answer it itself.",
  routine: "It would start no run in the chat's session.",
  run: "It would start a run.",
};

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const page = await gateway.call("channels.rules.list", command.opts());
  printPage(command, page, COLUMNS, "No rules, so each channel's own settings apply.");
}

export async function add(gateway: Gateway, command: Command): Promise<void> {
  const { workspace, ...rule } = command.opts<InputOf<"channels.rules.add">>();
  const added = await gateway.call("channels.rules.add", { ...rule, workspace: workspace && resolve(workspace) });
  printResult(command, added, ({ id }) => `Added the rule ${shortId(id)}.`);
}

export async function remove(gateway: Gateway, command: Command): Promise<void> {
  const removed = await gateway.call("channels.rules.remove", { id: idOf(command) });
  printResult(command, removed, ({ id }) => `Removed the rule ${shortId(id)}.`);
}

export async function preview(gateway: Gateway, command: Command): Promise<void> {
  const decision = await gateway.call("channels.preview", command.opts<InputOf<"channels.preview">>());
  printResult(command, decision, ({ outcome, reason, route }) => {
    const where =
      route &&
      fields([
        ["Workspace", route.workspace],
        ["Mode", route.mode],
        ["Model", route.model ?? "the default"],
        ["Rules", route.rules.map(shortId).join(", ") || "none matches"],
      ]);
    return printable([`${VERDICTS[outcome]} ${reason}`, where].filter(Boolean).join("\n"));
  });
}
