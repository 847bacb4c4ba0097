import type { PermissionOption, ToolCall } from "@agentclientprotocol/sdk";
import * as z from "zod";
import { toFailure, validate } from "../../core/base/errors.ts";
import type { ApprovalRequest } from "../../core/schema/approval.ts";
import { type Choice, choicesFor } from "../../core/schema/choices.ts";
import { answerApproval } from "../answer-approval.ts";
import type { PermissionMeta } from "./palyra-methods.ts";
import type { Peers } from "./peers.ts";
import { codeContent } from "./tool-call.ts";

const Answer = z.object({ outcome: z.object({ outcome: z.string(), optionId: z.string().nullish() }) });

export interface Question {
  sessionId: string;
  request: ApprovalRequest;
  toolCall: ToolCall;
  /** Aborts when the approval has ended some other way. */
  withdrawn: AbortSignal;
}

/** Asks the client, and passes its answer to the inbox. An error, or an option that was not offered, denies. */
export async function askPermission(
  { client, gateway, capabilities, closed }: Peers,
  question: Question,
): Promise<"answered" | "cancelled"> {
  const { sessionId, request, toolCall, withdrawn } = question;
  const id = request.approval_id;
  const choices = choicesFor(request.offers);
  const palyra: PermissionMeta = { approval_id: id, reason: request.cause };
  const shown = capabilities._meta?.palyra
    ? { toolCall, _meta: { palyra } }
    : { toolCall: withCause(toolCall, request) };
  let chosen: Choice | undefined;
  let reason: string | undefined;
  try {
    const answer = await client.request(
      "session/request_permission",
      { sessionId, ...shown, options: choices.map(toOption) },
      { cancellationSignal: withdrawn, stopWaitingOnCancel: true },
    );
    const { outcome } = validate(Answer, answer, "its answer");
    if (outcome.outcome === "cancelled") return withdrawn.aborted ? "answered" : "cancelled";
    chosen = choices.find((choice) => choice.id === outcome.optionId);
  } catch (error) {
    reason = `The editor could not ask the user: ${toFailure(error).message}`;
  }
  if (!withdrawn.aborted && !closed.aborted)
    await answerApproval(gateway, { id, decision: chosen?.decision ?? "deny", scope: chosen?.scope, reason });
  return "answered";
}

/** ACP has no place for the cause but the call's content. An ordinary edit's diff speaks for itself. */
function withCause(toolCall: ToolCall, { cause, offers }: ApprovalRequest): ToolCall {
  const isOrdinaryEdit = offers.allow.length > 0 && offers.allow.every(({ kind }) => kind === "edit");
  return isOrdinaryEdit ? toolCall : { ...toolCall, content: [...(toolCall.content ?? []), codeContent(cause)] };
}

function toOption({ id, label, decision, scope }: Choice): PermissionOption {
  const kind = `${decision === "allow" ? "allow" : "reject"}_${scope === "once" ? "once" : "always"}` as const;
  return { optionId: id, name: label, kind };
}
