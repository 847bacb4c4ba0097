import assert from "node:assert/strict";
import { chmodSync, mkdtempSync, readdirSync, readlinkSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { git, shell } from "../services/approvals/agent.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { runCalls } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
import { inAuto } from "./in-sandbox.ts";

async function inRepository(options) {
  const user = await inAuto({ ...options, files: { "a.txt": "a\n", ".gitignore": "script.sh\n", ...options?.files } });
  const inGit = (line) => git(user.project.root, ...line.split(" "));
  for (const line of ["init -b main", "config user.name Test", "config user.email test@example.com"]) inGit(line);
  for (const line of ["add -A", "commit -m first"]) inGit(line);
  const pending = async () => (await user.cli(["approvals", "list", "--pending", "--json"])).json().items;
  /** The paths that wait in the inbox, from the project's root. */
  const waiting = async () =>
    (await pending())
      .flatMap(({ plan }) => plan.files.map(({ path }) => path.slice(user.project.root.length + 1)))
      .sort();
  return { ...user, inGit, pending, waiting };
}

describe("what a sandboxed command adds", function () {
  this.timeout(120_000);

  it("sets a new hook folder aside, out of git's and undo's sight, until the user allows it", async () => {
    // On another file system than the project, where a rename cannot reach.
    const state = mkdtempSync("/dev/shm/palyra-test-");
    afterTest(() => rmSync(state, { recursive: true, force: true, maxRetries: 3 }));
    const { runUnseen, run, project, client, cli, inGit, pending, asked } = await inRepository({
      env: { PALYRA_STATE_ROOT: state },
    });
    const output = await runUnseen("mkdir .husky; echo hook > .husky/pre-commit; echo b > b.txt");
    const [{ id, summary }] = await pending();
    assert.match(output, /Set aside.*`\.husky` \(git hooks\)/);
    assert.ok(output.includes(`palyra approvals decide ${id.slice(0, 8)} --decision allow`));
    assert.match(JSON.stringify(client.updates()), /Set aside/);
    assert.deepEqual([summary, inGit("status --short"), asked()], ["Put back .husky", "?? b.txt\n", 0]);
    assert.doesNotMatch((await cli(["patch", "list", "--json"])).stdout, /pre-commit/);

    project.write(".husky/mine", "");
    const refused = await cli(["approvals", "decide", id, "--decision", "allow"]);
    assert.match(refused.stderr, /something else is there now/);
    inGit("clean -fd .husky");
    assert.equal((await cli(["approvals", "decide", id, "--decision", "allow"])).code, 0);
    assert.doesNotMatch(await run("node -v && touch c.txt"), /Set aside/);
    assert.equal(project.read(".husky/pre-commit"), "hook\n");
  });

  it("finds all that settings, links and rules name, also in closed folders", async () => {
    const files = { "shared/config.toml": "", "hooks-a/pre-push": "", "old.lock": "old\n" };
    const { runUnseen, project, inGit, waiting } = await inRepository({
      files,
      config: 'approvals.deny.edit = ["*.lock", "generated"]',
    });
    inGit("config core.hooksPath tools/hooks");
    inGit("config include.path ../team.gitconfig");
    symlinkSync("../../check.sh", project.path(".git/hooks/pre-commit"));
    symlinkSync("hooks-a", project.path(".githooks"));
    symlinkSync("shared", project.path(".palyra"));
    await runUnseen(`mkdir -p tools/hooks generated sub/.palyra shut/in/.husky hooks-b
      rm .githooks .palyra; ln -s hooks-b .githooks
      for path in tools/hooks/x generated/x sub/.palyra/config.toml shut/in/.husky/x team.gitconfig check.sh \
        sub/new.lock old.lock hooks-a/x; do echo '#' > $path; done
      chmod 500 shut/in; chmod 100 shut`);
    const expected = ".githooks check.sh generated shut/in/.husky sub/.palyra sub/new.lock team.gitconfig tools/hooks";
    assert.equal((await waiting()).join(" "), expected);
    assert.equal(statSync(project.path("shut")).mode & 0o777, 0o100);
    for (const path of ["shut", "shut/in"]) chmodSync(project.path(path), 0o700);
    assert.deepEqual(
      [".githooks", ".palyra"].map((link) => readlinkSync(project.path(link))),
      ["hooks-a", "shared"],
    );
    const left = [...expected.split(" ").slice(1), "hooks-a/x"].filter(project.has);
    assert.deepEqual([left, project.read("old.lock")], [[], "old\n"]);
  });

  it("sets aside the user's settings files where they were missing from a writable folder", async () => {
    const shared = folder();
    const config = `sandbox.writable_paths = ["${shared.root}"]`;
    const { runUnseen } = await inRepository({ config, env: { XDG_CONFIG_HOME: shared.root } });
    await runUnseen(`cd ${shared.root}; mkdir git; echo '#' | tee git/config other`);
    assert.deepEqual([shared.has("git/config"), shared.has("other")], [false, true]);
  });

  it("leaves ordinary repositories, and sets aside those that could start a program", async () => {
    const { runUnseen, project, waiting } = await inRepository({ files: { ".husky/pre-commit": "true\n" } });
    await runUnseen(`git init -q plain; git clone -q --no-local . clone; git init -q --bare remote.git
      for name in monitor hooked linked node_modules/dep; do git init -q $name; done
      git -C monitor config core.fsmonitor ./x
      echo x > hooked/.git/hooks/post-checkout
      git -C linked config alias.st '!x'; mkdir -p node_modules/store pointer
      mv linked/.git node_modules/store/git; ln -s ../node_modules/store/git linked/.git
      echo 'gitdir: ../node_modules/store/git' > pointer/.git
      git init -q --bare embedded; git -C embedded config core.pager ./x
      mkdir away marked; echo 'gitdir: /proc/self/cwd/x' > away/.git; touch marked/.git; git init -q $'z\\xff'
      git -C node_modules/dep config core.fsmonitor ./x
      git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/dep`);
    const unsafe =
      "away/.git embedded/HEAD hooked/.git linked/.git monitor/.git node_modules/dep/.git pointer/.git z\uFFFD";
    assert.equal((await waiting()).join(" "), unsafe);
    assert.ok(
      ["plain/.git", "marked/.git", "clone/.git", "clone/.husky/pre-commit", "remote.git/HEAD"].every(project.has),
    );

    await runUnseen("git -C remote.git config core.pager ./x; echo x > remote.git/hooks/update");
    assert.doesNotMatch(project.read("remote.git/config"), /pager/);
    assert.equal(project.has("remote.git/hooks/update"), false);
  });

  it("sets aside settings and hooks that a later command could change through a hard link", async () => {
    const { runUnseen, waiting } = await inRepository({ files: { ".husky/pre-commit": "true\n" } });
    await runUnseen(`git init -q new; ln new/.git/config settings
      git clone -q --no-local . clone; ln clone/.husky/pre-commit hook`);
    assert.deepEqual(await waiting(), ["clone/.husky", "new/.git"]);
  });

  it("leaves what the user adds between runs beside a background command, unless git would run it unasked", async () => {
    const { run, project, inGit, waiting } = await inRepository({ config: 'approvals.deny.edit = ["*.lock"]' });
    await run("sleep 100", { background: true });
    await run("bash -c 'echo > own.lo$0' ck; sleep 100", { background: true });
    // A file's times come from a coarser clock.
    await sleep(50);
    const added = ["mine.lock", ".palyra/config.toml", ".husky/_/pre-commit"];
    for (const path of [...added, ".githooks/pre-commit"]) project.write(path, "");
    inGit("config core.hooksPath .husky/_");
    await sleep(50);
    const output = await run("true");
    assert.match(output, /`mine\.lock`.* appeared between runs/);
    assert.deepEqual([await waiting(), added.filter(project.has)], [[".githooks", "own.lock"], added]);
  });

  it("leaves hooks that a checkout brings from the user's commits, but not from its own", async () => {
    const { run, runUnseen, project, inGit, waiting } = await inRepository();
    project.write(".husky/pre-commit", "true\n");
    for (const line of ["checkout -b hooks", "add -A", "commit -m hooks", "checkout main"]) inGit(line);
    await runUnseen(`mkdir .githooks; echo x > .githooks/x; git checkout -qb own; git add -A; git commit -qm own
      git checkout -q main`);
    await run("git checkout own -- .githooks && git checkout hooks -- .husky");
    assert.deepEqual([await waiting(), project.has(".husky/pre-commit")], [[".githooks"], true]);
  });

  it("checks a background command while it runs", async () => {
    const { run, project, inGit, waiting } = await inRepository();
    inGit("config core.hooksPath hooks");
    const wait = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
    project.write("script.sh", `${wait("go")}; mkdir hooks .husky; echo x | tee hooks/x .husky/x > made; sleep 100`);
    await run("bash script.sh", { background: true });
    project.write("go", "");
    await until(() => project.has("made") && !project.has("hooks"));
    assert.match(await run("touch b.txt"), /`hooks`[^]*`\.husky`/);
    assert.deepEqual(await waiting(), [".husky", "hooks"]);
  });

  it("does the check at the next start if Palyra is killed, and leaves what the user made since", async () => {
    const { client, server, session, project, home, waiting } = await inRepository();
    project.write("script.sh", "mkdir .husky; echo x > .husky/x; touch made; sleep 100");
    runCalls(client, server, shell("bash script.sh")).catch(() => {});
    await until(() => project.has("made"));
    await client.kill();
    await sleep(50);
    project.write(".githooks/mine", "");
    const [pending] = readdirSync(home.path("state/guard-checks"));
    // The command counts as running for four seconds after its last sign of life.
    const lastSign = new Date(statSync(project.path(".githooks")).birthtimeMs - 4025);
    utimesSync(home.path(`state/guard-checks/${pending}`), lastSign, lastSign);

    const next = await session();
    await next.prompt("Hello.");
    assert.match(JSON.stringify(next.updates()), /Palyra was stopped during a command/);
    assert.deepEqual([await waiting(), project.has(".husky"), project.has(".githooks")], [[".husky"], false, true]);
  });
});

describe("git in auto mode", function () {
  this.timeout(120_000);

  it("asks only before it discards work, and then stays in the sandbox", async () => {
    const files = { ".env": "KEY=1\n", ".npmrc": "fund=false\n" };
    const { run, project, inGit, asked, cli } = await inRepository({ files, permission: "allow-once" });
    project.write("a.txt", "b\n");
    await run("git checkout -b fix && git add -A && git commit -m fix && git branch other");
    project.write("a.txt", "mine\n");
    await run("git stash && git checkout main && git checkout fix && git stash pop");
    assert.deepEqual([asked(), inGit("log -1 --format=%s"), project.read("a.txt")], [0, "fix\n", "mine\n"]);

    const { decision, sandboxed } = (await cli(["approvals", "explain", "--json", "git checkout -- a.txt"])).json();
    assert.deepEqual([decision, sandboxed], ["ask", true]);
    assert.doesNotMatch(await run("git checkout -- a.txt; ls -A ~"), /^config$/m);
    assert.deepEqual([asked(), project.read("a.txt")], [1, "b\n"]);
    await run("git reset --hard");
    assert.equal(asked(), 1);
  });
});
