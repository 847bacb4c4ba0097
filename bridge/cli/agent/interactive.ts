import { assertKnownCommand } from "../../../core/app/commands.ts";
import type { Gateway } from "../../../core/app/gateway.ts";
import type { OutputOf } from "../../../core/app/operations.ts";
import { toFailure } from "../../../core/base/errors.ts";
import { printable } from "../../../core/base/text.ts";
import type { Cursor } from "../../../core/schema/events.ts";
import { describeOutcome } from "../../../core/schema/run-outcome.ts";
import { OFFER_TO_CONTINUE, trimPrompt } from "../../../core/schema/slash-commands.ts";
import { EXIT_CODES } from "../exit.ts";
import { pipedInput } from "./piped-input.ts";
import { toError } from "./run.ts";
import { TerminalInput } from "./terminal-input.ts";
import { Transcript } from "./transcript.ts";
import { type AgentOptions, runTurn, withSession } from "./turn.ts";

const MODE_COMMAND = /^\s*\/mode(\s+|$)/i;

/** `agent interactive`: each line, or paste, is a prompt. */
export function chat(gateway: Gateway, options: AgentOptions): Promise<void> {
  return withSession(gateway, options, (session) => chatIn(gateway, session, options));
}

async function chatIn(gateway: Gateway, session: OutputOf<"sessions.open">, options: AgentOptions): Promise<void> {
  await gateway.attach(session.id);
  // A lost gateway is reported by the next prompt.
  if (gateway.link) stayIn(gateway, session.id, session.end).catch(() => {});
  const transcript = new Transcript(session.cwd, process.stdout);
  let runId: string | undefined;
  const cancel = (): void => {
    if (runId) gateway.cancel(runId).catch(complain);
  };
  const scripted = !process.stdin.isTTY;
  const input = scripted ? pipedInput() : new TerminalInput(cancel);

  if (!scripted)
    say(`Palyra in ${session.cwd}. /mode shows or sets the mode; Ctrl-C stops a run; Ctrl-D or /exit leaves.`);
  if (!scripted && session.was_interrupted) say(OFFER_TO_CONTINUE);
  for (;;) {
    const typed = await input.nextPrompt();
    const text = typed && trimPrompt(typed);
    if (text === undefined || /^\/(exit|quit)$/i.test(text)) return input.close();
    if (MODE_COMMAND.test(text)) await useMode(gateway, session.id, text).catch(complain);
    if (!text || MODE_COMMAND.test(text)) continue;
    const prompt = [{ type: "text" as const, text }];
    try {
      await assertKnownCommand(prompt, session.cwd, () => listCommands(gateway, session.id));
      const outcome = await runTurn(
        gateway,
        { session_id: session.id, prompt, model: options.model, scripted },
        { show: (update) => transcript.show(update), input, onStarted: (id) => (runId = id) },
      );
      if (outcome.status === "cancelled") say(describeOutcome(outcome));
      else if (outcome.status !== "done" || (scripted && outcome.limit)) complain(toError(outcome));
    } catch (error) {
      complain(error);
    }
    runId = undefined;
  }
}

/** A gateway ends the programs of a session that nobody watches, as between two prompts. Closing it ends this. */
async function stayIn(gateway: Gateway, session_id: string, after: Cursor): Promise<void> {
  const updates = gateway.watch({ session_id, after, follow: true }, new AbortController().signal);
  for await (const _ of updates);
}

async function listCommands(gateway: Gateway, id: string): Promise<{ name: string }[]> {
  return [{ name: "mode" }, { name: "exit" }, ...(await gateway.call("sessions.commands", { id })).items];
}

async function useMode(gateway: Gateway, session_id: string, line: string): Promise<void> {
  const wanted = line.replace(MODE_COMMAND, "");
  const { mode, available } = wanted
    ? await gateway.call("modes.set", { session_id, mode: wanted })
    : await gateway.call("modes.show", { session_id });
  if (wanted) return say(`The mode is now ${mode}.`);
  for (const { id, description } of available) say(`${id === mode ? "*" : " "} ${id.padEnd(12)}  ${description}`);
}

function complain(error: unknown): void {
  const { kind, message } = toFailure(error);
  say(message);
  // A person has read it and gone on. A script that piped its prompts has only the exit code.
  if (!process.stdin.isTTY) process.exitCode = kind === "denied" ? EXIT_CODES.denied : 1;
}

function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}
