import * as z from "zod";

const text = z.string();
const Content = z.union([
  z.strictObject({ type: z.literal("markdown"), markdown: text }),
  z.strictObject({ type: z.literal("diff"), path: text, oldText: text.nullable(), newText: text }),
]);
const Card = z.strictObject({
  label: text,
  icon: z.enum(["fileSearch", "folder", "globe", "hammer", "lightBulb", "pencil", "regex", "terminal"]),
  content: Content.nullish(),
  locations: z.array(z.strictObject({ path: text, line: z.int().optional() })).optional(),
});
const Confirmation = z.union([
  z.strictObject({ type: z.enum(["edit", "other"]), description: text }),
  z.strictObject({ type: z.literal("execute"), command: text, rootCommand: text, description: text.optional() }),
]);

/** What the protocol lets an agent ask of a client. */
export const PARAMS = {
  streamAssistantMessageChunk: z.strictObject({
    chunk: z.union([z.strictObject({ text }), z.strictObject({ thought: text })]),
  }),
  pushToolCall: Card,
  requestToolCallConfirmation: Card.extend({ confirmation: Confirmation }),
  updateToolCall: z.strictObject({
    toolCallId: z.int(),
    status: z.enum(["running", "finished", "error"]),
    content: Content.nullable(),
  }),
  updatePlan: z.strictObject({ entries: z.array(z.strictObject({ content: text, priority: text, status: text })) }),
  readTextFile: z.strictObject({ path: text }),
  writeTextFile: z.strictObject({ path: text, content: text }),
};
