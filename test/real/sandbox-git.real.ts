import assert from "node:assert/strict";
import { git } from "../approvals/agent.ts";
import { inAuto } from "./in-sandbox.ts";

const IDENTITY = "[user]\nname = Ada\nemail = ada@example.com\n";

/** A session in a repository that has one commit of `files` on `main`. */
async function inRepository(files = {}, options = {}) {
  const user = await inAuto(options);
  const { project, home } = user;
  const host = (...args) => git(project.root, ...args).trimEnd();
  home.write(".gitconfig", IDENTITY);
  for (const [name, content] of Object.entries({ "a.txt": "1\n", ...files })) project.write(name, content);
  host("init", "-qb", "main");
  project.write(".git/info/exclude", "script.sh\n");
  host("add", "-A");
  host("commit", "-qm", "first");
  return { ...user, host };
}

describe("git in the sandbox", () => {
  it("adds, commits, branches, checks out and stashes", async () => {
    const { runUnseen, host, project } = await inRepository();
    const script = `set -e; git checkout -qb topic; echo 2 > a.txt; echo b > é.txt; git add -A; git commit -qm second
      echo 3 > a.txt; git stash -q; echo 4 > a.txt; git stash -q; git branch old main; git tag -am one v1; echo done`;
    assert.equal(await runUnseen(script), "done");
    assert.equal(host("log", "--format=%s %an%d"), "second Ada (HEAD -> topic, tag: v1)\nfirst Test (old, main)");
    assert.deepEqual([host("status", "-s"), host("stash", "list").split("\n").length], ["", 2]);

    const more = `set -e; git branch -qD old; git branch -m renamed; git checkout -q --track -b next renamed
      git stash drop -q; git stash pop -q; git add a.txt; echo n > new; git add -N new; git gc -q; git status -s`;
    assert.equal(await runUnseen(more), "M  a.txt\n A new");
    assert.equal(host("branch", "--format=%(refname:short) %(upstream:short)"), "main \nnext renamed\nrenamed");
    assert.deepEqual(
      [host("status", "-s"), host("stash", "list"), project.read("a.txt")],
      ["M  a.txt\n A new", "", "3\n"],
    );
    assert.equal(host("fsck", "--no-dangling"), "");
  });
});
