import assert from "node:assert/strict";
import { commitAll, git, notices } from "../services/workspace/editing.ts";
import { until } from "../support/until.ts";
import { inAuto } from "./in-sandbox.ts";

async function inRepository(files = {}) {
  const session = await inAuto({ files: { a: "a\n", b: "b\n", ".gitignore": "script.sh\nready\n", ...files } });
  const { project, client, asked } = session;
  const user = (...args) => git(project.root, ...args);
  commitAll(project.root);
  user("config", "user.name", "t");
  user("config", "user.email", "t@example.com");
  const state = () => [
    user("status", "--porcelain=v2", "--branch"),
    user("for-each-ref"),
    user("stash", "list"),
    user("diff"),
  ];
  /** Checks that /undo and /redo go to and fro exactly, without a question. It ends undone. */
  async function roundTrip(run, command) {
    const before = state();
    await run(command);
    const after = state();
    assert.notDeepEqual(after, before, command);
    for (const [prompt, expected] of [
      ["/undo", before],
      ["/redo", after],
      ["/undo", before],
    ]) {
      await client.prompt(prompt);
      assert.match(notices(client).at(-1), /^(Undone|Redone)\./);
      assert.deepEqual([state(), asked()], [expected, 0], command);
    }
  }
  return { ...session, user, roundTrip };
}

describe("undo of git commands in the sandbox", () => {
  it("takes back a commit, a branch and a stash without a question, also those of a script", async () => {
    const { project, user, run, runUnseen, roundTrip } = await inRepository();
    user("branch", "--track", "old");
    project.write("b", "staged\n");
    user("add", "b");
    await roundTrip(run, "echo A > a && git commit -am A");
    for (const command of ["git commit -m é; git tag v1", "git checkout -b x", "git branch -d old", "git stash"]) {
      for (const each of [run, runUnseen]) await roundTrip(each, command);
    }
  });

  it("takes back the files of a stash that an earlier command made", async () => {
    const { project, run, runUnseen, roundTrip } = await inRepository();
    project.write("a", "changed\n");
    project.write("new", "new\n");
    await run("git stash -u");
    await roundTrip(run, "git stash apply");
    await roundTrip(runUnseen, "git stash pop");
  });

  it("takes back a script's checkout of a file that has a filter", async () => {
    const { project, user, runUnseen, roundTrip } = await inRepository({ ".gitattributes": "a filter=case\n" });
    user("config", "filter.case.clean", "tr A-Z a-z");
    user("config", "filter.case.smudge", "tr a-z A-Z");
    user("checkout", "-qb", "other");
    project.write("a", "OTHER\n");
    user("commit", "-qam", "other");
    user("checkout", "-q", "-");
    await roundTrip(runUnseen, "git checkout other");
    assert.equal(project.read("a"), "A\n");
  });

  it("leaves a commit that the user makes meanwhile, even with the command's own message", async () => {
    const { project, client, user, run, asked } = await inRepository();
    const running = run("git tag v1; git commit -m same; touch ready; while test -e ready; do sleep 0.05; done; true");
    await until(() => project.has("ready"));
    user("commit", "-q", "--allow-empty", "-m", "same");
    user("clean", "-fxq", "ready");
    await running;
    await client.prompt("/undo");
    assert.deepEqual([user("log", "-1", "--format=%s"), user("tag"), asked()], ["same\n", "", 0]);
  });
});
