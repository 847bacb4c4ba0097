import assert from "node:assert/strict";
import { failureLines } from "../../../core/schema/verification-wording.ts";
import { CheckOutput } from "../../../core/services/verify/check-output.ts";

const passes = "ok 1 does not FAIL here\n".repeat(2000);

describe("a check's long output", () => {
  for (const failure of ["not ok 7 adds", "--- FAIL: TestAdd (0.00s)", "test add ... FAILED", "  ✕ adds (2 ms)"]) {
    it(`keeps and shows "${failure}" from its middle, however it arrives`, () => {
      const text = `${passes}\u001b[31m${failure}\u001b[0m\n  expected: 2\n${passes}1 failed`;
      for (const size of [7, 4096, text.length]) {
        const output = new CheckOutput();
        for (let start = 0; start < text.length; start += size) output.add(text.slice(start, start + size));
        assert.deepEqual(failureLines(output.text(), 2), [failure, "  expected: 2"]);
        assert.ok(output.text().endsWith("\n1 failed") && output.text().length < 13_000);
      }
    });
  }
});
