import { styleText } from "node:util";
import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { PalyraError, toFailure } from "../../../core/base/errors.ts";
import type { Page } from "../../../core/base/page.ts";
import { printable } from "../../../core/base/text.ts";
import type { Check } from "../../../core/schema/check.ts";
import { printResult } from "../output.ts";

const COLOURS = { ok: "green", warning: "yellow", failed: "red" } as const;

export async function doctor(gateway: Gateway, command: Command): Promise<void> {
  const checks = gateway.call("doctor.check", { cwd: process.cwd() });
  // A gateway's refusal says nothing of a store.
  reportChecks(command, await (gateway.link ? checks : checks.catch(storeFailure)));
}

export function reportChecks(command: Command, checks: Page<Check>): void {
  printResult(command, checks, ({ items }) => items.map(describe).join("\n"));
  const failed = checks.items.filter(({ status }) => status === "failed").map(({ id }) => id);
  if (failed.length > 0) throw new PalyraError("precondition", `Fix these first: ${failed.join(", ")}.`);
}

/** Each check reports its own failure, so the operation fails only when the store does not open. */
function storeFailure(error: unknown): Page<Check> {
  const { message } = toFailure(error);
  const wayOut = error instanceof PalyraError ? "" : ". Set PALYRA_STATE_ROOT to a writable folder.";
  return { items: [{ id: "store", status: "failed", message: message + wayOut }], next: null };
}

function describe({ id, status, message }: Check): string {
  const verdict = styleText(COLOURS[status], status.padEnd(7), { stream: process.stdout });
  return `${verdict}  ${id.padEnd(10)}  ${printable(message)}`;
}
