import fc from "fast-check";

const position = fc.noBias(fc.nat(100_000));

/** One to four slips in a text of `samples`. `tokens` are the pieces of its grammar, to be put where they do not belong. */
export function mutated(samples, tokens) {
  const piece = fc.oneof(
    { arbitrary: fc.constantFrom(...tokens), weight: 6 },
    { arbitrary: fc.constant(""), weight: 2 },
    { arbitrary: fc.string({ unit: "binary", maxLength: 2 }), weight: 1 },
  );
  const slip = fc.record({
    kind: fc.constantFrom("insert", "insert", "replace", "replace", "copy", "cut"),
    unit: fc.constantFrom(/(?:)/, /(?<= )/, /(?<=\n)/),
    at: position,
    from: position,
    piece,
  });
  const slips = fc.array(slip, { minLength: 1, maxLength: 4 });
  return fc.tuple(samples, slips).map(([sample, all]) => all.reduce(withSlip, sample));
}

function withSlip(text, { kind, unit, at, from, piece }) {
  const units = text.split(unit);
  const index = at % (units.length + 1);
  if (kind === "cut") return units.slice(0, index).join("");
  const put = kind === "copy" ? units[from % units.length] : piece;
  return units.toSpliced(index, kind === "replace" ? 1 : 0, put).join("");
}

/** Now and then, a few characters to repeat up to `size`. That is what shows a cost that grows faster than the input. */
export function stretches(size) {
  const stretch = fc.record({
    at: position,
    length: fc.constantFrom(1, 1, 2, 3, 4, 5, 8, 13, "line"),
    size: fc.constantFrom(Math.ceil(size / 500), Math.ceil(size / 12), size),
  });
  return fc.oneof({ arbitrary: fc.constant(undefined), weight: 15 }, { arbitrary: stretch, weight: 1 });
}

export function stretched(text, stretch) {
  if (!stretch || text === "") return text;
  const at = stretch.at % text.length;
  const start = stretch.length === "line" ? text.lastIndexOf("\n", at - 1) + 1 : at;
  const end = stretch.length === "line" ? text.indexOf("\n", at) + 1 || text.length : at + stretch.length;
  const repeated = text.slice(start, end) || "\n";
  return text.slice(0, start) + repeated.repeat(stretch.size / repeated.length) + text.slice(start);
}
