import { Metadata, status, type StatusObject } from "@grpc/grpc-js";
import { ErrorKind, PalyraError, toFailure } from "../../core/base/errors.ts";
import { startOf } from "../../core/base/text.ts";

const KIND_TRAILER = "palyra-error-kind";
/** The message travels in a header, and peers drop a connection over a long one. */
const MAX_MESSAGE_LENGTH = 2000;

const CODES: Record<ErrorKind, status> = {
  internal: status.INTERNAL,
  invalid: status.INVALID_ARGUMENT,
  auth: status.UNAUTHENTICATED,
  connectivity: status.UNAVAILABLE,
  unsupported: status.UNIMPLEMENTED,
  denied: status.PERMISSION_DENIED,
  precondition: status.FAILED_PRECONDITION,
  not_found: status.NOT_FOUND,
};

/** A refusal that comes from a limit, and passes by itself. */
export class OverLimit extends PalyraError {}

export function toStatus(error: unknown): StatusObject {
  const { kind, message } = toFailure(error);
  const metadata = new Metadata();
  metadata.set(KIND_TRAILER, kind);
  const code = error instanceof OverLimit ? status.RESOURCE_EXHAUSTED : CODES[kind];
  return { code, details: startOf(message, MAX_MESSAGE_LENGTH), metadata };
}

/** Undefined where the status is the transport's, and no answer of Palyra's. */
export function fromStatus({ details, metadata }: StatusObject): PalyraError | undefined {
  const [kind] = metadata.get(KIND_TRAILER);
  // A newer gateway may know more kinds.
  return kind === undefined ? undefined : new PalyraError(ErrorKind.catch("internal").parse(kind), details);
}
