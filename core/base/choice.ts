import * as z from "zod";

/** An enum as people type it: in any case, and with `-` or `_`. */
export function choice<const Value extends string>(values: readonly [Value, ...Value[]]): z.ZodType<Value, string> {
  const fold = (text: string): string => text.trim().toLowerCase().replaceAll("_", "-");
  return z
    .string()
    .transform((text): string => values.find((value) => fold(value) === fold(text)) ?? text)
    .pipe(z.enum(values));
}
