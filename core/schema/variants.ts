import * as z from "zod";

export type Variant = z.ZodObject<{ type: z.ZodLiteral<string> }>;

/** One kind of trigger, action or destination. Its description is its entry in the catalogue. */
export function variant<const Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  description: string,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape, z.core.$strict> {
  return z.strictObject({ type: z.literal(type), ...shape }).describe(description);
}

export function foldType(type: string): string {
  return type.toLowerCase().replace(/[\s_-]/g, "");
}

/** Takes an object with a `type`, or the bare type, in any case and with or without `-` and `_`. */
export function oneOf<const Variants extends readonly [Variant, ...Variant[]]>(
  variants: Variants,
): z.ZodType<z.output<Variants[number]>> {
  const types = variants.map(({ shape }) => shape.type.value);
  const respell = (given: unknown): unknown => {
    const value = typeof given === "string" ? { type: given } : given;
    const typed = z.looseObject({ type: z.string() }).safeParse(value).data;
    return typed
      ? { ...typed, type: types.find((type) => foldType(type) === foldType(typed.type)) ?? typed.type }
      : value;
  };
  const error = `expected one of ${types.join(", ")}`;
  return z.preprocess(respell, z.discriminatedUnion("type", variants, { error })) as z.ZodType<
    z.output<Variants[number]>
  >;
}

export const Line = z.string().trim().min(1).max(1000);
export const Text = z.string().trim().min(1).max(100_000);

/** People write a list of one without its brackets. */
export function listOf<Item>(item: z.ZodType<Item>, most = 100): z.ZodType<Item[]> {
  return z.preprocess((given) => (Array.isArray(given) ? given : [given]), z.array(item).max(most));
}

export function milliseconds(most: number): z.ZodNumber {
  return z.int().min(0).max(most);
}
