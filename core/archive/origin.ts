import { hostname } from "node:os";
import { readBinding } from "../store/binding.ts";
import type { Store } from "../store/store.ts";

/** Tells apart the rows of stores that share an archive. It is no part of any key: ids are unique everywhere. */
export function originOf(store: Store): { host: string; binding: string | null } {
  const bound = readBinding(store);
  return { host: hostname(), binding: bound && bound !== "malformed" ? `${bound.project}/${bound.environment}` : null };
}
