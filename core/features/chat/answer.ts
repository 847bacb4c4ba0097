import { PalyraError, validate } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Approval } from "../../schema/approval.ts";
import { Answer } from "../../schema/approval-answer.ts";
import type { IncomingMessage } from "../../schema/chat-platform.ts";
import { decideApproval } from "../../services/approvals/decide.ts";
import { approversOf, type Channel } from "../channels/channel.ts";
import { endingOf } from "../channels/question.ts";
import { questionsPostedAt } from "../channels/questions.ts";
import { isForTheBot } from "./router.ts";
import { callerOf } from "./start.ts";

const COMMAND = /^[!/]answer(?:\s+|$)/i;

/**
 * Takes a reply to the model's question, or `!answer [ID] TEXT`, and returns the question. Any other message gives
 * nothing: a question may wait for days, and what is written meanwhile is seldom about it.
 */
export function takeAnswer(services: Services, channel: Channel, heard: IncomingMessage): Approval | undefined {
  const { repliesTo, sender } = heard;
  const isCommand = COMMAND.test(heard.text);
  if (!isCommand && repliesTo === undefined) return undefined;
  const posted = questionsPostedAt(services.store, channel.id, heard);
  const repliedTo = posted.find(({ messageIds }) => messageIds.includes(repliesTo ?? ""))?.approval;
  if (!repliedTo && !(isCommand && (posted.length > 0 || isForTheBot(channel, heard)))) return undefined;
  if (!approversOf(channel).includes(sender.id)) throw new PalyraError("denied", "You may not answer questions here.");

  const questions = posted.map(({ approval }) => approval);
  const typed = heard.text.replace(COMMAND, "");
  const id = /^[\da-f]{8}(?=\s|$)/i.exec(typed)?.[0].toLowerCase();
  const named = id === undefined ? undefined : questions.find((question) => question.id.startsWith(id));
  const question = named ?? repliedTo ?? onlyOpen(questions);
  if (question.status !== "pending") throw new PalyraError("precondition", `Too late. ${endingOf(question)}`);
  const reason = (named ? typed.replace(/^\S+/, "") : typed).trim();
  if (!reason) throw new PalyraError("invalid", "Write your answer as text, or an option's number.");
  const answer = validate(Answer, { id: question.id, decision: "allow", reason }, "That cannot be the answer");
  return decideApproval({ ...services, caller: callerOf(channel, sender) }, answer);
}

function onlyOpen(questions: Approval[]): Approval {
  const [first, ...others] = questions.filter(({ status }) => status === "pending");
  if (!first) throw new PalyraError("not_found", "No question waits for an answer here.");
  if (others.some(({ id }) => id !== first.id)) {
    throw new PalyraError("invalid", "Several questions wait here. Reply to one, or write its id after !answer.");
  }
  return first;
}
