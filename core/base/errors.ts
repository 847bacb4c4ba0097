import * as z from "zod";

/** What went wrong, as far as a caller can act on it. Each way in maps these to its own codes. */
export const ErrorKind = z.enum([
  "internal",
  "invalid",
  "auth",
  "connectivity",
  "unsupported",
  "denied",
  "precondition",
  "not_found",
]);
export type ErrorKind = z.infer<typeof ErrorKind>;

/** An expected failure. Its message names the cause and the way out, for the user and the model alike. */
export class PalyraError extends Error {
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

export const Failure = z.object({ kind: ErrorKind, message: z.string() });
export type Failure = z.infer<typeof Failure>;

export function toFailure(error: unknown): Failure {
  return {
    kind: error instanceof PalyraError ? error.kind : "internal",
    message: error instanceof Error ? error.message : String(error),
  };
}

/** The `code` of a Node system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** Validates input at an edge. `subject` opens the message, as in "config.toml: model: expected string". */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, subject: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.join(".")}: ${message}` : message,
  );
  throw new PalyraError("invalid", `${subject}: ${problems.join("; ")}`);
}

/** Undefined if `read` throws: for what the caller can do without, whatever the cause. */
export function unlessItFails<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** `subject` names the text in the refusal, which quotes part of it. */
export function parseJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new PalyraError("invalid", `${subject} is not JSON: ${toFailure(error).message}`);
  }
}
