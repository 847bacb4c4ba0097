import assert from "node:assert/strict";
import { CommandOutput } from "../../../core/agent/tools/command-output.ts";
import { runProgram } from "../../../core/base/processes/child.ts";
import { excerpt, oneLine } from "../../../core/base/text.ts";
import { titleOf } from "../../../core/schema/run-request.ts";
import { folder } from "../../support/folder.ts";

const isWhole = (text) => text.isWellFormed() && !text.includes("\ufffd");

describe("text that is cut", () => {
  for (const pad of ["", "a"]) {
    const emoji = (count) => `${pad}${"😀".repeat(count)}${pad}`;

    it(`keeps whole characters in a command's output, at offset ${pad.length}`, () => {
      let shown = "";
      const output = new CommandOutput(folder().path("output/session"), (text) => (shown += text));
      output.add(emoji(200_000));
      assert.deepEqual([isWhole(shown), isWhole(output.forModel())], [true, true]);
    });

    it(`loses nothing of an output that just fits, at offset ${pad.length}`, () => {
      const output = new CommandOutput(folder().path("output/session"));
      const text = emoji(15_000 - pad.length);
      for (const character of text) output.add(character);
      assert.ok(output.forModel() === text);
    });

    it(`keeps whole characters in titles and excerpts, at offset ${pad.length}`, () => {
      const text = emoji(500);
      const cuts = [titleOf([{ type: "text", text }]), excerpt(text, 80), oneLine(text, 80)];
      assert.deepEqual(cuts.map(isWhole), [true, true, true]);
    });
  }

  it("keeps whole characters at the end of what a program printed", async () => {
    const options = { cwd: folder().root, env: process.env, signal: new AbortController().signal };
    assert.equal((await runProgram("printf", ["😀😀"], options, 3)).stdout, "😀");
  });
});
