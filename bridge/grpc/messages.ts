import { PalyraError } from "../../core/base/errors.ts";
import type { Cursor, Delta, Update } from "../../core/schema/events.ts";
import type { PromptInput } from "../../core/schema/run-request.ts";
import {
  Channel,
  type Cursor as WireCursor,
  type PromptPart,
  type WatchResponse,
} from "../../proto/generated/palyra/v1/gateway.ts";

// Each of core's shapes that the wire has a message for, there and back.

const CHANNELS: Record<Delta["channel"], Channel> = {
  text: Channel.TEXT,
  thinking: Channel.THINKING,
  output: Channel.OUTPUT,
};

export function encodePrompt(prompt: PromptInput): PromptPart[] {
  return prompt.map((part): PromptPart => {
    switch (part.type) {
      case "text":
        return { part: { $case: "text", value: part.text } };
      case "resource":
        return { part: { $case: "resource", value: part } };
      case "link":
        return { part: { $case: "link", value: part } };
      case "image":
        return { part: { $case: "image", value: Buffer.from(part.data, "base64") } };
    }
  });
}

export function decodePrompt(parts: PromptPart[]): PromptInput {
  return parts.map(({ part }): PromptInput[number] => {
    switch (part?.$case) {
      case "text":
        return { type: "text", text: part.value };
      case "resource":
        return { type: "resource", ...part.value };
      case "link":
        return { type: "link", ...part.value };
      case "image":
        return { type: "image", data: part.value.toString("base64") };
      case undefined:
        throw new PalyraError(
          "invalid",
          "A part of the prompt is empty, or of a kind that this gateway does not know.",
        );
    }
  });
}

export function encodeCursor(cursor?: Cursor): WireCursor {
  return { seq: 0, offset: 0, offsets: {}, ...cursor };
}

/** The empty cursor is the start of the journal. */
export function decodeCursor(cursor: WireCursor | undefined): Cursor {
  const { seq = 0, offset = 0, offsets = {} } = cursor ?? {};
  return Object.keys(offsets).length > 0 ? { seq, offset, offsets } : { seq, offset };
}

export function encodeUpdate(update: Update): WatchResponse {
  const place = { cursor: encodeCursor(update.cursor), run_id: update.run_id ?? undefined };
  if (update.type === "delta") {
    const [call_id, thread = ""] = update.channel === "output" ? [update.call_id] : ["", update.thread];
    const value = { channel: CHANNELS[update.channel], text: update.text, call_id, thread };
    return { ...place, update: { $case: "delta", value } };
  }
  const { type, at, cursor: _cursor, seq: _seq, run_id: _runId, ...data } = update;
  return { ...place, update: { $case: "event", value: { type, at, data_json: JSON.stringify(data) } } };
}

/** Undefined for a kind of update that only a newer gateway knows. */
export function decodeUpdate({ cursor, run_id, update }: WatchResponse): Update | undefined {
  const place = { cursor: decodeCursor(cursor), run_id: run_id ?? null };
  if (update?.$case === "event") {
    const { type, at, data_json } = update.value;
    return { ...(JSON.parse(data_json) as object), type, at, seq: place.cursor.seq, ...place } as Update;
  }
  if (update?.$case !== "delta") return undefined;
  const { channel, text, call_id, thread } = update.value;
  if (channel === Channel.OUTPUT) return { type: "delta", channel: "output", call_id, text, ...place };
  const reply = { type: "delta", text, ...(thread && { thread }), ...place } as const;
  if (channel === Channel.THINKING) return { ...reply, channel: "thinking" };
  return channel === Channel.TEXT ? { ...reply, channel: "text" } : undefined;
}
