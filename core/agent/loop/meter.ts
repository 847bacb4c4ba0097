import { randomUUID } from "node:crypto";
import { PalyraError } from "../../base/errors.ts";
import {
  CHARACTERS_PER_TOKEN,
  type Message,
  type ModelRequest,
  type Reply,
  type ReplyPart,
  type TokenCounts,
} from "../../schema/model.ts";
import { Parked } from "../../schema/wait.ts";
import type { Charge, Purpose, Reservation } from "../../services/usage/ledger.ts";
import { earlierParks } from "./resume.ts";
import type { Run } from "./run.ts";

const CHARACTERS_PER_IMAGE = 6000;
const PROGRESS_MS = 1000;

/** One attempt on `run.model`: cleared with the budgets before it is sent, and in the ledger however it ends. */
export async function meteredReply(
  run: Run,
  request: ModelRequest,
  purpose: Purpose,
  emit: (part: ReplyPart) => void,
): Promise<Reply> {
  const { host, model, signal } = run;
  const request_id = randomUUID();
  const sent = lengthOf(request);
  await reserve(run, { request_id, model: model.name, purpose, tokens: estimate(sent, 0) });

  let received = 0;
  const count = (part: ReplyPart): void => {
    received += part.text.length;
    emit(part);
  };
  const charge = async (status: Charge["status"], tokens = estimate(sent, received)): Promise<void> =>
    host.settle({ request_id, status, tokens, cost_usd: await model.cost(tokens), estimated: true });
  // Should this process be killed, the last of these stands. One that fails is made good by the final charge.
  const progress = setInterval(() => void charge("running").catch(() => {}), PROGRESS_MS);

  let reply: Reply;
  try {
    reply = await model.reply(request, count, signal);
  } catch (error) {
    if (signal.aborted) await charge("cancelled");
    else if (received > 0) await charge("failed");
    // Providers do not bill a request that they turned away.
    else await host.settle({ request_id, status: "failed", tokens: estimate(0, 0), cost_usd: 0, estimated: true });
    throw error;
  } finally {
    clearInterval(progress);
  }

  const { usage, calls } = reply;
  if (usage)
    await host.settle({ request_id, status: "done", tokens: usage, cost_usd: usage.cost_usd, estimated: false });
  else await charge("done", estimate(sent, received + lengthOfCalls(calls)));
  return reply;
}

async function reserve(run: Run, reservation: Reservation): Promise<void> {
  const clearance = await run.host.reserve(reservation);
  switch (clearance.outcome) {
    case "needs_price":
      return reserve(run, { ...reservation, cost_usd: await run.model.cost(reservation.tokens) });
    case "refused":
      throw new PalyraError("precondition", clearance.message);
    case "waiting": {
      const { wait } = clearance;
      const first = (await earlierParks(run, "budget")).find((park) => park.wait.budget === wait.budget);
      throw new Parked(first && wait.kind === "budget" ? { ...wait, since: first.wait.since } : wait);
    }
    case "granted":
      for (const text of clearance.warnings) await run.log.append({ type: "notice", level: "warning", text });
  }
}

/** It assumes no cache hits, and so errs on the dear side. */
function estimate(sentCharacters: number, receivedCharacters: number): TokenCounts {
  return {
    input_tokens: Math.ceil(sentCharacters / CHARACTERS_PER_TOKEN),
    cache_read_tokens: 0,
    cache_write_tokens: 0,
    output_tokens: Math.ceil(receivedCharacters / CHARACTERS_PER_TOKEN),
  };
}

function lengthOf({ system, tools, messages }: ModelRequest): number {
  const prefix = system.length + JSON.stringify(tools).length;
  return messages.reduce((sum, message) => sum + lengthOfMessage(message), prefix);
}

function lengthOfMessage(message: Message): number {
  if (message.role === "tool") return message.text.length;
  if (message.role === "assistant") return message.text.length + lengthOfCalls(message.calls);
  return message.parts.reduce((sum, part) => sum + (typeof part === "string" ? part.length : CHARACTERS_PER_IMAGE), 0);
}

function lengthOfCalls(calls: Reply["calls"]): number {
  return calls.reduce((sum, call) => sum + call.name.length + call.arguments.length, 0);
}
