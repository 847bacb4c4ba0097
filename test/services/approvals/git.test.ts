import assert from "node:assert/strict";
import { chmodSync, utimesSync } from "node:fs";
import { agentIn, git, shell } from "./agent.ts";

function commit(cwd, message) {
  git(cwd, "add", "--all");
  git(cwd, "commit", "--message", message);
  git(cwd, "tag", "--annotate", "--message", message, message);
}

/** `hidden` comes in the commit `first` and changes in `second`. The commit `third` changes only `src/a.txt`. */
async function withHistory(hidden, options) {
  const agent = await agentIn({ files: { [hidden]: "KEY=hunter1\n", "src/a.txt": "word 1\n" }, ...options });
  const { cwd, project } = agent;
  git(cwd, "init");
  commit(cwd, "first");
  project.write(hidden, "KEY=hunter2\n");
  commit(cwd, "second");
  project.write("src/a.txt", "word 2\n");
  commit(cwd, "third");
  return { ...agent, idOf: (name) => git(cwd, "rev-parse", name).trim() };
}

async function assertDecisions(agent, expected, commands) {
  const wrong = [];
  for (const command of commands) {
    const { decision, reason } = await agent.explain(command);
    if (decision !== expected || reason.includes("could not check")) wrong.push(`${command}: ${decision}. ${reason}`);
  }
  assert.deepEqual(wrong, []);
}

for (const [what, hidden, verdict, config] of [
  ["a path that a rule denies reading", "private/p.txt", "deny", 'approvals.deny.read = ["private"]'],
  ["a tracked secret", "deploy/.env", "ask", ""],
]) {
  const folder = hidden.split("/")[0];

  describe(`git and ${what}`, () => {
    it("does not print its history", async () => {
      const agent = await withHistory(hidden, { config });
      const { outcome, result } = await agent.attempt(shell("git log -p"));
      assert.equal(outcome, verdict === "deny" ? "denied" : "asks");
      assert.doesNotMatch(result, /hunter/);
      await assertDecisions(agent, verdict, [
        "git log -2 -U0 --graph --oneline | head",
        "git log -S hunter2 --oneline",
        "git log -p --not first",
        "git -C src log -p",
        "git log -p -G ''",
        "cd .git && git log -p",
        "git show second",
        "git show --stat -p HEAD~2",
        "git diff first",
        "git diff first...second --word-diff",
        "git diff-tree -p HEAD~1",
        "git range-diff first second third",
        "git reflog -p",
        "git grep hunter first",
        `git --literal-pathspecs log -p -- . ':!${folder}'`,
      ]);
      await assertDecisions(agent, "allow", [
        "git diff",
        "git show",
        "git log -p -1",
        "git log -p second..",
        "git log --stat",
        "git log -p src",
        `git log -p -- ':!${folder}'`,
        "git log -S word -p",
        "git log -L1,1:src/a.txt",
        "git show --stat second",
        "git show first:src/a.txt",
        "git diff --name-only first",
        "git blame src/a.txt",
        "git grep word -- src",
        "git show no-such-branch",
      ]);
    });

    it("does not print it by an object's id, or by its path from another folder", async () => {
      const agent = await withHistory(hidden, { config });
      const [old, now, tree] = [`first:${hidden}`, `HEAD:${hidden}`, `HEAD:${folder}`].map(agent.idOf);
      git(agent.cwd, "tag", "--annotate", "--message", "A blob", "blob-tag", old);
      await assertDecisions(agent, verdict, [
        `git cat-file -p ${old.slice(0, 8)}`,
        `git cat-file blob ${now}`,
        `git show --stat ${old}`,
        "git show blob-tag",
        `git diff ${old}..${now}`,
        `git diff ${agent.idOf(`first:${folder}`)} ${tree}`,
        `git show ${tree}:${hidden.split("/")[1]}`,
        `git -C src show HEAD:${hidden}`,
      ]);
      const open = agent.idOf("HEAD:src/a.txt");
      await assertDecisions(agent, "allow", [
        `git cat-file -p ${open}`,
        `git cat-file -s ${old}`,
        "git cat-file -p HEAD",
      ]);

      agent.project.write(hidden, "KEY=hunter3\n");
      const dangling = git(agent.cwd, "hash-object", "-w", hidden).trim();
      assert.equal((await agent.explain(`git show ${dangling}`)).decision, verdict);
    });

    it("does not print its changes, staged, stashed or neither", async () => {
      const agent = await withHistory(hidden, { config });
      utimesSync(agent.project.path(hidden), 1, 1);
      await assertDecisions(agent, "allow", ["git diff", "git stash show -p"]);
      agent.project.write(hidden, "KEY=hunter3\n");
      await assertDecisions(agent, verdict, ["git diff", "git diff HEAD", "git diff --check", "git status -vv"]);
      await assertDecisions(agent, "allow", ["git diff --stat", "git diff --cached", "git diff src", "git status -v"]);
      git(agent.cwd, "add", "--all");
      await assertDecisions(agent, verdict, ["git diff --staged", "git status -v"]);
      git(agent.cwd, "reset");
      git(agent.cwd, "stash");
      await assertDecisions(agent, verdict, ["git stash show -p", "git stash list -p", "git show stash@{0}"]);
      await assertDecisions(agent, "allow", ["git diff", "git stash list", "git stash show --stat"]);
    });

    it("does not print it under an earlier or a later name", async () => {
      const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
      const agent = await agentIn({ config, files: { "old.txt": `${lines}KEY=hunter1\n`, [`${folder}/x`]: "" } });
      const { cwd, project } = agent;
      git(cwd, "init");
      commit(cwd, "first");
      git(cwd, "mv", "old.txt", "between.txt");
      commit(cwd, "second");
      git(cwd, "mv", "between.txt", hidden);
      await assertDecisions(agent, verdict, ["git show first:old.txt", "git diff --cached -- between.txt"]);
      commit(cwd, "third");
      await assertDecisions(agent, verdict, ["git log -p -- old.txt", "git blame first -- old.txt"]);

      project.write("copy.txt", `${lines}KEY=\n`);
      commit(cwd, "fourth");
      await assertDecisions(agent, verdict, ["git show -C -C", "git log -p --follow copy.txt"]);
      await assertDecisions(agent, "allow", ["git show"]);
    });

    it("does not print it through a command that a rule allows", async () => {
      const rules = 'approvals.allow.command = ["git *", "bash *", "mkdir *"]';
      const agent = await withHistory(hidden, { config: `${config}\n${rules}` });
      git(agent.cwd, "config", "alias.changes", "log -p");
      await assertDecisions(agent, verdict, [
        "git log --patch-with-stat",
        "git format-patch --stdout first",
        "git archive HEAD",
        "git rebase --show-current-patch",
        "git rerere diff",
        "git changes",
        "mkdir new && cd new && git log -p",
        "bash -c 'git log -p'",
        "git reset first && git diff",
        `git rm -r --cached . && git diff --cached`,
      ]);
      await assertDecisions(agent, "allow", ["git add . && git diff --cached", "git changes src", "git fetch"]);
      agent.project.write(`${folder}/new.env`, "KEY=hunter3\n");
      await assertDecisions(agent, verdict, [
        "git add . && git diff --cached",
        "git add . && git commit -m a && git show",
      ]);
    });
  });
}

describe("what git would print", () => {
  it("asks for a secret as for any other, and is then covered by the saved rule", async () => {
    const agent = await withHistory(".env");
    agent.project.write(".env", "KEY=hunter3\n");
    const { asked, result } = await agent.attempt(shell("git diff"), { decision: "allow", scope: "always" });
    assert.deepEqual(
      [asked.subject_type, asked.cause, asked.offers.allow],
      ["secret_access", "Git could print `.env`, which is likely a secret.", [{ kind: "secret", pattern: ".env" }]],
    );
    assert.match(result, /\+KEY=hunter3/);
    await assertDecisions(agent, "allow", ["git log -p"]);
  });

  it("includes a secret that is no longer tracked, and one that the command itself removes", async () => {
    const agent = await withHistory("deploy/.env", { config: 'approvals.allow.command = ["rm *"]' });
    await assertDecisions(agent, "ask", ["rm -r deploy && git diff"]);
    git(agent.cwd, "rm", "deploy/.env");
    commit(agent.cwd, "fourth");
    await assertDecisions(agent, "ask", ["git show", "git log -p"]);
  });

  it("includes the secret that a merged file was renamed from", async () => {
    const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
    const agent = await agentIn({ files: { ".env": `${lines}KEY=hunter1\n` } });
    const { cwd, project } = agent;
    git(cwd, "init");
    commit(cwd, "first");
    git(cwd, "mv", ".env", "moved");
    commit(cwd, "second");
    git(cwd, "checkout", "first");
    project.write(".env", `${lines}KEY=hunter2\n`);
    commit(cwd, "third");
    git(cwd, "merge", "--no-commit", "second");
    project.write("moved", `${lines}KEY=\n`);
    commit(cwd, "merged");
    assert.match(git(cwd, "show"), /hunter2/);
    await assertDecisions(agent, "ask", ["git show"]);
  });

  it("asks nothing in a repository with no such file, or with no commit", async () => {
    const agent = await withHistory("notes.txt", { config: 'approvals.deny.read = ["private"]' });
    agent.project.write(".env", "KEY=untracked\n");
    agent.project.write("notes.txt", "changed\n");
    await assertDecisions(agent, "allow", ["git diff", "git log -p", "git show", "git log -p --not first"]);
    git(agent.project.path("src"), "init");
    await assertDecisions(agent, "allow", ["cd src && git diff && git log -p; git show; git diff HEAD"]);
  });

  it("is found out without running a filter, a diff driver or a monitor", async () => {
    const agent = await withHistory(".env", { config: 'approvals.allow.command = ["git *"]' });
    const { cwd, project } = agent;
    project.write(".git/info/attributes", "* filter=f diff=d\n");
    for (const name of ["filter.f.clean", "diff.d.textconv", "diff.external", "core.fsmonitor"]) {
      git(cwd, "config", name, `touch '${project.path("started")}'; cat`);
    }
    project.write(".env", "KEY=hunter3\n");
    await assertDecisions(agent, "ask", ["git diff", "git log -S hunter", "git status -vv", "git add . && git show"]);
    assert.equal(project.has("started"), false);
  });
});

describe("a repository inside another", () => {
  async function nested(options) {
    const agent = await agentIn({ files: { "sub/deep/a": "1", "sub/.env": "KEY=hunter1" }, ...options });
    for (const name of ["sub/deep", "sub", "."]) {
      git(agent.project.path(name), "init");
      commit(agent.project.path(name), "first");
    }
    return agent;
  }

  it("does not start its monitor for `git status` unasked", async () => {
    const { project, attempt } = await nested();
    assert.equal((await attempt(shell("git status"))).outcome, "runs");
    project.write(".git/monitor", `#!/bin/sh\ntouch '${project.path("started")}'\n`);
    chmodSync(project.path(".git/monitor"), 0o755);
    git(project.path("sub"), "config", "core.fsmonitor", project.path(".git/monitor"));
    const { asked } = await attempt(shell("git status"));
    assert.equal(project.has("started"), false);
    assert.equal(asked.cause, "The repository in `sub` makes git run a program, by the setting `core.fsmonitor`.");
  });

  it("is checked at any depth, for each command that enters it", async () => {
    const agent = await nested();
    git(agent.project.path("sub/deep"), "config", "filter.f.clean", "./program");
    await assertDecisions(agent, "ask", [
      "git status",
      "git diff --stat",
      "git describe --dirty",
      "git submodule status",
    ]);
    await assertDecisions(agent, "allow", ["git log -p", "git branch"]);
    agent.home.write(".gitconfig", "[diff]\nsubmodule = diff\n");
    await assertDecisions(agent, "ask", ["git log -p"]);
  });

  it("is checked before the command that adds it", async () => {
    const agent = await nested({ config: 'approvals.allow.command = ["git add *"]' });
    agent.project.write("new/a", "1");
    git(agent.project.path("new"), "init");
    git(agent.project.path("new"), "config", "core.fsmonitor", "./program");
    await assertDecisions(agent, "allow", ["git status"]);
    await assertDecisions(agent, "ask", ["git add . && git status"]);
  });

  it("has its secrets kept out of a diff that shows its files", async () => {
    const agent = await nested();
    agent.project.write("sub/.env", "KEY=hunter2");
    await assertDecisions(agent, "allow", ["git diff"]);
    agent.home.write(".gitconfig", "[diff]\nsubmodule = diff\n");
    await assertDecisions(agent, "ask", ["git diff", "git show"]);
  });
});
