type Value = string | number;

/** An SQL condition with one parameter, which counts only if it has a value. */
export type Filter = [test: string, value: Value | undefined];

/** The filters that were given, as one condition and its values. */
export function allOf(filters: Filter[]): { where: string; values: Value[] } {
  const given = filters.flatMap(([test, value]) => (value === undefined ? [] : { test, value }));
  return { where: given.map(({ test }) => test).join(" AND ") || "true", values: given.map(({ value }) => value) };
}
