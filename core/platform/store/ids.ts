import { PalyraError } from "../../base/errors.ts";
import type { Store } from "./store.ts";

/** Finds the one row of `table` whose id is, or starts with, what the user typed. `noun` names it in errors. */
export function resolveId(store: Store, table: string, noun: string, typed: string): string {
  const prefix = typed.trim().toLowerCase();
  const sql = `SELECT id FROM ${table} WHERE id >= ? AND id < ? ORDER BY id LIMIT 2`;
  const [first, second] = prefix ? store.all<{ id: string }>(sql, prefix, `${prefix}\u{10ffff}`) : [];
  if (!first) throw new PalyraError("not_found", `There is no ${noun} "${typed}".`);
  if (second && first.id !== prefix) {
    throw new PalyraError("invalid", `More than one ${noun} starts with "${typed}". Give more of its id.`);
  }
  return first.id;
}
