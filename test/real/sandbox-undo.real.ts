import assert from "node:assert/strict";
import { commitAll, git, notices } from "../services/workspace/editing.ts";
import { inAuto } from "./in-sandbox.ts";

describe("undo of git commands in the sandbox", () => {
  it("takes back a commit, a branch and a stash without a question", async () => {
    const { project, client, run, asked } = await inAuto({ files: { a: "a\n", b: "b\n" } });
    const user = (...args) => git(project.root, ...args);
    commitAll(project.root);
    user("config", "user.name", "t");
    user("config", "user.email", "t@example.com");
    user("branch", "old");
    project.write("b", "staged\n");
    user("add", "b");
    const state = () => [user("status", "--porcelain=v2", "--branch"), user("for-each-ref"), user("stash", "list")];
    const before = state();
    for (const command of ["echo A > a && git commit -am A", "git checkout -b x", "git branch -d old", "git stash"]) {
      await run(command);
      assert.notDeepEqual(state(), before, command);
      await client.prompt("/undo");
      assert.match(notices(client).at(-1), /^Undone\. In git: /, command);
      assert.deepEqual([state(), asked()], [before, 0], command);
    }
  });
});
