import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { call, routineHome } from "../features/routines/home.ts";
import { scriptByPrompt } from "../features/routines/tasks/home.ts";

describe("subagents that write, in the sandbox", () => {
  it("use the project's dependencies without altering them, and their commands' changes are merged", async () => {
    const files = { ".gitignore": "node_modules\n", "node_modules/x/index.js": "original\n" };
    const { server, cli, project, clones } = await routineHome({ files });
    const copy = (name) => [
      call("shell", { command: `cp node_modules/x/index.js ${name}; echo altered > node_modules/x/index.js` }),
    ];
    const both = { calls: ["Alpha", "Beta"].map((task) => ({ name: "delegate", input: { task } })) };
    scriptByPrompt(server, { Alpha: copy("a"), Beta: copy("b"), Split: [both] });
    const { code, stderr } = await cli(["agent", "run", "--mode", "auto", "--prompt", "Split"]);
    assert.equal(code, 0, stderr);
    for (const name of ["a", "b", "node_modules/x/index.js"]) assert.equal(project.read(name), "original\n");
    assert.deepEqual(readdirSync(clones), []);
  });
});
