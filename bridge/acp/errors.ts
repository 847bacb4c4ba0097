import { RequestError } from "@agentclientprotocol/sdk";
import { type ErrorKind, toFailure } from "../../core/base/errors.ts";

const INTERNAL = -32603;
const CODES: Partial<Record<ErrorKind, number>> = { invalid: -32602, auth: -32000, not_found: -32002 };

/** Clients show the message and little else, so it carries the whole cause, on one line. */
export function toRequestError(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  const { kind, message } = toFailure(error);
  return new RequestError(CODES[kind] ?? INTERNAL, message.replace(/\s*[\r\n]\s*/g, " "), { kind });
}

/** Wraps a request handler, so that what it throws reaches the client with the right code. */
export function answering<Params, Result>(
  handler: (params: Params, signal: AbortSignal) => Promise<Result>,
): (request: { params: Params; signal: AbortSignal }) => Promise<Result> {
  return async ({ params, signal }) => {
    try {
      return await handler(params, signal);
    } catch (error) {
      throw toRequestError(error);
    }
  };
}
