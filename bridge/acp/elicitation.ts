import type { ElicitationPropertySchema } from "@agentclientprotocol/sdk";
import type { Action } from "../../core/schema/action.ts";
import type { Update } from "../../core/schema/events.ts";
import type { Peers } from "./peers.ts";

export type UserQuestion = Action & { type: "question" };

/** Follows a run, to know which of its questions still lack a reply. */
export function openQuestions(before: UserQuestion[], update: Update): UserQuestion[] {
  if (update.type === "user.message" || update.type === "assistant.message") return [];
  return update.type === "tool.proposed" && update.action?.type === "question" ? [...before, update.action] : before;
}

/**
 * Puts the questions in one form, and gives the reply as a prompt's text. Without one, for whatever cause, they are
 * still in the conversation, where the user can answer them with a prompt.
 */
export async function elicitReply(
  { client }: Peers,
  sessionId: string,
  questions: UserQuestion[],
  withdrawn: AbortSignal,
): Promise<string | undefined> {
  const only = questions.length === 1 ? questions[0] : undefined;
  const fields = questions.flatMap((asked, index) => fieldsOf(asked, index + 1, only ? "Answer" : asked.question));
  const message = only?.question ?? `Palyra has ${questions.length} questions.`;
  const response = await client
    .request(
      "elicitation/create",
      { sessionId, mode: "form", message, requestedSchema: { type: "object", properties: Object.fromEntries(fields) } },
      { cancellationSignal: withdrawn, stopWaitingOnCancel: true },
    )
    .catch(() => undefined);
  if (response?.action !== "accept" || withdrawn.aborted) return undefined;

  const content = (response.content ?? {}) as Record<string, unknown>;
  const replies = questions.flatMap(({ question }, index) => {
    const values = [content[`choice_${index + 1}`], content[`text_${index + 1}`]];
    const answer = values.flatMap((value) => (typeof value === "string" && value.trim()) || []).join("\n");
    if (!answer) return [];
    return only ? answer : `${question}\n${answer}`;
  });
  return replies.join("\n\n") || undefined;
}

/** The options may all be wrong, so there is always room for the user's own words. */
function fieldsOf({ options }: UserQuestion, number: number, title: string): [string, ElicitationPropertySchema][] {
  if (options.length === 0) return [[`text_${number}`, { type: "string", title }]];
  return [
    [`choice_${number}`, { type: "string", title, enum: [...new Set(options)] }],
    [`text_${number}`, { type: "string", title: "Or in your own words" }],
  ];
}
