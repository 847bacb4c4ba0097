/** The first index that passes a test which fails for all items before it and passes for all after, or the length. */
export function firstWhere<Item>(sorted: ArrayLike<Item>, test: (item: Item) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(sorted[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}
