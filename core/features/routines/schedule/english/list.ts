/** Between the items of a list, as in "mon, wed and fri". */
const SEPARATOR = ",? and |, ";

/** A pattern for one or more of `item`. */
export function listOf(item: string): string {
  return `(?:${item})(?:(?:${SEPARATOR})(?:${item}))*`;
}

export function itemsOf(list: string): string[] {
  return list.split(new RegExp(SEPARATOR));
}

export function sortedOnce(numbers: number[]): number[] {
  return [...new Set(numbers)].sort((a, b) => a - b);
}
