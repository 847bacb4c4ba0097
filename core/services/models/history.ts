import { createHash } from "node:crypto";
import * as z from "zod";
import { unlessItFails } from "../../base/errors.ts";
import type { Message, NativeReply, ToolCall } from "../../schema/model.ts";
import type { ApiChoice } from "./select.ts";

const Fields = z.record(z.string(), z.unknown());
export type Fields = z.infer<typeof Fields>;

/** One stretch of a reply. `fields` is what the API wants back unchanged. */
export type Piece =
  | { type: "thinking"; fields: Fields }
  | { type: "text"; text: string; fields?: Fields }
  | { type: "call"; call: ToolCall; fields?: Fields };

/** A message in a form that every API accepts: nothing is empty, and each call has a JSON object for arguments. */
export type HistoryTurn = Exclude<Message, { role: "assistant" }> | { role: "assistant"; pieces: Piece[] };

/** The stored `native` data: a reply's pieces in order, less the text and calls, which its message holds already. */
const Layout = z.object({
  kind: z.string(),
  pieces: z.array(
    z.discriminatedUnion("type", [
      z.object({ type: z.literal("thinking"), fields: Fields }),
      z.object({ type: z.literal("text"), length: z.number(), fields: Fields.optional() }),
      z.object({ type: z.literal("call"), fields: Fields.optional() }),
    ]),
  ),
  /** The server refused the thinking before this reply, so that is never sent again. */
  drops_earlier: z.boolean(),
});
type Layout = z.infer<typeof Layout>;

type AssistantMessage = Extract<Message, { role: "assistant" }>;

/** Undefined when the reply's text and calls say it all. */
export function toNative(choice: ApiChoice, pieces: Piece[], dropsEarlier: boolean): NativeReply | undefined {
  if (!dropsEarlier && pieces.every((piece) => piece.fields === undefined)) return undefined;
  const stored = pieces.map((piece): Layout["pieces"][number] => {
    if (piece.type === "thinking") return piece;
    const fields = piece.fields && { fields: piece.fields };
    return piece.type === "text" ? { type: "text", length: piece.text.length, ...fields } : { type: "call", ...fields };
  });
  return {
    model: choice.name,
    data: { kind: choice.kind, pieces: stored, drops_earlier: dropsEarlier } satisfies Layout,
  };
}

export function withoutNative(messages: Message[]): Message[] {
  return messages.map((message) => (message.role === "assistant" ? { ...message, native: undefined } : message));
}

/** For a model that cannot see. The newest message keeps its images, so that the user hears that they were refused. */
export function withoutEarlierImages(messages: Message[]): Message[] {
  return messages.map((message, index) => {
    if (message.role !== "user" || index === messages.length - 1) return message;
    return { ...message, parts: message.parts.map((part) => (typeof part === "string" ? part : "(an image)")) };
  });
}

/** Prepares history for one model, whichever models wrote it. The same history always gives the same turns. */
export function toTurns(messages: Message[], choice: ApiChoice, callId: RegExp): HistoryTurn[] {
  const layouts = messages.map((message) => ownLayout(message, choice));
  const firstKept = layouts.findLastIndex((layout) => layout?.drops_earlier);
  const acceptedId = (id: string): string => (callId.test(id) ? id : shortCallId(id));

  return messages.flatMap((message, index): HistoryTurn[] => {
    switch (message.role) {
      case "user": {
        const parts = message.parts.filter((part) => typeof part !== "string" || !isBlank(part));
        return [{ role: "user", parts: parts.length > 0 ? parts : ["(empty message)"] }];
      }
      case "tool": {
        const text = isBlank(message.text) ? "(no output)" : message.text;
        return [{ ...message, callId: acceptedId(message.callId), text }];
      }
      case "assistant": {
        const calls = message.calls.map((call) => acceptedCall(call, acceptedId(call.id)));
        const pieces = arrange({ ...message, calls }, index >= firstKept ? layouts[index] : undefined);
        return pieces.length > 0 ? [{ role: "assistant", pieces }] : [];
      }
    }
  });
}

/** Nine letters and digits: the strictest form that any server asks for. */
export function shortCallId(id: string): string {
  return createHash("sha256").update(id).digest("base64").replace(/\W/g, "").slice(0, 9);
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

function ownLayout(message: Message, choice: ApiChoice): Layout | undefined {
  if (message.role !== "assistant" || message.native?.model !== choice.name) return undefined;
  const layout = Layout.safeParse(message.native.data).data;
  return layout?.kind === choice.kind ? layout : undefined;
}

/** Deals the message's text and calls out over its layout. What the layout has no place for follows it. */
function arrange({ text, calls }: AssistantMessage, layout: Layout | undefined): Piece[] {
  const pieces: Piece[] = [];
  const unplaced = [...calls];
  let offset = 0;
  for (const slot of layout?.pieces ?? []) {
    if (slot.type === "thinking") pieces.push(slot);
    else if (slot.type === "text") {
      pieces.push({ type: "text", text: text.slice(offset, offset + slot.length), fields: slot.fields });
      offset += slot.length;
    } else {
      const call = unplaced.shift();
      if (call) pieces.push({ type: "call", call, fields: slot.fields });
    }
  }
  pieces.push({ type: "text", text: text.slice(offset) }, ...unplaced.map((call): Piece => ({ type: "call", call })));

  const said = pieces.filter((piece) => piece.type !== "text" || !isBlank(piece.text));
  // The APIs refuse thinking that leads to nothing.
  return said.slice(0, said.findLastIndex((piece) => piece.type !== "thinking") + 1);
}

/** A model may invent a name or break off its arguments. The call's result has told it so; the API must not choke. */
function acceptedCall(call: ToolCall, id: string): ToolCall {
  const name = call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
  return { id, name, arguments: isJsonObject(call.arguments) ? call.arguments : "{}" };
}

export function isJsonObject(text: string): boolean {
  return unlessItFails(() => Fields.safeParse(JSON.parse(text)).success) ?? false;
}
