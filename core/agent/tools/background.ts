import * as z from "zod";
import type { Clock } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { describeExit } from "../../base/processes/child.ts";
import { asTitle } from "../../schema/action.ts";
import { SANDBOX_HINT } from "../../schema/approval.ts";
import { isRefusal } from "../../services/sandbox/connections.ts";
import type { BackgroundCommand } from "./background-commands.ts";
import { type Execution, tool, type ToolContext, type ToolResult } from "./tool.ts";

/** Long enough to see most commands that cannot start. */
const FIRST_OUTPUT_MS = 1000;
const SERVER_START_MS = 15_000;
const PORT_POLL_MS = 100;
const SERVER_COMMAND =
  /\b(?:dev|start|serve|server|runserver|preview|storybook|vite|flask|uvicorn|gunicorn|streamlit|(?:app|main|index)\.\w+)\b/i;

/** For a command that failed in the sandbox. Leaving that must not be offered as the way round a refused host. */
export function sandboxHint(notes: string[]): string {
  return notes.some(isRefusal) ? "" : SANDBOX_HINT;
}

/** It needs no approval, since it reaches only what an approved command printed, and can only end that command. */
export const background = tool({
  name: "background",
  description: "Read a background command's new output, or stop it. Without an id, list them.",
  input: z.object({
    id: z.coerce.number().optional(),
    wait_seconds: z.coerce.number().min(0).max(3600).optional().describe("For it to end"),
    stop: z.boolean().optional(),
  }),
  plan({ id, wait_seconds = 0, stop }, context) {
    const { clock, signal } = context;
    const { all } = context.background;
    const action = { type: "lookup" } as const;
    if (id === undefined && !stop) {
      return { title: "List background commands", action, execute: async () => ({ output: listOf(all, clock) }) };
    }
    const command = all.find((candidate) => candidate.id === id);
    if (!command) throw new PalyraError("not_found", `Give the id of a background command.\n${listOf(all, clock)}`);
    return {
      title: titleOfCheck(command.command, stop),
      action,
      async execute(execution) {
        await (stop ? command.stop() : execution.waitFor(command.wait(wait_seconds * 1000, clock, signal)));
        return reportOn(command, context, execution);
      },
    };
  },
});

export function titleOfCheck(command: string, stops = false): string {
  return asTitle(`${stops ? "Stop" : "Check on"} ${command}`);
}

/** A server is given time to listen, so that the next command reaches it and the user gets its address in this run. */
export async function waitForStart(
  command: BackgroundCommand,
  portsBefore: Map<number, number>,
  { clock, signal, sandbox }: ToolContext,
): Promise<void> {
  await command.wait(FIRST_OUTPUT_MS, clock, signal);
  // Only there does Palyra see the ports.
  if (!command.sandboxed || process.platform !== "linux" || !SERVER_COMMAND.test(command.command)) return;
  while (!command.exit && !signal.aborted && clock.now() - command.startedAt < SERVER_START_MS) {
    const ports = [...(await sandbox.forwardPorts()).keys()];
    if (ports.some((port) => !portsBefore.has(port))) return;
    await command.wait(PORT_POLL_MS, clock, signal);
  }
}

/** Its unread output and its state, for the model and the user alike. */
export async function reportOn(
  command: BackgroundCommand,
  { clock, sandbox }: ToolContext,
  execution: Execution,
): Promise<ToolResult> {
  const servers = command.sandboxed && !command.exit ? await sandbox.describeServers() : [];
  const { exit } = command;
  const printed = command.takeOutput().trimEnd();
  const failed = exit !== undefined && !exit.stopped && exit.code !== 0;
  if (failed) await command.reviewFailure?.(printed);
  const notices = command.takeNotes();
  const hint = command.sandboxed && failed && sandboxHint(notices);
  const state = `[${[stateOf(command, clock), ...servers, ...notices, hint].filter(Boolean).join(" ")}]`;
  // A failure's last line is shown with the result.
  execution.show(`${[printed, !failed && state].filter(Boolean).join("\n")}\n`);
  return { output: `${printed || "(no new output)"}\n${state}`, failed, exitCode: exit?.code ?? undefined, notices };
}

function listOf(all: BackgroundCommand[], clock: Clock): string {
  if (all.length === 0) return "There are none. They end when their session is closed, or Palyra ends.";
  return all.map((one) => `${one.id}: ${asTitle(one.command)} [${stateOf(one, clock)}]`).join("\n");
}

/** The time also keeps a patient check on a quiet command from being taken for a loop. */
function stateOf({ id, exit, startedAt }: BackgroundCommand, clock: Clock): string {
  if (exit) return exit.stopped ? "Stopped." : describeExit(exit);
  return `Running in the background with id ${id}, for ${Math.round((clock.now() - startedAt) / 1000)} s so far.`;
}
