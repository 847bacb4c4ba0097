import { hostname } from "node:os";
import type { Store } from "../../platform/store/store.ts";
import { readBinding } from "../../services/settings/store-binding.ts";

/** `JSON.stringify` escapes a surrogate only if it is alone. An escaped backslash is matched so as to be passed over. */
const REFUSED_ESCAPES = /\\(?:\\|u0000|ud[89a-f]..)/g;

/** JSON that `jsonb` takes: each NUL and each half of a surrogate pair becomes U+FFFD. */
export function toJsonb(value: unknown): string {
  return JSON.stringify(value).replace(REFUSED_ESCAPES, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}

/** Inserts the rows that `$1` holds as JSON. The columns are named, so that one from a newer schema gets its default. */
export function insertInto(table: string, columns: string): string {
  return `INSERT INTO palyra.${table} (${columns}) SELECT ${columns} FROM jsonb_populate_recordset(NULL::palyra.${table}, $1)`;
}

/** Tells apart the rows of stores that share an archive. It is no part of any key: ids are unique everywhere. */
export function originOf(store: Store): { host: string; binding: string | null } {
  const bound = readBinding(store);
  return { host: hostname(), binding: bound && bound !== "malformed" ? `${bound.project}/${bound.environment}` : null };
}
