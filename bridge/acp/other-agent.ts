import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { PalyraError, toFailure } from "../../core/base/errors.ts";
import { startChild } from "../../core/base/processes/child.ts";
import { endOf } from "../../core/base/text.ts";
import type { AgentTask } from "../../core/schema/protocol-adapters.ts";

const KEPT_LENGTH = 100_000;

/** Here Palyra is the client. It offers no files and no terminal, so the agent works in its folder by its own means. */
export async function promptAgent(task: AgentTask): Promise<string> {
  const {
    command: [program = "", ...args],
    cwd,
    env,
    prompt,
  } = task;
  const done = new AbortController();
  const child = startChild(program, args, {
    cwd,
    env,
    stdin: true,
    signal: AbortSignal.any([task.signal, done.signal]),
  });
  let answer = "";
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (complaint = endOf(complaint + text, 500)));
  const input = Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>;
  const connection = client({ name: "palyra" })
    .onNotification("session/update", ({ params: { update } }) => {
      if (update.sessionUpdate !== "agent_message_chunk" || update.content.type !== "text") return;
      answer = endOf(answer + update.content.text, KEPT_LENGTH);
    })
    .onRequest("session/request_permission", async ({ params: { toolCall, options } }) => {
      const isAllowed = await task.permit(toolCall.title ?? "A tool call", toolCall.rawInput ?? null);
      const option = options.find(({ kind }) => kind === (isAllowed ? "allow_once" : "reject_once"));
      return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin as Writable), input));

  const converse = async (): Promise<string> => {
    const { agent } = connection;
    await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
    const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
    return (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: prompt }] })).stopReason;
  };
  const [ending] = await Promise.allSettled([converse()]);
  connection.close();
  done.abort();
  await child.ended;
  if (ending.status === "fulfilled" && ending.value === "end_turn") return answer;
  task.signal.throwIfAborted();
  const cause = ending.status === "fulfilled" ? `it stopped with ${ending.value}` : toFailure(ending.reason).message;
  throw new PalyraError("precondition", `${program} did not finish: ${cause.replace(/\.$/, "")}. ${complaint}`.trim());
}
