import { once } from "node:events";
import type { Command } from "commander";
import type { Gateway } from "../../../../core/app/gateway.ts";
import { choice } from "../../../../core/base/choice.ts";
import { PalyraError, validate } from "../../../../core/base/errors.ts";
import { count } from "../../../../core/base/text.ts";
import { type Verification, verifyChain } from "../../../../core/schema/records/audit-chain.ts";
import type { GlobalOptions } from "../../options.ts";
import { printResult } from "../../output.ts";
import { JSON_END, JSON_START, readExport } from "../../read-audit-export.ts";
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
