import assert from "node:assert/strict";
import { applyContentEdit } from "../../core/services/workspace/patch/apply.ts";
import { MOST_LINES } from "../../core/services/workspace/patch/lines.ts";
import { edit, editing } from "../services/workspace/editing.ts";
import { envelope } from "../services/workspace/tree.ts";
import { palyraHome } from "../support/home.ts";

const env = { NODE_OPTIONS: "--max-old-space-size=256" };
const APPLY = ["patch", "apply", "--stdin"];
const overLimit = (subject, unit = "lines") => new RegExp(`${subject} is over the limit of \\d+ ${unit}, `);

describe("millions of lines, under a heap of 256 MiB [stress]", () => {
  it("are refused in a patch, by a stated limit", async () => {
    const { cli } = await palyraHome({ format: null, env });
    const mail = `Content-Transfer-Encoding: base64\n\n${Buffer.alloc(6_000_000, "\n").toString("base64")}`;
    for (const stdin of [envelope(`*** Add File: f${"\n+".repeat(4_000_000)}`), mail]) {
      const { code, stderr } = await cli(APPLY, { stdin });
      assert.match(stderr, overLimit("The patch"));
      assert.equal(code, 2);
    }
  });

  it("are refused in a file to edit, which can still be deleted and brought back", async () => {
    const { cli, project } = await palyraHome({ format: null, env, files: { f: `a${"\n".repeat(16_000_000)}` } });
    assert.match((await cli(APPLY, { stdin: envelope("*** Update File: f\n-a\n+b") })).stderr, overLimit("f"));
    const stdin = envelope("*** Delete File: f");
    assert.match((await cli([...APPLY, "--dry-run"], { stdin })).stdout, /diff not shown/);
    await cli(APPLY, { stdin });
    await cli(["patch", "undo"]);
    assert.equal(project.bytes("f").length, 16_000_001);
  });

  it("are refused in an edit's text", () => {
    const rewrite = { type: "rewrite", text: "\n".repeat(MOST_LINES + 1) };
    assert.throws(() => applyContentEdit(Buffer.from("a\n"), rewrite, "f"), { message: overLimit("The text for f") });
  });

  it("and so are millions of matches", async () => {
    const { run } = await editing({ commas: ",".repeat(16_000_000) }, { env });
    assert.match((await run(edit("commas", ",", ";")))[0], overLimit("The text to find", "matches"));
  });
});
