import * as z from "zod";
import { Failure, PalyraError, validate } from "../../base/errors.ts";
import { startOf } from "../../base/text.ts";
import { Capability, CapabilityName, JsonObject, MAX_TEXT_LENGTH } from "../../schema/nodes.ts";

export const MAX_MESSAGE_BYTES = 8 * 1024 * 1024;
/** Of a call's input or output, as JSON. It leaves room for the rest of a message. */
export const MAX_VALUE_BYTES = 7 * 1024 * 1024;
export const MAX_CAPABILITIES = 256;
/** The name in every gateway's certificate. Nodes trust the authority, so a gateway's address is free to change. */
export const SERVER_NAME = "gateway.palyra.invalid";

/** One end of a connection between a node and a gateway. */
export interface NodeLine<Outgoing> {
  /** Undefined once the connection has ended. */
  receive(): Promise<string | undefined>;
  /** Does nothing once the connection has ended. */
  send(message: Outgoing): void;
  close(): void;
}

/** It also names a file on the node. */
export const DeviceName = z
  .string()
  .regex(/^[a-z\d][\w.-]{0,63}$/i, "expected up to 64 letters, digits and . _ -, the first a letter or digit");

const Label = z.string().regex(/^[\w.+-]{1,64}$/);
/** SPKI, as PEM. */
const PublicKey = z.string().max(500);
export const CallOutcome = z.union([
  z.strictObject({ failure: Failure.extend({ message: z.string().max(MAX_TEXT_LENGTH) }) }),
  z.strictObject({ output: JsonObject }),
]);
export type CallOutcome = z.infer<typeof CallOutcome>;

/** All that a stranger can say. */
export const PairRequest = z.object({
  type: z.literal("pair"),
  code: z.string().max(100),
  name: DeviceName,
  public_key: PublicKey,
  capabilities: z.array(CapabilityName).max(MAX_CAPABILITIES),
});
export type PairRequest = z.infer<typeof PairRequest>;

export const Hello = z.object({
  type: z.literal("hello"),
  platform: Label,
  version: Label,
  capabilities: z.array(Capability).max(MAX_CAPABILITIES),
});
export type Hello = z.infer<typeof Hello>;

/** After its hello, a node only answers. */
export const NodeReply = z.discriminatedUnion("type", [
  z.object({ type: z.literal("result"), id: z.uuid(), outcome: CallOutcome }),
  z.object({ type: z.literal("key"), public_key: PublicKey }),
]);
export type NodeReply = z.infer<typeof NodeReply>;

export type NodeMessage = PairRequest | Hello | NodeReply;

export const GatewayMessage = z.discriminatedUnion("type", [
  /** Trying again would not help. */
  z.object({ type: z.literal("refused"), reason: z.string() }),
  z.object({ type: z.literal("waiting"), id: z.string(), check_code: z.string() }),
  /** Ends a pairing, or answers a `key`. */
  z.object({ type: z.literal("certificate"), certificate: z.string() }),
  z.object({ type: z.literal("welcome"), id: z.string() }),
  z.object({ type: z.literal("call"), id: z.string(), capability: z.string(), input: JsonObject }),
  z.object({ type: z.literal("cancel"), id: z.string() }),
  z.object({ type: z.literal("rotate") }),
]);
export type GatewayMessage = z.infer<typeof GatewayMessage>;

/** The next message, or undefined once the connection has ended. */
export async function receive<Schema extends z.ZodType>(
  line: Pick<NodeLine<never>, "receive">,
  schema: Schema,
): Promise<z.output<Schema> | undefined> {
  const text = await line.receive();
  if (text === undefined) return undefined;
  try {
    return validate(schema, JSON.parse(text), "it is not one that was expected");
  } catch (cause) {
    const problem = cause instanceof PalyraError ? startOf(cause.message, 300) : "it is not JSON";
    throw refusal(`A message could not be read, as ${problem}. Run the same version of Palyra at both ends.`);
  }
}

/** What ends a connection for good. */
export function refusal(reason: string): PalyraError {
  return new PalyraError("auth", reason);
}

export function isRefusal(error: unknown): error is PalyraError {
  return error instanceof PalyraError && error.kind === "auth";
}
