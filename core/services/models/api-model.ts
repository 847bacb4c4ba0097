import { setImmediate } from "node:timers/promises";
import type { Message, Model, ModelRequest, Reply, ReplyPart, ToolCall } from "../../schema/model.ts";
import type { StreamOutcome, WireFormat } from "./formats/wire-format.ts";
import { isBlank, toNative, toTurns, withoutEarlierImages, withoutNative } from "./history.ts";
import { endpoint } from "./http/endpoint.ts";
import { postForEvents } from "./http/events.ts";
import { apiFailure } from "./http/failures.ts";
import { ModelError } from "./model-error.ts";
import type { ApiChoice } from "./select.ts";
import { NO_TOKENS, toUsage, truncationWarning } from "./usage.ts";

const IMAGE_COMPLAINT = /image|vision|multimodal/i;

/** What each server has refused so far, so that the lesson costs one request and not one a step. */
const knownQuirks = new Map<string, Set<string>>();

/** A model behind an HTTP API. A refusal that a change of request can fix is fixed here, unseen. */
export function apiModel(choice: ApiChoice, format: WireFormat): Model {
  const target = endpoint(choice, format);
  const quirksKey = `${target.url.href} ${choice.id} ${choice.effort}`;
  const quirks = knownQuirks.get(quirksKey) ?? new Set<string>();
  knownQuirks.set(quirksKey, quirks);

  async function exchange(
    request: ModelRequest,
    emit: (part: ReplyPart) => void,
    signal: AbortSignal,
  ): Promise<StreamOutcome> {
    const isBlind = choice.settings.vision === false;
    const messages = isBlind || quirks.has("noImages") ? withoutEarlierImages(request.messages) : request.messages;
    if (isBlind && hasImage(messages.at(-1))) {
      throw new ModelError("rejected", `${choice.name} cannot read images.`, { advice: "Choose a model that can." });
    }
    const turns = toTurns(messages, choice, format.callId);
    const body = format.body({ ...request, turns }, choice, quirks);
    const reader = format.reader({ emit, failure: (reported) => apiFailure(target, reported) });
    const sawDone = await postForEvents(target, body, reader, signal);
    const outcome = reader.outcome(sawDone);
    if (outcome === undefined)
      throw new ModelError("transient", `${choice.provider} ended its reply before it was complete.`);

    const mayBeSilent = format.mayEndSilently && turns.at(-1)?.role === "tool";
    // The model is up, and each further probe would be billed.
    if (isSilent(outcome) && !mayBeSilent)
      throw new ModelError("transient", `${choice.provider} sent an empty reply.`, { mayPass: false });
    return outcome;
  }

  async function reply(request: ModelRequest, emit: (part: ReplyPart) => void, signal: AbortSignal): Promise<Reply> {
    let dropThinking = false;
    let started = false;
    const forward = (part: ReplyPart): void => {
      started = true;
      emit(part);
    };

    for (;;) {
      const applied = new Set(quirks);
      const sent = dropThinking ? { ...request, messages: withoutNative(request.messages) } : request;
      try {
        const outcome = await exchange(sent, forward, signal);
        // The last of the text goes to its reader first: pricing it may load the catalogue.
        await setImmediate();
        const answer = await toReply(choice, request, outcome, dropThinking);
        return quirks.has("noEffort") ? { warning: effortWarning(choice), ...answer } : answer;
      } catch (error) {
        if (started || !(error instanceof ModelError) || error.reason !== "rejected") throw error;
        const complaint = error.details.detail ?? "";
        const quirk = Object.entries({ ...format.quirks, noImages: IMAGE_COMPLAINT }).find(
          ([name, sign]) => !applied.has(name) && sign.test(complaint) && (name !== "noEffort" || choice.effort),
        );
        if (!dropThinking && format.staleThinking?.test(complaint)) dropThinking = true;
        else if (quirk) quirks.add(quirk[0]);
        else throw error;
      }
    }
  }

  return {
    name: choice.name,
    limits: async () => ({
      contextWindow: choice.settings.context_window ?? (await toUsage(choice, NO_TOKENS)).context_window,
      maxOutputTokens: choice.settings.max_output_tokens ?? format.defaultOutputLimit?.(choice) ?? null,
    }),
    cost: async (tokens) => (await toUsage(choice, tokens)).cost_usd,
    reply,
  };
}

function hasImage(message: Message | undefined): boolean {
  return message?.role === "user" && message.parts.some((part) => typeof part !== "string");
}

function effortWarning({ name, effort }: ApiChoice): string {
  return `${name} refused the reasoning effort "${effort}", so it works at its own default.`;
}

function isSilent({ stop, pieces }: StreamOutcome): boolean {
  return (
    stop === "end" && !pieces.some((piece) => piece.type === "call" || (piece.type === "text" && !isBlank(piece.text)))
  );
}

async function toReply(
  choice: ApiChoice,
  request: ModelRequest,
  outcome: StreamOutcome,
  dropped: boolean,
): Promise<Reply> {
  const { pieces, stop, tokens } = outcome;
  const calls = pieces.flatMap((piece): ToolCall[] => {
    if (piece.type !== "call") return [];
    // In a finished reply, no arguments at all means a call that needs none.
    return [stop === "end" && isBlank(piece.call.arguments) ? { ...piece.call, arguments: "{}" } : piece.call];
  });
  const native = toNative(choice, pieces, dropped);
  const warning = tokens && truncationWarning(choice, request, tokens.input_tokens);
  return {
    calls,
    stop,
    ...(tokens && { usage: await toUsage(choice, tokens) }),
    ...(native && { native }),
    ...(warning && { warning }),
  };
}
