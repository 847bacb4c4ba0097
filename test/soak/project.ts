import { envelope } from "../services/workspace/tree.ts";

/** The soak's project, whose every file says which generation it is of. */
export function filesAt(generation, count) {
  const files = { [`home-${generation}/moved`]: "moved\n", [`only-${generation}`]: "only\n" };
  for (let index = 0; index < count; index++) files[`src/${index}`] = `generation ${generation}\n`;
  return files;
}

/** Updates, moves, deletes and adds files. */
export function patchFrom(generation, count) {
  const next = generation + 1;
  const update = (_, index) => `*** Update File: src/${index}\n-generation ${generation}\n+generation ${next}`;
  return envelope(
    ...Array.from({ length: count }, update),
    `*** Update File: home-${generation}/moved\n*** Move to: home-${next}/moved`,
    `*** Delete File: only-${generation}`,
    `*** Add File: only-${next}\n+only`,
  );
}
