import { randomUUID } from "node:crypto";
import { nameOf } from "../../base/http/address.ts";
import { excerpt } from "../../base/text.ts";
import type { Timeout } from "../../base/timeout.ts";
import type { Action } from "../../schema/action.ts";
import type { Authorization } from "../../schema/approval.ts";
import type { Proposal, StoredEvent } from "../../schema/events.ts";
import { toItems } from "../../schema/transcript.ts";
import { catchParked, type Parked, throwIfParked } from "../../schema/wait.ts";
import type { HostQuestion } from "../../services/sandbox/connections.ts";
import type { Run } from "./run.ts";

const COMMAND_LENGTH = 100;

type Connect = Extract<Action, { type: "connect" }>;

/** Between calls: asks about the hosts that background commands wait for, and those that a failed command was refused. */
export async function askAboutHosts(run: Run): Promise<void> {
  const { connections } = run.sandbox;
  let parked: Parked | undefined;
  // The answer is advice for whoever started the command, which an explorer did not.
  while (!run.signal.aborted && run.subagent !== "explore") {
    const question = connections.take("any");
    if (!question) break;
    // All are asked before the run is parked, so that the user can answer them in one visit.
    const waiting = await catchParked(ask(run, question));
    parked ??= waiting;
  }
  if (parked) throw parked;
}

/** Takes the answer to a question that was asked before the run was parked. */
export async function resumeHostQuestion(run: Run, proposal: Proposal & { action: Connect }): Promise<void> {
  await recordAnswer(run, proposal.call_id, proposal.action, await run.host.authorize(proposal));
}

/** Tells the sandbox of a resumed run what the user has said of hosts, as `ConnectionGate` would have kept it. */
export function restoreHostAnswers({ sandbox, workspace }: Run, events: readonly StoredEvent[]): void {
  const retries = new Map<string, Set<string>>();
  const denied = new Set<string>();
  /** By command: the hosts that its latest try had. */
  const tried = new Map<string, Set<string>>();
  for (const { proposal, status } of toItems(events).filter((item) => item.type === "call")) {
    const { action } = proposal;
    // A subagent's clone has a sandbox of its own.
    const isHere = action?.type === "command" && action.cwd === workspace.root && !action.outside_sandbox;
    if (isHere && (status === "completed" || status === "failed")) {
      tried.set(action.command, retries.get(action.command) ?? new Set());
      retries.delete(action.command);
    }
    const hosts = action?.type === "connect" && tried.get(action.command);
    if (hosts && status === "completed") retries.set(action.command, hosts.add(nameOf(action)));
    if (hosts && status === "denied") denied.add(nameOf(action));
  }
  sandbox.connections.restore({ retries, denied });
}

/**
 * Within a call: waits for `work`, and asks meanwhile for every connection that waits. `timeout` does not count that.
 * No connection waits in a run that can be parked, so this never parks one.
 */
export async function askDuring<Result>(run: Run, work: Promise<Result>, timeout?: Timeout): Promise<Result> {
  const { connections } = run.sandbox;
  let isOver = false;
  const over = Promise.allSettled([work]).then(() => (isOver = true));
  try {
    for (;;) {
      const question = connections.take("waiting");
      if (question) {
        timeout?.pause();
        await ask(run, question).finally(() => timeout?.resume());
      } else if (isOver) return await work;
      else await Promise.race([over, connections.nextQuestion()]);
    }
  } finally {
    // Even after a cancel, the call must not end before its command has.
    await over;
  }
}

/** The journal shows the question as a call, as every surface expects. The model did not make it, and is not sent it. */
async function ask(run: Run, question: HostQuestion): Promise<void> {
  const { host, log } = run;
  const { destination, command, withdrawn } = question;
  const name = nameOf(destination);
  const call_id = `connect_${randomUUID()}`;
  const proposal = {
    thread: log.thread,
    call_id,
    name: "connect",
    input: { host: name, command },
    title: `Connect to ${name} for: ${excerpt(command, COMMAND_LENGTH)}`,
    action: { type: "connect" as const, ...destination, command, has_failed: !withdrawn },
  };
  let authorization: Authorization | undefined;
  try {
    const given = await host.authorize(proposal, withdrawn);
    if (given.allowed || !withdrawn?.aborted) authorization = given;
  } catch (error) {
    throwIfParked(error);
    question.answer();
    throw error;
  }
  question.answer(authorization);
  await recordAnswer(run, call_id, proposal.action, authorization);
}

/** The advice comes first, so that a crash between the two cannot lose it. */
async function recordAnswer({ log }: Run, call_id: string, action: Connect, answer?: Authorization): Promise<void> {
  if (action.has_failed && answer) await log.append({ type: "context", text: adviceOn(action, answer) });
  await log.append({ type: "tool.finished", call_id, ...resultOf(answer) });
}

function resultOf(authorization: Authorization | undefined): {
  status: "completed" | "denied" | "interrupted";
  output: string;
} {
  if (!authorization) return { status: "interrupted", output: "The command ended before the answer." };
  return authorization.allowed
    ? { status: "completed", output: "Allowed." }
    : { status: "denied", output: authorization.message };
}

/** Palyra never repeats a command itself, as its first try may have done half of its work. */
function adviceOn({ command, ...destination }: Connect, authorization: Authorization): string {
  const subject = `The connection to ${nameOf(destination)}`;
  if (!authorization.allowed) return `${subject} was not allowed. ${authorization.message}`;
  return `${subject} is now allowed for this command. Run it again, unchanged, if that is safe:\n${command}`;
}
