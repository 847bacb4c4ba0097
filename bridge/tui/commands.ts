import { fuzzyFilter, type SelectItem } from "@earendil-works/pi-tui";
import type { Gateway } from "../../core/app/gateway.ts";
import { oneLine } from "../../core/base/text.ts";
import { relativeTime } from "../cli/output.ts";
import type { Conversation } from "./conversation.ts";
import type { Screen } from "./screen.ts";
import { plain } from "./theme.ts";

export interface CommandContext {
  gateway: Gateway;
  screen: Screen;
  conversation: Conversation;
  /** Shows that session or, without an id, a new one. */
  open: (id?: string) => Promise<void>;
  leave: () => void;
}

interface Command {
  name: string;
  description: string;
  run(context: CommandContext, argument: string): void | Promise<void>;
}

const COMMANDS: Command[] = [
  { name: "help", description: "List the commands and keys", run: showHelp },
  { name: "mode", description: "Choose what Palyra may do without asking", run: chooseMode },
  { name: "model", description: "Choose this session's model", run: chooseModel },
  { name: "sessions", description: "Find a session of this project, and continue it", run: chooseSession },
  { name: "new", description: "Start a new session", run: ({ open }) => open() },
  { name: "exit", description: "Leave", run: ({ leave }) => leave() },
];

const MAX_DESCRIPTION_LENGTH = 100;

const KEYS = [
  ["@path", "Attach a file"],
  ["!command", "Run it yourself; the model reads the output with your next prompt"],
  ["Enter", "Send; during a run, steer it"],
  ["Ctrl-J", "New line"],
  ["↑ ↓", "Earlier prompts"],
  ["Esc", "Stop the run"],
  ["Shift-Tab", "Next mode"],
  ["Ctrl-O", "Unfold or fold thinking, output and long diffs"],
  ["Ctrl-C", "Clear the draft, stop the run, or (twice) leave"],
  ["Ctrl-D", "Leave"],
] as const;

/** All that `/` can start: the terminal's own commands, then Palyra's, then the user's commands and skills. */
export async function listCommands(gateway: Gateway, sessionId: string): Promise<Omit<Command, "run">[]> {
  const { items } = await gateway.call("sessions.commands", { id: sessionId });
  const reachable = items.filter(({ name }) => !commandIn(`/${name}`));
  return [...COMMANDS, ...reachable].map(({ name, description }) => ({
    name,
    description: oneLine(description, MAX_DESCRIPTION_LENGTH),
  }));
}

export function isExit(text: string): boolean {
  return /^\/(exit|quit)$/i.test(text);
}

/** Returns the work that `text` asks of the terminal itself, if it does. */
export function commandIn(text: string): ((context: CommandContext) => void | Promise<void>) | undefined {
  const [, typed = "", argument = ""] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(text) ?? [];
  const name = typed.toLowerCase().replace(/^quit$/, "exit");
  const command = COMMANDS.find((candidate) => candidate.name === name);
  return command && ((context) => command.run(context, argument));
}

/** Full access is never reached by a slip of the finger. */
export async function nextMode(context: CommandContext): Promise<void> {
  const { mode, available } = await context.gateway.call("modes.show", { session_id: context.conversation.session.id });
  const modes = available.map(({ id }) => id).filter((id) => id !== "full-access");
  await chooseMode(context, modes[modes.findIndex((id) => id === mode) + 1] ?? "ask");
}

async function showHelp({ gateway, screen, conversation }: CommandContext): Promise<void> {
  const listed = await listCommands(gateway, conversation.session.id);
  const commands = listed.map(({ name, description }) => [`/${name}`, description] as const);
  for (const rows of [commands, KEYS]) {
    screen.transcript.note(rows.map(([name, meaning]) => `${name.padEnd(10)} ${meaning}`).join("\n"), plain);
  }
}

async function chooseMode({ gateway, screen, conversation }: CommandContext, argument: string): Promise<void> {
  const session_id = conversation.session.id;
  const { mode: current, available } = await gateway.call("modes.show", { session_id });
  const items = available.map(({ id, description }) => ({ value: id, label: id, description }));
  const mode = argument || (await screen.pick({ title: "Mode", current, find: among(items) }));
  if (mode) await gateway.call("modes.set", { session_id, mode });
  await conversation.refreshStatus();
}

async function chooseModel({ gateway, screen, conversation }: CommandContext, argument: string): Promise<void> {
  const session_id = conversation.session.id;
  const { model: current, available } = await gateway.call("models.choices", { session_id });
  const listed = among(available.map((id) => ({ value: id, label: id })));
  const find = (query: string): SelectItem[] => {
    const isOther = /^\S+\/\S+$/.test(query) && !available.includes(query);
    return [...listed(query), ...(isOther ? [{ value: query, label: query, description: "as typed" }] : [])];
  };
  const model = argument || (await screen.pick({ title: "Model", current, find }));
  if (model) await gateway.call("models.choose", { session_id, model });
  await conversation.refreshStatus();
}

async function chooseSession({ gateway, screen, conversation, open }: CommandContext): Promise<void> {
  conversation.assertCanLeave();
  const { id: current, cwd } = conversation.session;
  const find = async (query: string): Promise<SelectItem[]> => {
    const { items } = await (query
      ? gateway.call("sessions.search", { query, cwd })
      : gateway.call("sessions.list", { cwd }));
    return items.flatMap(({ id, title, updated_at }) =>
      title === null ? [] : { value: id, label: title, description: relativeTime(updated_at) },
    );
  };
  const id = await screen.pick({ title: "Sessions", current, find });
  if (id && id !== current) await open(id);
}

function among(items: SelectItem[]): (query: string) => SelectItem[] {
  return (query) => fuzzyFilter(items, query, ({ label }) => label);
}
