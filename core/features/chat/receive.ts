import { PalyraError } from "../../base/errors.ts";
import { count } from "../../base/text.ts";
import type { Services } from "../../platform/services.ts";
import type { IncomingMessage } from "../../schema/chat-platform.ts";
import { HELP } from "../../schema/slash-commands.ts";
import { sendCancel } from "../../services/sessions/runs/inputs.ts";
import type { Channel } from "../channels/channel.ts";
import { closeMessage, isLogged, keyOf, log, type MessageOutcome, openMessagesAt } from "../channels/log.ts";
import { queueText } from "../channels/outbox.ts";
import { enqueue } from "../routines/executions/enqueue.ts";
import { takeAnswer } from "./answer.ts";
import { decide, eventOf, isForTheBot, refusalOf } from "./router.ts";

const MOST_QUEUED = 20;
const TEXT_ONLY = "I read only text, and not the attachment.";

interface Handling {
  outcome: MessageOutcome;
  /** In the place of the router's. */
  reason?: string;
  answer?: string;
}

/** Stores a message, and all that follows from it at once, in one transaction. A redelivery changes nothing. */
export function receive(services: Services, channel: Channel, heard: IncomingMessage): void {
  const { store } = services;
  const { sender, place } = heard;
  const key = keyOf(heard);
  const take = (): void => {
    if (isLogged(store, channel.id, key)) return;
    const { outcome, reason, answer } = handle(services, channel, heard);
    const queued = outcome === "queued" ? heard : undefined;
    log(services, { channel: channel.id, key, sender, place, outcome, reason, heard: queued });
    if (answer) queueText(services, channel.id, place, answer);
  };
  // A stranger must not be able to cost an fsync for each message.
  if (refusalOf(channel, heard)) store.transaction(take);
  else store.durably(take);
}

function handle(services: Services, channel: Channel, heard: IncomingMessage): Handling & { reason: string } {
  const answered = refusalOf(channel, heard) ? undefined : handleAnswer(services, channel, heard);
  if (answered) return answered;
  const decision = decide(services, channel, heard);
  const { outcome, reason } = decision;
  if (outcome === "ignored") return { outcome, reason };
  if (outcome === "routine") {
    for (const routine of decision.routines) enqueue(services, routine, eventOf(channel, heard));
    const answer = heard.hasAttachment ? `${reason} ${TEXT_ONLY}` : reason;
    return { outcome, reason, answer: isForTheBot(channel, heard) ? answer : undefined };
  }
  if (outcome === "run" || decision.command === "new") return { reason, ...admit(services, channel, heard) };
  return { outcome, reason, answer: decision.command === "stop" ? stop(services, channel, heard) : HELP };
}

function handleAnswer(
  services: Services,
  channel: Channel,
  heard: IncomingMessage,
): (Handling & { reason: string }) | undefined {
  try {
    const question = takeAnswer(services, channel, heard);
    if (!question) return undefined;
    const answer = `The model gets your answer.${heard.hasAttachment ? ` ${TEXT_ONLY}` : ""}`;
    return { outcome: "decided", reason: `It answers the question ${question.id.slice(0, 8)}.`, answer };
  } catch (error) {
    if (!(error instanceof PalyraError) || error.kind === "internal") throw error;
    return { outcome: "refused", reason: error.message, answer: error.message };
  }
}

function admit({ store }: Services, channel: Channel, { place, hasAttachment }: IncomingMessage): Handling {
  const ahead = openMessagesAt(store, channel.id, place).length;
  if (ahead > MOST_QUEUED) {
    const reason = `${MOST_QUEUED} messages are waiting already, so I did not take this one. Send it again later.`;
    return { outcome: "refused", reason, answer: reason };
  }
  const remarks = [
    ahead > 0 && "I will take this up when the run ends. !stop ends it now.",
    hasAttachment && TEXT_ONLY,
  ];
  return { outcome: "queued", answer: remarks.filter(Boolean).join(" ") };
}

/** A run that is cancelled says so itself. */
function stop({ store }: Services, channel: Channel, { place, sender }: IncomingMessage): string | undefined {
  const open = openMessagesAt(store, channel.id, place);
  for (const { seq, run } of open) {
    if (run) sendCancel(store, run.runId);
    else closeMessage(store, seq, "cancelled", `${sender.id} stopped it before it ran.`);
  }
  const dropped = open.filter(({ run }) => !run).length;
  if (open.length === 0) return "Nothing is running.";
  return dropped > 0 ? `Dropped ${count(dropped, "waiting message")}.` : undefined;
}
