import assert from "node:assert/strict";
import { PalyraError } from "../../core/base/errors.ts";

/** What `read` gives, or undefined if it refuses its input. Any other failure is a finding. */
export function unlessRefused(read) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof PalyraError)) throw error;
    assert.notEqual(error.kind, "internal", error.message);
    assert.doesNotMatch(error.message, /\b(undefined|NaN)\b|\[object /);
    return undefined;
  }
}
