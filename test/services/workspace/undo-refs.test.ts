import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, rmSync, utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { folder } from "../../support/folder.ts";
import { runCalls } from "../../support/tool-results.ts";
import { commitAll, edit, editing, git, midCommand, notices, shell } from "./editing.ts";
import { tree } from "./tree.ts";

const QUESTION = "Also undo changes that may be yours: ";
const FILES = { a: "a\n", b: "b\n", "sub/c": "c\n" };

/** All that a user can see of a repository. */
function stateOf(root) {
  return {
    status: git(root, "status", "--porcelain=v2", "--branch", "--untracked-files=all"),
    refs: git(root, "for-each-ref", "--format=%(refname) %(objectname) %(upstream)"),
    stash: git(root, "stash", "list", "--format=%H %gs"),
    index: git(root, "ls-files", "--stage", "-v"),
    files: tree(root),
  };
}

/** An environment whose git runs the shell code `first`, and then the real one. */
function withGitWrapper(first) {
  const real = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  const bin = folder({ git: `#!/bin/sh\n${first}\nexec ${real} "$@"\n` });
  chmodSync(bin.path("git"), 0o755);
  return { PATH: `${bin.root}:${process.env.PATH}` };
}

/** A session in a repository with one commit. It answers undo's own question with `answer`. */
async function inRepository({ answer = "reject-once", files = FILES, isUnborn = false, env } = {}) {
  const asked = [];
  const permission = ({ toolCall: { title } }) => {
    if (!title.startsWith(QUESTION)) return "allow-once";
    asked.push(title.slice(QUESTION.length));
    return answer;
  };
  const session = await editing(files, { permission, env });
  const { project, client } = session;
  const user = (...args) => git(project.root, ...args).trim();
  if (isUnborn) user("init");
  else commitAll(project.root);
  user("config", "user.name", "t");
  user("config", "user.email", "t@example.com");
  /** Sends a slash command, and returns its notice without ids. */
  async function send(command) {
    await client.prompt(command);
    return notices(client)
      .at(-1)
      .replaceAll(/\b[\da-f]{7,8}\b/g, "ID");
  }
  /** Has the model make `calls`, and checks that /undo and /redo go to and fro exactly. It ends undone. */
  async function roundTrip(...calls) {
    const before = stateOf(project.root);
    await session.run(...calls.map((call) => (typeof call === "string" ? shell(call) : call)));
    const after = stateOf(project.root);
    assert.notDeepEqual(after, before);
    const notice = await send("/undo");
    assert.deepEqual([stateOf(project.root), asked], [before, []], notice);
    assert.match(await send("/redo"), /^Redone\./);
    assert.deepEqual(stateOf(project.root), after);
    await send("/undo");
    assert.deepEqual(stateOf(project.root), before);
    return /^Undone\. In git: (.*)\. Send \/redo to bring it back\.$/.exec(notice)?.[1] ?? assert.fail(notice);
  }
  return { ...session, user, send, roundTrip, asked };
}

describe("undo of what a command did in git", () => {
  it("takes back a commit, keeps what the user had staged, and tells the model", async () => {
    const { project, user, roundTrip, run, server } = await inRepository();
    project.write("b", "staged\n");
    project.write("new", "staged\n");
    user("add", "b", "new");
    project.write("b", "staged, then changed\n");
    project.write("intended", "i\n");
    user("add", "--intent-to-add", "intended");
    assert.equal(
      await roundTrip(edit("a", "a", "A"), "git commit -am 'Change  a'"),
      "move branch main from ID to ID, restore the index for 3 files",
    );
    assert.match(user("reflog", "-1", "main"), /palyra: /);
    await run();
    assert.match(JSON.stringify(server.requests.at(-1)), /In git: move branch main from/);
  });

  it("takes back branches, tags and checkouts, also among packed refs", async () => {
    const { project, user, roundTrip } = await inRepository();
    user("checkout", "-b", "old", "--track", "main");
    project.write("only-old", "o\n");
    commitAll(project.root);
    user("checkout", "main");
    user("tag", "-am", "One", "v1");
    user("pack-refs", "--all");
    assert.equal(await roundTrip("git checkout -b x"), "move HEAD from x to main, delete branch x");
    assert.equal(await roundTrip("git branch -D old"), "restore branch old at ID");
    assert.equal(await roundTrip("git tag -d v1 && git tag v2"), "restore tag v1 at ID, delete tag v2");
    await roundTrip("git switch old");
    await roundTrip("git branch -m main main/new");
    await roundTrip("git merge old");
    await roundTrip("git checkout -b y && echo y > y && git add y && git commit -m Y && git checkout main");
  });

  it("takes back rewritten history, and keeps an index entry's flags", async () => {
    const { project, user, roundTrip } = await inRepository({ files: { ...FILES, "é *.txt": "e\n" } });
    user("checkout", "-b", "topic");
    project.write("a", "topic\n");
    commitAll(project.root);
    user("checkout", "main");
    project.write("b", "main\n");
    commitAll(project.root);
    user("checkout", "topic");
    await roundTrip("git rebase main");
    await roundTrip("git reset --hard HEAD~1");
    user("update-index", "--assume-unchanged", "é *.txt");
    await roundTrip("git mv 'é *.txt' moved && git commit --amend --no-edit");
  });

  it("leaves the index of an unfinished merge, and says how to end that", async () => {
    const { project, user, run, cli } = await inRepository();
    user("branch", "other");
    for (const branch of ["other", "main"]) {
      user("checkout", branch);
      project.write("a", `${branch}\n`);
      commitAll(project.root);
    }
    await run(shell("git merge other"));
    assert.match((await cli(["patch", "undo"])).stderr, /index entry a \(a merge is in progress; "git merge --abort"/);
    assert.equal(user("status", "-s"), "UU a");
  });

  it("takes back a stash, a pop and a drop, and keeps the entries in order", async () => {
    const { project, user, roundTrip } = await inRepository();
    project.write("a", "changed\n");
    project.write("b", "staged\n");
    project.write("untracked", "u\n");
    user("add", "b");
    assert.equal(await roundTrip("git stash -u"), "delete stash entry ID, restore the index for 1 file");
    for (const path of ["a", "b"]) user("stash", "push", "-m", path, path);
    assert.equal(await roundTrip("git stash drop 'stash@{1}'"), "restore stash entry ID");
    await roundTrip("git stash pop");
    await roundTrip("git stash clear");
  });

  it("works on a branch with no commit, and with a detached HEAD", async () => {
    const { project, user, roundTrip } = await inRepository({ isUnborn: true });
    user("add", "a");
    await roundTrip("git checkout -b other");
    assert.equal(
      await roundTrip("git add -A && git commit -m First"),
      "delete branch main, restore the index for 2 files",
    );
    commitAll(project.root);
    assert.equal(await roundTrip("git checkout --detach"), "move HEAD from ID to main");
    user("checkout", "--detach");
    await roundTrip(`echo A > a; git add a; git commit -m "$(cat <<'END'\nA\n\nBody\nEND\n)"`);
    await roundTrip("git switch -c x");
  });

  it("works in a linked worktree, and leaves a commit made in the main one meanwhile", async () => {
    const { project, user, acp, server } = await inRepository();
    const linked = folder().path("linked");
    user("worktree", "add", "-b", "side", linked);
    const client = await acp({ permission: "allow-once" });
    await client.newSession({ cwd: linked });
    const running = await midCommand(client, server, "git checkout -b x main; echo A > a; git commit -am A; WAIT");
    user("commit", "--allow-empty", "-m", "Mine");
    await running.finish();
    await client.prompt("/undo");
    assert.deepEqual(
      [git(linked, "status", "-sb"), user("branch", "--format=%(refname:short) %(subject)"), project.read("a")],
      ["## side\n", "main Mine\nside Save", "a\n"],
    );
  });

  it("names the refs on the command line, and goes back through a rewind", async () => {
    const { project, user, run, cli, client } = await inRepository();
    const [before, commit] = [stateOf(project.root), user("rev-parse", "HEAD")];
    await run(shell("git checkout -b x"));
    assert.match((await cli(["patch", "list"])).stdout, /HEAD, branch x +git checkout -b x/);
    assert.deepEqual((await cli(["patch", "undo", "--dry-run", "--json"])).json().refs_touched, [
      { ref: "HEAD", before: "refs/heads/x", after: "refs/heads/main" },
      { ref: "refs/heads/x", before: commit, after: null },
    ]);
    const { stdout } = await cli(["patch", "undo"]);
    const [, id] =
      /^move HEAD from x to main\ndelete branch x\nUndone: 2 refs\. To redo: palyra patch undo (\w+)\n$/.exec(stdout);
    await cli(["patch", "undo", id]);
    await run(edit("a", "a", "A"), shell("git commit -am A"));
    assert.equal(user("log", "--format=%s", "x"), "A\nSave");
    const first = (await cli(["sessions", "checkpoints", client.sessionId, "--json"])).json().items.at(-1);
    await cli(["sessions", "rewind", client.sessionId, "--to", first.id]);
    assert.deepEqual(stateOf(project.root), before);
  });

  it("leaves remote-tracking refs, and says that a commit was pushed", async () => {
    const { user, run, send } = await inRepository();
    const remote = folder();
    git(remote.root, "init", "--bare");
    user("remote", "add", "origin", remote.root);
    await run(shell("git commit --allow-empty -m A"));
    user("push", "origin", "main");
    assert.match(await send("/undo"), /Commit ID was already pushed, and stays on origin\/main\./);
    assert.equal(user("for-each-ref", "--format=%(refname:short) %(subject)"), "main Save\norigin/main A");
  });

  it("starts no hook, filter or monitor of the repository's", async () => {
    const { project, user, run, send } = await inRepository();
    const marks = folder();
    project.write("b", "changed\n");
    await run(shell("git stash; echo A > a; git commit -am A; git checkout -b x"));
    // An entry that is not older than the index makes git look at the file's content.
    const later = new Date(Date.now() + 60_000);
    utimesSync(project.path("sub/c"), later, later);
    user("add", "sub/c");
    for (const hook of ["reference-transaction", "post-index-change", "post-checkout"]) {
      project.write(`.git/hooks/${hook}`, `#!/bin/sh\ntouch ${marks.path(hook)}\n`);
      chmodSync(project.path(`.git/hooks/${hook}`), 0o755);
    }
    project.write(".git/info/attributes", "* filter=mark\n");
    user("config", "filter.mark.clean", `touch ${marks.path("filter")}; cat`);
    user("config", "filter.mark.required", "true");
    user("config", "core.fsmonitor", `touch ${marks.path("monitor")}`);
    assert.match(await send("/undo"), /^Undone\./);
    assert.deepEqual(tree(marks.root), {});
  });

  it("changes nothing while git is locked", async () => {
    const { project, run, cli } = await inRepository();
    const before = stateOf(project.root);
    await run(shell("git checkout -b x; echo A > a; git commit -am A"));
    const after = stateOf(project.root);
    project.write(".git/index.lock", "");
    const { code, stderr } = await cli(["patch", "undo"]);
    assert.match(stderr, /index\.lock.*Nothing was changed\./);
    rmSync(project.path(".git/index.lock"));
    assert.deepEqual([code, stateOf(project.root)], [7, after]);
    await cli(["patch", "undo"]);
    assert.deepEqual(stateOf(project.root), before);
  });

  it("says what is left after a kill between the files and the refs, and can be finished", async () => {
    const marks = folder();
    const kill = `case "$*" in *update-ref*) mkdir ${marks.path("once")} && kill -KILL $PPID && exit 1;; esac`;
    const { project, run, cli } = await inRepository({ env: withGitWrapper(kill) });
    const before = stateOf(project.root);
    await run(shell("echo A > a; git commit -am A"));
    await cli(["patch", "undo"]);
    const { stdout, stderr } = await cli(["patch", "list"]);
    assert.match(stdout, /partly undone/);
    const [, id] = /Not yet restored in git: index entry a, branch main\. To finish: palyra patch undo (\w+)/.exec(
      stderr,
    );
    await cli(["patch", "undo", id]);
    assert.deepEqual(stateOf(project.root), before);
  });

  it("does not list the refs or the index again for a command that changes neither", async () => {
    const log = folder({ calls: "" });
    const { project, user, run } = await inRepository({ env: withGitWrapper(`echo "$*" >> ${log.path("calls")}`) });
    const commit = user("rev-parse", "HEAD");
    project.write(".git/packed-refs", Array.from({ length: 20_000 }, (_, n) => `${commit} refs/tags/t${n}\n`).join(""));
    // A file's stamp is trusted only once it is a little old.
    await sleep(100);
    await run(shell("node -e 1"), shell("node -e 2"), shell("node -e 3"));
    assert.deepEqual(
      log
        .read("calls")
        .match(/for-each-ref|--debug/g)
        .sort(),
      ["--debug", "for-each-ref"],
    );
  });

  it("is shown and approved like an edit, where it changes no file", async () => {
    const { user, run, client } = await inRepository();
    await run(shell("git tag v1"));
    await client.request("session/set_mode", { sessionId: client.sessionId, modeId: "plan" });
    await client.prompt("/undo").catch(() => {});
    assert.equal(user("tag"), "v1");
    await client.request("session/set_mode", { sessionId: client.sessionId, modeId: "ask" });
    await client.prompt("/undo");
    const { title } = client.received("session/request_permission").at(-1).params.toolCall;
    assert.deepEqual([title, user("tag")], ["Undo: git tag v1 (delete tag v1)", ""]);
  });
});

describe("what somebody else did in git", () => {
  it("stays if they committed on top", async () => {
    const { project, user, run, send, cli, client } = await inRepository();
    await run(edit("a", "a", "A"), shell("git commit -am A"));
    project.write("b", "mine\n");
    user("commit", "-am", "Mine");
    const before = stateOf(project.root);
    const { code, stderr } = await cli(["sessions", "rewind", client.sessionId]);
    assert.match(
      stderr,
      /Nothing was undone\. Undo must leave branch main \(somebody has committed or moved HEAD since\)/,
    );
    assert.deepEqual([code, stateOf(project.root)], [7, before]);
    assert.match(await send("/undo"), /^Partly undone\. Left alone: branch main \(somebody has committed/);
    assert.deepEqual([user("log", "--format=%s"), user("status", "-s")], ["Mine\nA\nSave", "M a"]);
  });

  it("keeps the files of a checkout with it", async () => {
    const { project, user, run, send } = await inRepository();
    user("branch", "other");
    project.write("a", "main\n");
    commitAll(project.root);
    await run(shell("git checkout other"));
    user("commit", "--allow-empty", "-m", "Mine");
    assert.match(await send("/undo"), /^Nothing was undone\. Left alone: HEAD /);
    assert.equal(user("status", "-sb"), "## other");
  });

  for (const command of ["echo A > a; WAIT", "git commit --allow-empty -m A; WAIT", "git commit -m A; WAIT"]) {
    it(`stays if they did it during "${command}"`, async () => {
      const { user, client, server, send, asked } = await inRepository();
      const running = await midCommand(client, server, command);
      user("commit", "--allow-empty", "-m", "Mine");
      user("tag", "fetched");
      user("branch", "mine");
      await running.finish();
      const before = user("for-each-ref");
      await send("/undo");
      assert.deepEqual(
        [user("for-each-ref"), asked],
        [before, command.startsWith("git commit -m") ? ["branch main"] : []],
      );
    });
  }

  it("is asked about where a script may have done it", async () => {
    const files = { ...FILES, "release.sh": "git commit --allow-empty -m Release; git tag v1" };
    const { user, run, send, asked, cli } = await inRepository({ files });
    await run(shell("sh release.sh"));
    assert.match(await send("/undo"), /^Nothing was undone/);
    assert.deepEqual([asked, (await cli(["patch", "undo"])).code, user("tag")], [["branch main, tag v1"], 7, "v1"]);
    await cli(["patch", "undo", "--all"]);
    assert.deepEqual([user("log", "--format=%s"), user("tag")], ["Save", ""]);
  });

  it("keeps what they staged since, and a branch that they checked out", async () => {
    const { project, user, run, send } = await inRepository();
    await run(shell("git branch x; git branch y; echo n > n; git add n"));
    user("worktree", "add", folder().path("linked"), "x");
    project.write("n", "mine\n");
    user("add", "n");
    assert.match(
      await send("/undo"),
      /In git: delete branch y\. Left alone: index entry n \(.*branch x \(it is checked out in /,
    );
    assert.deepEqual([user("show", ":n"), user("branch", "--format=%(refname:short)")], ["mine", "main\nx"]);
  });
});

describe("a stash entry that a command made", () => {
  it("stays if one of its files cannot be put back", async () => {
    const { project, user, run, send } = await inRepository();
    project.write("a", "stashed\n");
    await run(shell("git stash"));
    project.write("a", "later\n");
    assert.match(await send("/undo"), /stash entry ID \(it may hold the only copy/);
    assert.equal(user("show", "stash:a"), "stashed");
  });

  it("stays if it holds an ignored file, or one outside the workspace", async () => {
    const { project, user, run, send, acp, server } = await inRepository({
      files: { ...FILES, ".gitignore": "data\n" },
    });
    project.write("data", "only copy\n");
    await run(shell("git stash --all"));
    assert.match(await send("/undo"), /stash entry ID \(it holds files that undo cannot put back/);
    project.write("a", "outside\n");
    const client = await acp({ permission: "allow-once" });
    await client.newSession({ cwd: project.path("sub") });
    await runCalls(client, server, shell("git stash"));
    await client.prompt("/undo");
    assert.deepEqual([user("show", "stash@{1}^3:data"), user("show", "stash:a")], ["only copy", "outside"]);
  });
});
