import assert from "node:assert/strict";
import { feed, OVERSIZED } from "./oversized.ts";

/** The cap on the heap, and room for what is outside it. */
const MAX_PEAK_MIB = 400;

describe("input past its limit [stress]", () => {
  for (const [name, input] of Object.entries(OVERSIZED)) {
    it(`is refused in bounded memory: ${name}`, async () => {
      const { output, peakMib, isAllRead } = await feed(input);
      assert.match(output, input.says);
      assert.ok(peakMib <= MAX_PEAK_MIB, `it took ${peakMib} MiB`);
      if (input.isEndless) assert.equal(isAllRead, false);
    });
  }
});
