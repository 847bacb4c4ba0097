import type { ErrorKind, Failure } from "../../core/base/errors.ts";

/** The agent's errors carry their kind. Any other error counts as internal. */
export function failureOf(error: unknown): Failure {
  if (!(error instanceof Error)) return { kind: "internal", message: String(error) };
  const { data } = error as { data?: { kind?: ErrorKind } };
  return { kind: data?.kind ?? "internal", message: error.message };
}
