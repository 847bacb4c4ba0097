import * as z from "zod";
import { PalyraError } from "../base/errors.ts";
import type { Access } from "../schema/caller.ts";
import { allOperations } from "./operations.ts";

export interface OperationEntry {
  id: string;
  access: Access;
}

export interface OperationDescription extends OperationEntry {
  /** Both are JSON Schema. */
  input: object;
  output: object;
}

export async function listOperations(): Promise<OperationEntry[]> {
  const entries = (await allOperations()).map(({ name, access = "local" }) => ({ id: name, access }));
  return entries.sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** From the very schemas that check its calls. `typed` may be spelled as a command is: `routines run-now`. */
export async function describeOperation(typed: string): Promise<OperationDescription> {
  const wanted = typed.trim().toLowerCase().replace(/\s+/g, ".").replaceAll("-", "_");
  const found = (await allOperations()).find(({ name }) => name === (ALIASES.get(wanted) ?? wanted));
  if (!found) throw new PalyraError("not_found", `There is no operation "${typed}". "palyra api list" shows them.`);
  return {
    id: found.name,
    access: found.access ?? "local",
    input: z.toJSONSchema(found.input, { io: "input", unrepresentable: "any" }),
    output: z.toJSONSchema(found.output, { unrepresentable: "any" }),
  };
}

const ALIASES = new Map(
  ["automation.create", "cron.add", "cron.update"].map((command) => [command, "routines.upsert"]),
);
