import { createReadStream } from "node:fs";
import { errorCode, PalyraError, toFailure } from "../../core/errors.ts";
import { readUpTo } from "../read-up-to.ts";

/** Reads `file`, or stdin for `-`, up to soon after `maxBytes`. */
export async function readInput(file: string, maxBytes: number): Promise<Buffer> {
  try {
    return await readUpTo(file === "-" ? process.stdin : createReadStream(file), maxBytes);
  } catch (error) {
    if (errorCode(error) === "ENOENT") throw new PalyraError("not_found", `${file} does not exist.`);
    throw new PalyraError("invalid", `Cannot read ${file === "-" ? "stdin" : file}: ${toFailure(error).message}`);
  }
}
