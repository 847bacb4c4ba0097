import { PalyraError, toFailure } from "../../core/base/errors.ts";
import { readFileWithin } from "../../core/base/whole-files.ts";

const MAX_MIB = 4;

/** `what` names it in errors, as in "certificate". */
export function readPem(file: string, what: string): Buffer {
  try {
    const pem = readFileWithin(file, MAX_MIB);
    if (pem.includes("-----BEGIN ")) return pem;
    throw new Error("it is not in PEM format");
  } catch (cause) {
    throw new PalyraError("invalid", `Cannot use ${file} as a ${what}: ${toFailure(cause).message}.`, { cause });
  }
}
