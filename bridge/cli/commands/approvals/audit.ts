import { once } from "node:events";
import { createReadStream } from "node:fs";
import type { Command } from "commander";
import type { Gateway } from "../../../../core/app/gateway.ts";
import { choice } from "../../../../core/base/choice.ts";
import { errorCode, PalyraError, toFailure, unlessItFails, validate } from "../../../../core/base/errors.ts";
import { count } from "../../../../core/base/text.ts";
import { type Verification, verifyChain } from "../../../../core/schema/records/audit-chain.ts";
import type { GlobalOptions } from "../../options.ts";
import { printResult } from "../../output.ts";
import { readLines } from "../../read-input.ts";
import { filtersOf } from "./input.ts";

const Format = choice(["ndjson", "json"]);

export async function exportChain(gateway: Gateway, command: Command): Promise<void> {
  const { json, format = json ? "json" : "ndjson" } = command.optsWithGlobals<GlobalOptions & { format?: string }>();
  const isJson = validate(Format, format, "--format") === "json";
  let after: string | undefined;
  do {
    const { items, next } = await gateway.call("approvals.export", { ...filtersOf(command), after });
    const lines = items.map((item) => JSON.stringify(item));
    const text = isJson ? asJsonPart(lines, !after, !next) : lines.map((line) => `${line}\n`).join("");
    if (!process.stdout.write(text)) await once(process.stdout, "drain");
    after = next ?? undefined;
  } while (after);
}

/** One page's share of a JSON list, with a record on each line. */
function asJsonPart(lines: string[], isFirst: boolean, isLast: boolean): string {
  const records = lines.map((line, at) => `${isFirst && at === 0 ? "" : ","}\n${line}`).join("");
  return `${isFirst ? JSON_START : ""}${records}${isLast ? `\n${JSON_END}\n` : ""}`;
}

export async function verify(gateway: Gateway, command: Command): Promise<void> {
  const [file] = command.args;
  const result = file ? await verifyExport(file) : await gateway.call("approvals.verify", {});
  if (result.ok || command.optsWithGlobals<GlobalOptions>().json) printResult(command, result, describe);
  if (!result.ok) throw new PalyraError("precondition", `The audit chain is broken. ${result.problem}`);
}

async function verifyExport(file: string): Promise<Verification> {
  const result = await verifyChain(readExport(file));
  // An export that was emptied, or that failed before its first record, must not pass.
  return result.ok && result.records === 0 ? { ...result, ok: false, problem: "The export holds no records." } : result;
}

function describe({ records, left_out, unchecked, head }: Verification): string {
  if (records === 0) return "There are no records to verify.";
  return [
    `The chain of ${count(records, "record")} is intact. Its head is ${head}`,
    left_out > 0 && `Left out, with only their hashes there: ${left_out}.`,
    unchecked > 0 && `With their text withheld or erased: ${unchecked}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

const JSON_START = '{"items":[';
const JSON_END = '],"next":null}';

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
