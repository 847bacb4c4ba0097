/** The items that `others` lacks. Each of `others` cancels one item with the same key. */
export function subtract<Item>(items: Item[], others: Item[], keyOf: (item: Item) => string): Item[] {
  const counts = new Map<string, number>();
  for (const key of others.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return items.filter((item) => {
    const count = counts.get(keyOf(item)) ?? 0;
    counts.set(keyOf(item), count - 1);
    return count <= 0;
  });
}
