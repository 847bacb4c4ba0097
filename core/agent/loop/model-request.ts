import { PalyraError } from "../../base/errors.ts";
import type { StoredEvent } from "../../schema/events.ts";
import type { ModelRequest, Reply, ToolCall } from "../../schema/model.ts";
import { ModelError } from "../../services/models/model-error.ts";
import { toMessages } from "../../services/sessions/history.ts";
import { sendWithinWindow } from "../compaction/within-window.ts";
import { newCallId } from "./call-tool.ts";
import type { Run } from "./run.ts";
import { sendRequest } from "./send-request.ts";

/** Streams one reply into the journal. Each retry is shown, and keeps apart what the failed attempt had streamed. */
export async function askModel(run: Run): Promise<Reply> {
  const { log } = run;
  const discard = (): Promise<void> => log.abandonReply("discarded");
  const send = async (): Promise<Reply> =>
    sendRequest(run, await nextRequest(run), { emit: (part) => log.stream(part), discard });

  const reply = await sendWithinWindow(run, { send, discard }).catch((error: unknown) => giveUp(run, error));
  const journal = await log.journal();
  const calls = withUniqueIds(reply.calls, log.callIds);
  const { usage, native } = reply;
  const stop = reply.stop === "end" ? undefined : reply.stop;
  await log.append({ type: "assistant.message", parts: log.reply, calls, stop, usage, native });

  const { warning } = reply;
  if (warning && !isWarnedOf(warning, journal)) await log.append({ type: "notice", level: "warning", text: warning });
  return { ...reply, calls };
}

async function nextRequest({ log, sessionId, subagent, tools: own }: Run): Promise<ModelRequest> {
  const history = await log.history();
  const { system = "", tools = [] } = history.find((event) => event.type === "session.prefix") ?? {};
  const offered = subagent ? tools.filter((spec) => own.some(({ name }) => name === spec.name)) : tools;
  return { sessionId, system, tools: offered, messages: toMessages(history) };
}

/**
 * A prompt that the API refuses, such as one that is too long, would also sink every later one that it went with.
 * There is no telling which of several unanswered prompts it was, so all of them are withdrawn.
 */
async function giveUp({ log }: Run, error: unknown): Promise<never> {
  const refused = error instanceof ModelError && (error.reason === "rejected" || error.reason === "overflow");
  if (!refused || log.reply.length > 0) throw error;
  const history = await log.history();
  const lastAnswer = history.findLast((event) => event.type === "assistant.message");
  if (lastAnswer?.run_id === history.at(-1)?.run_id) throw error;
  const prompts = history.filter((event) => event.type === "user.message" && event.seq > (lastAnswer?.seq ?? 0));
  await log.append({ type: "run.withdrawn", from_seq: prompts[0]?.seq });
  const subject = prompts.length > 1 ? `The last ${prompts.length} prompts were` : "This prompt was";
  throw new PalyraError(error.kind, `${error.message} ${subject} left out of the conversation.`);
}

/** Some servers send no ids, and some send the same ones in every reply. Results and editors go by them. */
function withUniqueIds(calls: ToolCall[], used: Set<string>): ToolCall[] {
  return calls.map((call) => {
    const id = !call.id || used.has(call.id) ? newCallId() : call.id;
    used.add(id);
    return { ...call, id };
  });
}

/** Once in a run is enough, though the figures in it change from step to step. */
function isWarnedOf(warning: string, journal: readonly StoredEvent[]): boolean {
  const gist = (text: string): string => text.replace(/[\d,]+/g, "");
  const runId = journal.at(-1)?.run_id;
  return journal.some(
    (event) => event.run_id === runId && event.type === "notice" && gist(event.text) === gist(warning),
  );
}
