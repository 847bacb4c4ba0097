import * as z from "zod";

/** The input fields of every list operation. `after` is the `next` of the page before. */
export const pageInput = {
  limit: z.coerce.number().int().min(1).max(1000).default(50),
  after: z.string().optional(),
};

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function pageOf<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** `rows` was read with `limit + 1`: the extra row shows that there is more. */
export function toPage<Item>(rows: Item[], limit: number, cursorOf: (item: Item) => string): Page<Item> {
  const items = rows.slice(0, limit);
  const last = items.at(-1);
  return { items, next: last && rows.length > limit ? cursorOf(last) : null };
}
