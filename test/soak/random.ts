import { createHash } from "node:crypto";

/** Choices that are the same for the same seed. */
export function seeded(seed) {
  let drawn = 0;
  const fraction = () => createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return {
    below,
    oneOf: (...choices) => choices[below(choices.length)],
    /** Up to `limit`, and mostly short, since steps lie closest together just after a phase begins. */
    delay: (limit) => limit * fraction() ** 2,
  };
}
