import fc from "fast-check";
import { casesOf, TARGETS } from "./targets.ts";

describe("a short run of the fuzzer [stress]", () => {
  for (const [name, open] of Object.entries(TARGETS)) {
    it(`finds nothing in ${name}`, async () => {
      for (const property of await open()) {
        const holds = fc.asyncProperty(property.cases, async (one) => property.check(one));
        await fc.assert(holds, { seed: 1, numRuns: casesOf(property) });
      }
    });
  }
});
