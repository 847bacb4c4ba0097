import assert from "node:assert/strict";
import { interleave } from "./sequences.ts";

describe("two sessions and a user in one project [stress]", () => {
  it("lose nothing that the user wrote, without a yes for that file", async function () {
    this.timeout(600_000);
    const tally = await interleave(Array.from({ length: 12 }, (_, seed) => seed));
    const kinds = [
      "save",
      "git",
      "edit",
      "command",
      "start",
      "kill",
      "killInPatch",
      "undo",
      "undoOutside",
      "questions",
    ];
    assert.deepEqual(
      kinds.filter((kind) => !tally[kind]),
      [],
    );
  });
});
