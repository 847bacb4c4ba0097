import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, closeSync, openSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { call, routineHome } from "../features/routines/home.ts";
import { git, scriptCall, shell } from "../services/approvals/agent.ts";
import { folder } from "../support/folder.ts";
import { runCalls } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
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

  it("runs reading commands together, though each refreshes the index, and none for an explorer that writes", async () => {
    const names = Array.from({ length: 200 }, (_, index) => `many/${index}`);
    const { client, server, project, host, asked } = await inRepository(
      Object.fromEntries(names.map((name) => [name, ""])),
    );
    for (const name of names) utimesSync(project.path(name), 1, 1);
    project.write("a.txt", "2\n");
    execFileSync("mkfifo", ["pipe"], { cwd: project.root });
    // Each waits for the pipe to close, so they all end at once.
    const pipe = openSync(project.path("pipe"), "r+");
    const results = runCalls(client, server, ...Array(8).fill(shell("(git status -suno; cat) < pipe")));
    const printed = () => client.toolCalls().filter(({ content }) => JSON.stringify(content ?? "").includes("M a.txt"));
    await until(() => printed().length === 8).finally(() => closeSync(pipe));
    assert.deepEqual(await results, Array(8).fill(" M a.txt"));
    assert.deepEqual([host("status", "-suno"), asked()], [" M a.txt", 0]);

    const writing = ["touch new", "git add -A"].map((command) => ({ name: "shell", input: { command } }));
    server.script(call("delegate", { task: "Look.", agent: "explore" }), { calls: writing });
    server.script({ text: "Nothing ran." }, { text: "Done." });
    await client.prompt("Go.");
    assert.deepEqual([project.has("new"), host("status", "-suno")], [false, " M a.txt"]);
  });

  it("carries a merge, a rebase and a cherry-pick with conflicts from one command to the next", async () => {
    const { runUnseen, host } = await inRepository({ ".env": "A=1\n" });
    const resolve = (what) => `echo 4 > a.txt; git add -A; GIT_EDITOR=true git ${what} --continue`;
    const quietly = async (script) => assert.equal(await runUnseen(`(${script}) >/dev/null 2>&1; true`), "(no output)");
    await quietly(`git branch topic; echo 2 > a.txt; git commit -am two; git checkout topic; echo 3 > a.txt
      git commit -am three; touch b; git add b; git commit -m b; git branch picked; git merge main`);
    assert.equal(host("status", "-s"), "UU a.txt");
    await quietly("git merge --abort; git rebase main");
    await quietly(`${resolve("rebase")}; git checkout main; git cherry-pick main..picked`);
    await quietly(resolve("cherry-pick"));
    for (const branch of ["topic", "main"]) assert.equal(host("log", "--format=%s", branch), "b\nthree\ntwo\nfirst");
    assert.equal(host("status"), "On branch main\nnothing to commit, working tree clean");
  });

  it("lets nothing out that would make the user's git start a program", async () => {
    const { runUnseen, host, project } = await inRepository();
    project.write(".git/hooks/post-commit", "#!/bin/sh\necho hook ran; touch .git/hooks/x\n");
    chmodSync(project.path(".git/hooks/post-commit"), 0o755);
    const config = project.read(".git/config");
    const output = await runUnseen(`git commit -q --allow-empty -m second
      git config core.fsmonitor ./x; git config branch.main.remote 'ext::sh -c x'; git config branch.main.mergeoptions -sx
      echo x > .git/hooks/pre-commit; chmod +w .git/modules; mkdir .git/modules/m; echo x > .git/modules/m/config; echo x > .git/config.worktree
      git replace HEAD HEAD~; git -c core.hooksPath=/none rebase -q -f -x false -x 'touch ran' --root 2>/dev/null
      echo x > .git/rebase-merge/strategy; echo . > .git/commondir`);
    assert.match(output, /hook ran\n.*hooks\/x.*Read-only file system\n.*pre-commit: Read-only file system/);
    assert.match(output, /change to core.fsmonitor, branch.main.remote, branch.main.mergeoptions was not saved/);
    assert.match(output, /wrote to .git\/commondir, .git\/config.worktree, .git\/modules\/m was not saved/);
    assert.match(output, /refs\/replace\/\w+ in .git was not saved[^]*`exec` line, was left out/);
    assert.equal(project.read(".git/config"), config);
    const planted = ["hooks/pre-commit", "commondir", "config.worktree", "modules", "rebase-merge/strategy"];
    assert.deepEqual(
      planted.filter((name) => project.has(`.git/${name}`)),
      [],
    );
    host("rebase", "--continue");
    assert.deepEqual([project.has("ran"), host("replace"), host("branch", "--show-current")], [false, "", "main"]);
  });

  it("takes no forged object, link, pipe or index entry from a command", async () => {
    const outside = folder({ secret: "0".repeat(40) });
    const { runUnseen, host, project } = await inRepository();
    const output = await runUnseen(`echo 2 > b; git add b; git commit -qm second; id=$(git rev-parse HEAD:b)
      path() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
      cp -f $(path $(echo forged | git hash-object -w --stdin)) $(path $id)
      mkdir .git/objects/00; mkfifo $(path ${"0".repeat(40)}) .git/MERGE_MSG .git/objects/pack/pack-1.pack
      ln -s ${outside.path("secret")} .git/MERGE_HEAD; ln -s ${outside.root} .git/refs/heads/linked; chmod 0 .git/refs`);
    assert.match(output, /refs\/heads\/main in .git was not saved: some of its objects are missing or damaged/);
    assert.deepEqual([host("log", "--all", "--format=%s"), host("fsck", "--no-dangling")], ["first", ""]);
    assert.deepEqual([project.has(".git/MERGE_HEAD"), project.has(".git/MERGE_MSG")], [false, false]);

    const renamed = await runUnseen(
      `mkdir -p .gix/hooks; echo x > .gix/hooks/x; git add .gix b; sed -i s/.gix/.git/ .git/index`,
    );
    assert.match(renamed, /The index keeps what the user had for .git\/hooks\/x/);
    assert.equal(host("ls-files"), "a.txt\nb");
  });

  it("loses no object, reflog entry or branch to a script that prunes or wipes the repository", async () => {
    const { runUnseen, host, project } = await inRepository();
    host("commit", "-q", "--allow-empty", "-m", "only in the reflog");
    host("reset", "-q", "HEAD~");
    host("branch", "other");
    project.write("a.txt", "stashed\n");
    host("stash");
    const state = () => [
      host("cat-file", "--batch-all-objects", "--batch-check"),
      host("reflog", "--all"),
      host("show-ref"),
    ];
    const before = state();
    await runUnseen(
      "git reflog expire --expire=now --all; git gc -q --prune=now; rm -rf $(cat .git/objects/info/alternates)/*",
    );
    await runUnseen("rm .git/refs/heads/*");
    assert.match(await runUnseen("rm -rf .git; git init -q"), /The repository was left as it was before the command/);
    assert.deepEqual(state(), before);
    assert.equal(await runUnseen("git log --format=%s"), "first");
  });

  it("keeps what the user commits, stages and stashes while a command runs", async () => {
    const { run, host, project, client, server } = await inRepository({ ".gitignore": "ready\ngo\n" });
    const meanwhile = async (id, script, act) => {
      project.write("script.sh", `${script}; touch ready; until rm go 2>/dev/null; do sleep 0.05; done; rm ready`);
      await run("bash script.sh", { background: true });
      await until(() => project.has("ready"));
      await act();
      project.write("go", "");
      return (await runCalls(client, server, ["background", { id, wait_seconds: 20 }]))[0];
    };
    await meanwhile(1, "echo 2 > a.txt; git stash -qm inside; echo b > b; git add b", async () => {
      project.write("a.txt", "3\n");
      host("stash", "-m", "outside");
      project.write("c", "c\n");
      assert.equal(await run("git add c"), "(no output)");
    });
    assert.equal(host("stash", "list", "--format=%s"), "On main: inside\nOn main: outside");
    assert.equal(host("status", "-s"), "A  b\nA  c");

    const output = await meanwhile(2, "git commit -qm inside", () => host("commit", "-qm", "outside"));
    const [kept] = /refs\/palyra\/unsaved\/\w+/.exec(output) ?? [output];
    assert.deepEqual(
      [host("log", "--format=%s"), host("log", "--format=%s", kept)],
      ["outside\nfirst", "inside\nfirst"],
    );
    assert.equal(host("reflog", "-1", "--format=%gs"), "commit: outside");
  });

  it("saves a stash after Palyra was killed", async () => {
    const { host, project, client, server, session, home } = await inRepository();
    project.write("a.txt", "work\n");
    project.write("script.sh", "git stash -q; touch ready; sleep 99");
    scriptCall(server, shell("bash script.sh", { background: true }));
    await client.prompt("Go");
    await until(() => project.has("ready"));
    client.child.kill("SIGKILL");
    await client.child.exited;
    assert.deepEqual([host("stash", "list"), project.read("a.txt")], ["", "1\n"]);
    await runCalls(await session(), server, shell("bash -c 'touch b'"));
    assert.equal(host("show", "stash:a.txt"), "work");
    const copies = readdirSync(home.path("state/git"), { recursive: true }).filter((name) =>
      name.endsWith("manifest.json"),
    );
    assert.equal(copies.length, 1);
  });

  it("neither records nor prints a hidden file", async () => {
    const files = {
      ".env": "A=hush1\n",
      "private/p": "hush2\n",
      "old.key": "hush3\n",
      ".npmrc": "_authToken=hush4\n",
      mine: "",
    };
    const { runUnseen, host, project, cli } = await inRepository(files);
    assert.equal((await cli(["approvals", "rules", "add", "deny", "private", "--kind", "read"])).stderr, "");
    host("rm", "-q", "old.key");
    host("commit", "-qm", "second");
    host("gc", "-q");
    project.write(".env", "A=hush5\n");
    host("stash");
    host("stash", "drop");
    project.write(".env", "A=hush6\n");
    project.write("sub dir/.env.local", "hush7\n");
    host("hash-object", "-w", "sub dir/.env.local");
    host("update-index", "--assume-unchanged", "mine");

    const script = `set -e; git status -s; echo 2 > a.txt; git add -A; git commit -qam third; echo u > u; git stash -qu
      git clean -fdq; git checkout -qb topic; git stash pop >/dev/null; git checkout -q .; git diff; git status -s`;
    assert.equal(await runUnseen(script), "?? u");
    assert.equal(host("show", "--format=", "--name-only"), "a.txt");
    assert.equal(host("status", "-s"), ' M .env\n?? "sub dir/"\n?? u');
    assert.equal(host("ls-files", "-v"), "H .env\nH .npmrc\nH a.txt\nh mine\nH private/p");

    const printed = await runUnseen(`git --no-replace-objects log -p; git show HEAD:.env; git grep hush HEAD~2
      git archive HEAD | tar xO; git cat-file --batch-all-objects --batch | grep -a hush; git log -p -1 | tail -1`);
    assert.doesNotMatch(printed, /hush/);
    assert.match(printed, /hidden in the sandbox[^]*\+2$/);

    const forced = await runUnseen("git update-index --force-remove private/p; git commit -qm fourth");
    assert.match(forced, /was not saved: it records a change to private\/p, which the sandbox hides/);
    await runUnseen("git update-index --force-remove .env; git add -f .npmrc");
    assert.deepEqual([host("log", "-1", "--format=%s"), host("diff", "--cached")], ["third", ""]);

    await cli(["approvals", "rules", "add", "allow", ".env", "--kind", "secret"]);
    assert.match(await runUnseen("git diff"), /-A=hush1\n\+A=hush6$/);
  });

  it("leaves what the user has staged for hidden files out of a stash and a commit", async () => {
    const { runUnseen, host, project } = await inRepository({ ".env": "A=1\n" });
    project.write(".env", "A=2\n");
    project.write("new.key", "key\n");
    host("add", "-A");
    const output = await runUnseen("set -e; echo 2 > a.txt; git stash -q; git stash apply -q; git commit -qam second");
    assert.match(output, /^\W*(no output\W*)?The staged change to .env, new.key was not committed/);
    assert.deepEqual(
      ["stash", "HEAD"].map((commit) => host("diff", "--name-only", "HEAD~", commit)),
      ["a.txt", "a.txt"],
    );
    assert.equal(host("status", "-s"), "M  .env\nA  new.key");
  });

  it("gives no hidden content a readable name, and hides no template that a secret was copied from", async () => {
    const { runUnseen, host, project } = await inRepository({ "a.key": "hush\n", ".env.example": "A=\n" });
    project.write(".env", "A=\n");
    const stage = "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a.key),copy";
    assert.match(await runUnseen(stage), /The index keeps what the user had for copy/);
    const output = await runUnseen(`${stage}; git commit -qm copy; git update-ref refs/remotes/origin/main HEAD`);
    assert.match(output, /origin\/main in .git was not saved: it gives copy the content of a hidden file/);
    project.write(".env.example", "B=\n");
    assert.match(await runUnseen("git diff; git commit -qam second"), /-A=\n\+B=$/);
    assert.equal(
      await runUnseen("git show HEAD~:.env.example; git cat-file --batch-all-objects --batch | grep -ac hush; true"),
      "A=\n0",
    );
    assert.equal(host("ls-files"), ".env.example\na.key\na.txt");
  });

  it("leaves the user's files and index in step after a checkout in which hidden files differ", async () => {
    const { runUnseen, host, project } = await inRepository({ ".env": "A=1\n", ".npmrc": "fund=false\n" });
    host("checkout", "-qb", "other");
    project.write("new.key", "key\n");
    host("add", "-A");
    host("commit", "-qm", "key");
    host("checkout", "-qb", "third");
    project.write(".env", "A=2\n");
    host("commit", "-qam", "env");
    host("checkout", "-q", "main");
    assert.equal(await runUnseen("git checkout -q other; git show HEAD:.npmrc"), "fund=false");
    assert.deepEqual([host("status", "-sb"), project.read("new.key")], ["## other", "key\n"]);
    assert.match(await runUnseen("git checkout -q third"), /Git cannot replace .env, which the sandbox hides/);
    assert.deepEqual([host("status", "-sb"), project.read(".env")], ["## other", "A=1\n"]);
    assert.match(await runUnseen("git reset -q third"), /Git could not update .env, which the sandbox hides/);
    assert.deepEqual([host("status", "-s"), project.read(".env")], [" M .env", "A=1\n"]);
  });

  it("stages the other files beside a hidden one that .gitignore un-ignores, and says why git failed", async () => {
    const { run, host, project } = await inRepository({ ".gitignore": ".env*\n!.env.local\n" });
    project.write(".env.local", "A=hush\n");
    assert.match(await run("touch b; git add -A"), /Git cannot add .env.local, which the sandbox hides/);
    assert.equal(host("status", "-s"), "A  b\n?? .env.local");
  });

  it("fails to add a worktree or a submodule before it has written their files", async () => {
    const { runUnseen, host, project } = await inRepository();
    host("-c", "protocol.file.allow=always", "submodule", "add", "-q", "./", "lib");
    host("commit", "-qm", "second");
    host("submodule", "deinit", "-q", "lib");
    rmSync(project.path(".git/modules"), { recursive: true });
    for (const command of ["worktree add --detach w", "-c protocol.file.allow=always submodule update --init"]) {
      assert.match(await runUnseen(`git ${command}`), /Permission denied[^]*Exit code.*outside_sandbox/);
    }
    assert.deepEqual([project.has("w"), readdirSync(project.path("lib")), host("status", "-s")], [false, [], ""]);
    assert.match(await runUnseen("git remote add a ../a"), /remote.a.url.* was not saved.*needs outside_sandbox/);
  });

  it("neither prunes nor removes a worktree", async () => {
    const { runUnseen, host, project } = await inRepository();
    for (const path of [folder().path("hidden"), "inner"]) host("worktree", "add", "-q", path);
    assert.equal(await runUnseen("git gc -q"), "(no output)");
    assert.match(await runUnseen("git worktree remove inner"), /lock reason: in the sandbox/);
    assert.equal(project.read("inner/a.txt"), "1\n");
    assert.doesNotMatch(host("worktree", "list"), /locked|prunable/);
  });

  it("applies the system's settings without their credentials", async () => {
    const system = folder({
      gitconfig: '[alias]\nst = status\n[http]\nextraHeader = "Authorization: hush1"\n[include]\npath = more\n',
      more: '[url "https://me:hush2@example.com/"]\ninsteadOf = ex:\n',
    });
    const { runUnseen, cli } = await inRepository({}, { env: { GIT_CONFIG_SYSTEM: system.path("gitconfig") } });
    await cli(["approvals", "rules", "add", "allow", system.root, "--kind", "read"]);
    const output = await runUnseen(`git config --system -l; cat ${system.root}/* 2>/dev/null | grep -c hush; true`);
    assert.equal(output, "alias.st=status\nurl.https://example.com/.insteadof=ex:\n0");
  });

  it("follows no link or alternate of a repository that a command made, and can use a local clone", async () => {
    const outside = folder({ profile: "" });
    const { runUnseen, host, cli } = await inRepository({ "private/p": "hush\n" });
    await cli(["approvals", "rules", "add", "deny", "private", "--kind", "read"]);
    await runUnseen(`git clone -qn . copy; git init -q linked; mkdir linked/.git/logs
      ln -s ${outside.path("profile")} linked/.git/logs/HEAD`);
    const output = await runUnseen(`git -C linked commit -q --allow-empty -m x; git -C copy log -p
      git -C copy branch made`);
    assert.match(
      output,
      /first[^]*hidden in the sandbox[^]*hides linked\/.git, because it cannot use it: logs\/HEAD is a link/,
    );
    assert.doesNotMatch(output, /hush/);
    assert.deepEqual([outside.read("profile"), host("-C", "copy", "log", "--format=%s", "made")], ["", "first"]);
  });

  it("only reads a repository that a rule shows, without its secrets", async () => {
    const other = folder({ ".env": "hush\n" });
    for (const args of [
      ["init", "-q"],
      ["add", ".env"],
      ["commit", "-qm", "other"],
    ])
      git(other.root, ...args);
    const { runUnseen, cli } = await inAuto();
    await cli(["approvals", "rules", "add", "allow", other.root, "--kind", "read"]);
    const output = await runUnseen(`cd ${other.root}; git log -p; git branch b`);
    assert.match(output, /other[^]*hidden in the sandbox[^]*Read-only file system/);
    assert.doesNotMatch(output, /hush/);
  });

  it("commits in a routine's clone, which borrows the project's objects", async () => {
    const script = "touch b; git add b; git -c user.name=A -c user.email=a@b commit -qm inside";
    const { create, server, cli, project } = await routineHome({
      files: { ".env": "hush\n", "script.sh": script, "log.sh": "git log -p" },
    });
    await create({ mode: "auto", approval_wait_ms: 0 });
    server.script(call("shell", { command: "bash script.sh" }), call("shell", { command: "bash log.sh" }), {
      text: "Done.",
    });
    await cli(["routines", "run-now", "job"]);
    const request = JSON.stringify(server.requests.at(-1).body.messages.slice(2));
    assert.match(request, /    inside.*    Start.*hidden in the sandbox/);
    assert.doesNotMatch(request, /hush|not saved/);
    assert.equal(git(project.root, "log", "-1", "--format=%s"), "Start\n");
  });

  it("applies the user's settings without their credentials, and says that commits are unsigned", async () => {
    const { runUnseen, host, project, home } = await inRepository();
    home.write(
      ".config/git/config",
      '[core]\nexcludesFile = ~/ignored\n[http]\nextraHeader = "Authorization: hush1"\n',
    );
    home.write("ignored", "*.log\n");
    home.write("work", "[user]\nemail = ada@work.example\n[commit]\ngpgsign\n");
    const more = `[includeIf "gitdir:${project.root}/"]\npath = work\n[url "https://hush2@example.com/"]\ninsteadOf = ex:\n`;
    home.write(".gitconfig", `${IDENTITY}${more}[credential]\nhelper = "!echo password=hush3"\n`);
    host("remote", "add", "origin", "https://me:hush4@example.com/a.git");
    const output = await runUnseen(`touch x.log b; git add -A; git commit -qm second; git remote get-url origin
      (git config -l; cat ~/.gitconfig ~/.config/git/config .git/config) | grep -c hush`);
    assert.match(output, /^https:\/\/example.com\/a.git\n0\n[^]*The new commits are not signed/);
    assert.equal(host("show", "--format=%ae", "--name-only"), "ada@work.example\n\nb");
    assert.equal(host("remote", "get-url", "origin"), "https://me:hush4@example.com/a.git");
  });

  it("works in a linked worktree's subfolder, a submodule and a new repository, and opens no other", async () => {
    const { host, project, acp, server, runUnseen } = await inRepository({ "app/b": "" });
    const [library, trees] = [folder({ l: "" }), folder()];
    for (const args of [
      ["init", "-q"],
      ["add", "l"],
      ["commit", "-qm", "library"],
    ])
      git(library.root, ...args);
    host("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib");
    host("commit", "-qm", "second");
    host("update-index", "--split-index", "--index-version=4");
    const script = `set -e; git -C lib commit -q --allow-empty -m inner; git commit -qam outer; git init -q fresh`;
    assert.equal(await runUnseen(script), "(no output)");
    assert.equal(await runUnseen("cd fresh; touch f; git add f; git commit -qm root"), "(no output)");
    assert.deepEqual(
      ["lib", "fresh"].map((name) => host("-C", name, "log", "-1", "--format=%s")),
      ["inner", "root"],
    );
    assert.equal(host("status", "-s"), "?? fresh/");

    project.write("pointer/.git", `gitdir: ${library.path(".git")}\n`);
    project.write("fresh/.git/objects/info/alternates", library.path(".git/objects"));
    const id = git(library.root, "rev-parse", "HEAD").trim();
    assert.doesNotMatch(await runUnseen(`git -C pointer log; git -C fresh cat-file -p ${id}`), /library/);

    host("worktree", "add", "-q", trees.path("w"));
    git(trees.path("w"), "sparse-checkout", "set", "--sparse-index", "app");
    const client = await acp();
    await client.newSession({ cwd: trees.path("w/app") });
    trees.write(
      "w/app/script.sh",
      "echo 2 > b; git commit -qam linked; git checkout -qb next; echo 3 > b; git stash -q; git checkout main",
    );
    assert.match((await runCalls(client, server, shell("bash script.sh")))[0], /^fatal: 'main' is already/);
    assert.deepEqual([host("log", "-1", "--format=%s", "next"), host("show", "stash:app/b")], ["linked", "3"]);
    assert.deepEqual([git(trees.path("w"), "status", "-sb"), host("branch", "--show-current")], ["## next\n", "main"]);
  });
});
