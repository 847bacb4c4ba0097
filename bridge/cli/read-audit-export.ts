import { createReadStream } from "node:fs";
import { errorCode, PalyraError, toFailure, unlessItFails } from "../../core/base/errors.ts";
import { readLines } from "./read-input.ts";

export const JSON_START = '{"items":[';
export const JSON_END = '],"next":null}';

const MAX_DOCUMENT_MIB = 64;
/** About what a line costs in memory, however short it is. */
const LEAST_LINE_LENGTH = 32;

/** NDJSON is read as it streams. Anything else has to be one JSON value. */
export async function* readExport(file: string): AsyncGenerator {
  const lines = linesOf(file);
  let document: string[] | undefined;
  let isFirst = true;
  let size = 0;
  for await (const line of lines) {
    if (!line.trim()) continue;
    if (isFirst && !hasField(parsed(line), "seq")) document = [];
    isFirst = false;
    if (!document) {
      yield parsed(line);
      continue;
    }
    document.push(line);
    size += Math.max(line.length, LEAST_LINE_LENGTH);
    if (size <= MAX_DOCUMENT_MIB * 2 ** 20) continue;
    if (document[0]?.trim() === JSON_START) return yield* byLine(document.splice(1), lines);
    const wayOut = "Give it a record a line, as it was exported";
    throw new PalyraError(
      "invalid",
      `${file} is over the limit of ${MAX_DOCUMENT_MIB} MiB for one JSON value. ${wayOut}.`,
    );
  }
  if (!document) return;
  const value = parsed(document.join("\n"));
  const records = hasField(value, "items") ? value.items : value;
  if (Array.isArray(records)) yield* records;
  // It is cut or damaged. If it is laid out as it was exported, its lines show where.
  else if (document[0]?.trim() === JSON_START) yield* byLine(document.slice(1));
  else yield records;
}

/** The records under `JSON_START`. Where `JSON_END` is not the last line, the last is no record. */
async function* byLine(...parts: (string[] | AsyncIterable<string>)[]): AsyncGenerator {
  let hasEnded = false;
  for (const part of parts) {
    for await (const line of part) {
      if (!line.trim()) continue;
      if (hasEnded) return yield undefined;
      hasEnded = line.trim() === JSON_END;
      if (!hasEnded) yield parsed(line.replace(/,$/, ""));
    }
  }
  if (!hasEnded) yield undefined;
}

async function* linesOf(file: string): AsyncGenerator<string> {
  try {
    yield* readLines(file === "-" ? process.stdin : createReadStream(file));
  } catch (cause) {
    const kind = errorCode(cause) === "ENOENT" ? "not_found" : "invalid";
    throw new PalyraError(kind, `Cannot read ${file}: ${toFailure(cause).message}`, { cause });
  }
}

function hasField<Name extends string>(value: unknown, name: Name): value is Record<Name, unknown> {
  return typeof value === "object" && value !== null && name in value;
}

/** What is not JSON is no record, which the verification then reports. Trimming drops a byte order mark. */
function parsed(json: string): unknown {
  return unlessItFails(() => JSON.parse(json.trim()));
}
