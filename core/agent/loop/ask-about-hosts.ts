import { randomUUID } from "node:crypto";
import { nameOf } from "../../base/http/address.ts";
import { excerpt } from "../../base/text.ts";
import type { Timeout } from "../../base/timeout.ts";
import type { Authorization } from "../../schema/approval.ts";
import type { HostQuestion } from "../../services/sandbox/connections.ts";
import type { Run } from "./run.ts";

const COMMAND_LENGTH = 100;

/** Between calls: asks about the hosts that background commands wait for, and those that a failed command was refused. */
export async function askAboutHosts(run: Run): Promise<void> {
  const { connections } = run.sandbox;
  // The answer is advice for whoever started the command, which an explorer did not.
  while (!run.signal.aborted && run.subagent !== "explore") {
    const question = connections.take("any");
    if (!question) return;
    const authorization = await ask(run, question);
    if (!question.withdrawn && authorization)
      await run.log.append({ type: "context", text: adviceOn(question, authorization) });
  }
}

/** Within a call: waits for `work`, and asks meanwhile for every connection that waits. `timeout` does not count that. */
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
async function ask({ host, log }: Run, question: HostQuestion): Promise<Authorization | undefined> {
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
  } finally {
    question.answer(authorization);
  }
  await log.append({ type: "tool.finished", call_id, ...resultOf(authorization) });
  return authorization;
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
function adviceOn({ destination, command }: HostQuestion, authorization: Authorization): string {
  const subject = `The connection to ${nameOf(destination)}`;
  if (!authorization.allowed) return `${subject} was not allowed. ${authorization.message}`;
  return `${subject} is now allowed for this command. Run it again, unchanged, if that is safe:\n${command}`;
}
