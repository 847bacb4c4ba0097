import type { Command } from "commander";
import { lazily, withOwnGateway } from "../connect.ts";
import { collect, example, parseBoolean, parseDuration, subcommand, withId, withPageOptions } from "../options.ts";

const CHANNEL = "the channel's name, if there are several";
const ADD_EXAMPLE = "--provider telegram --allow-from 123456789";

type Action = (this: Command) => Promise<void>;

// Channels are set up on the gateway's own machine.
const managing = (name: keyof typeof import("../channels/managing.ts")): Action =>
  lazily(() => import("../channels/managing.ts"), name, withOwnGateway);
const routing = (name: keyof typeof import("../channels/routing.ts")): Action =>
  lazily(() => import("../channels/routing.ts"), name, withOwnGateway);

export function addChannelCommands(program: Command): void {
  const channels = program
    .command("channels")
    .description("start runs and answer approvals from Discord, Slack or Telegram")
    .addHelpText("after", example(`palyra channels add ${ADD_EXAMPLE}`));
  const onChannel = (name: string, description: string, words = "slack"): Command =>
    withId(subcommand(channels, name, description, words), CHANNEL);

  const add = subcommand(channels, "add", "add a bot; it asks for the token, or reads it from stdin", ADD_EXAMPLE)
    .requiredOption("--provider <name>", "discord, slack or telegram")
    .option("--name <name>", "what to call it; the provider's name by default");
  withSettings(add).action(managing("add"));

  withSettings(onChannel("update", "change a channel; a list that is given replaces the old", "--forward-after 2m"))
    .option("--new-token", "ask for another token")
    .option("--no-approver", "let all who are heard answer approvals")
    .option("--no-forward-after", "forward no approvals")
    .option("--no-mode", "use the default mode")
    .option("--no-model", "use the default model")
    .option("--no-api-url", "use the platform's own address")
    .action(managing("update"));

  subcommand(channels, "list", "list the channels").action(managing("list"));
  withId(
    subcommand(channels, "status", "show how the channels are set, and how they are doing"),
    "only this one",
  ).action(managing("status"));
  withId(
    withPageOptions(subcommand(channels, "logs", "list what was heard and what came of it")),
    "only this one",
  ).action(managing("logs"));
  onChannel("test", "check the token, and send a message")
    .option("--to <id>", "a user or a conversation; the first who is allowed by default")
    .action(managing("test"));
  onChannel("enable", "connect a channel, or try again at once").action(managing("setEnabled"));
  onChannel("disable", "disconnect a channel, and keep its settings").action(managing("setEnabled"));
  withId(subcommand(channels, "remove", "remove a channel, with its token, rules and log", "slack"), "its name").action(
    managing("remove"),
  );

  addRouterCommands(subcommand(channels, "router", "where a message's run works", "rules"));
}

function addRouterCommands(router: Command): void {
  const rules = subcommand(router, "rules", "rules that give a sender or a conversation a workspace, mode or model");
  rules
    .command("list", { isDefault: true })
    .description("list the rules; of two that match, the later wins")
    .option("--channel <name>", "only this channel's")
    .addHelpText("after", example("palyra channels router rules"))
    .action(routing("list"));

  const add = subcommand(rules, "add", "add a rule, or replace one", "--sender U012AB3CD --workspace ~/shop")
    .option("--channel <name>", CHANNEL)
    .option("--sender <id>", "for this user")
    .option("--conversation <id>", "in this group or chat");
  withRunOptions(add).action(routing("add"));
  withId(subcommand(rules, "remove", "remove a rule", "3f2a9c1e")).action(routing("remove"));

  subcommand(router, "preview", "explain what a message would do, without sending it", "--sender U012AB3CD")
    .option("--channel <name>", CHANNEL)
    .requiredOption("--sender <id>", "from this user")
    .option("--conversation <id>", "in this group; else in their direct chat")
    .option("--mention", "it mentions the bot")
    .option("--text <text>", "what it says")
    .action(routing("preview"));
}

function withSettings(command: Command): Command {
  command
    .option("--allow-from <id>", "a user who is heard; may be repeated", collect)
    .option("--approver <id>", "a user who may answer approvals; by default, all who are heard", collectApprover)
    .option("--require-mention [boolean]", "in a group, hear only what mentions the bot (true)", parseBoolean)
    .option("--no-require-mention", "in a group, hear all that an allowed user writes")
    .option(
      "--forward-after <duration>",
      "send any approval that has waited so long to the first approver",
      parseDuration,
    )
    .option("--api-url <url>", "in the place of the platform's own address");
  return withRunOptions(command);
}

function withRunOptions(command: Command): Command {
  return command
    .option("--workspace <folder>", "where its runs work")
    .option("--mode <mode>", "ask, accept-edits, plan, auto or full-access")
    .option("--model <provider/model>", "the model that they use");
}

/** `--no-approver` leaves false. */
function collectApprover(id: string, earlier?: string[] | false): string[] {
  return collect(id, earlier || []);
}
