import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Store } from "../../../core/platform/store/store.ts";
import { afterTest } from "../../support/cleanup.ts";
import { until } from "../../support/until.ts";
import { edit, editing, notices, shell } from "./editing.ts";
import { localPatches } from "./local.ts";
import { envelope, tree } from "./tree.ts";

function rowsOf({ home }) {
  const store = new Store(home.path("state"));
  afterTest(() => store.close());
  return (table) => store.get(`SELECT count(*) AS n FROM ${table}`).n;
}

/** Starts a command that has made its changes, and then hangs. */
async function hanging({ project, server, client }, command) {
  server.script({ calls: [{ name: "shell", input: { command: `${command}; touch done; sleep 60` } }] });
  const prompt = client.prompt("Go on.");
  await until(() => project.has("done"));
  return { prompt };
}

describe("checkpoints", () => {
  it("undo all that a command did, even one that failed, without git", async () => {
    const { project, client, run } = await editing({ a: "a\n", "d/b": "b\n", bin: "\0\x01", swap: "s\n", x: "x\n" });
    symlinkSync("a", project.path("link"));
    mkdirSync(project.path("empty"), 0o700);
    const before = tree(project.root);
    const command = `echo A >> a; mv d e; : > bin; rm swap link; mkdir -p swap/in new/deep; echo i > swap/in/i
      ln -s x link; ln -s ../../a new/deep/l; rmdir empty; chmod 700 x; touch 'new
line'; exit 1`;
    await run(shell(command));
    const after = tree(project.root);
    await client.prompt("/undo");
    assert.deepEqual(tree(project.root), before);
    await client.prompt("/redo");
    assert.deepEqual(tree(project.root), after);
  });

  it("see a change that keeps the size and the time of a file", async () => {
    const { project, client, run } = await editing({ a: "1\n" });
    await sleep(100);
    await run(shell("cp -p a ../$$ && echo 2 > a && touch -r ../$$ a; rm ../$$"));
    await client.prompt("/undo");
    assert.equal(project.read("a"), "1\n");
  });

  it("leave out ignored and large files, and say so once", async () => {
    const session = await editing({ ".gitignore": "out\n.env\n", ".env": "key\n", "out/o": "o\n", big: "", a: "a\n" });
    const { project, home, client, run } = session;
    truncateSync(project.path("big"), 2 ** 31);
    const edits = Array.from({ length: 50 }, (_, index) => edit("a", index ? `v${index - 1};` : "a", `v${index};`));
    await run(shell("echo 1 > out/o"), ...edits, shell("echo new > .env; echo b > b"));
    await client.prompt("/undo");
    assert.deepEqual(notices(client), [
      "Undo does not cover what commands do to ignored files: .env.",
      "Undo does not cover what commands do to files over 4 MiB: big.",
      "Partly undone. Left alone: .env (ignored, so no copy was kept).",
    ]);
    const { ".gitignore": _, ...rest } = tree(project.root, ["big"]);
    assert.deepEqual(rest, { ".env": "644 new\n", a: "644 a\n", out: "755 folder", "out/o": "644 o\n" });
    const files = readdirSync(home.path("state")).map((name) => statSync(home.path(`state/${name}`)).size);
    assert.ok(files.reduce((sum, size) => sum + size) < 8 * 2 ** 20);
  });

  it("do not take for new a file that a command unignored or renamed, nor for deleted one that it ignored", async () => {
    const { project, client, run } = await editing({
      ".gitignore": "one\ntwo\ndir\n",
      one: "1",
      two: "2",
      "dir/f": "f",
      three: "3",
    });
    await run(shell(`echo three > .gitignore; node -e 'fs.renameSync("two", "renamed")'; echo 33 > three`));
    await client.prompt("/undo");
    assert.deepEqual(tree(project.root), {
      ".gitignore": "644 one\ntwo\ndir\n",
      dir: "755 folder",
      "dir/f": "644 f",
      one: "644 1",
      renamed: "644 2",
      three: "644 3",
    });
  });

  it("cost a prompt nothing if it runs no command that writes", async () => {
    const session = await editing({ a: "a\n", b: "b\n" });
    const rows = rowsOf(session);
    await session.run(["read_file", { path: "a" }], shell("ls"));
    assert.deepEqual([rows("snapshots"), rows("contents")], [0, 0]);
    await session.run(edit("a", "a", "A"));
    assert.deepEqual([rows("snapshots"), rows("contents")], [0, 2]);
  });

  for (const [limit, detail] of [
    ["max_files = 2", "the workspace has over 2 files (the setting checkpoints.max_files)"],
    ["max_workspace_mib = 0.001", "the workspace has over 0.001 MiB (the setting checkpoints.max_workspace_mib)"],
  ]) {
    it(`give way in a workspace that is over ${limit}, and the command runs`, async () => {
      const { project, client, run } = await editing(
        { a: "a".repeat(2000), b: "", c: "" },
        { config: `checkpoints.${limit}` },
      );
      await run(shell("touch d"), shell("touch e"));
      assert.deepEqual(notices(client), [`Undo covers edits here, but not what commands do: ${detail}.`]);
      assert.ok(project.has("e"));
    });
  }

  it("still undo a command's changes to known files when it adds too many", async () => {
    const { project, client, run } = await editing({ a: "a\n" }, { config: "checkpoints.max_files = 2" });
    await run(shell("echo A > a; touch b c d"));
    assert.match(notices(client)[0], /^Undo does not cover the files that this command added: /);
    await client.prompt("/undo");
    assert.deepEqual([project.read("a"), project.has("b")], ["a\n", true]);
  });

  it("undo a command that was cancelled", async () => {
    const session = await editing({ a: "a\n" });
    const { prompt } = await hanging(session, "echo A > a");
    session.client.cancel();
    assert.equal((await prompt).stopReason, "cancelled");
    await session.client.prompt("/undo");
    assert.deepEqual(tree(session.project.root), { a: "644 a\n" });
  });

  it("undo a command during which Palyra was killed, but not what the user did later", async () => {
    const session = await editing({ a: "a\n", b: "b\n", c: "c\n" });
    const { project, client, cli } = session;
    await hanging(session, "echo A > a; rm c");
    await client.kill();
    await sleep(1100);
    project.write("b", "mine\n");
    assert.equal((await cli(["patch", "undo"])).code, 0);
    assert.deepEqual(tree(project.root), { a: "644 a\n", b: "644 mine\n", c: "644 c\n" });
  });

  it("do not blame a command for a patch that another process applied meanwhile", async () => {
    const session = await editing({ a: "a\n", b: "b\n" });
    const { prompt } = await hanging(session, "echo A > a");
    await session.cli(["patch", "apply", "--stdin"], { stdin: envelope("*** Update File: b", "-b", "+B") });
    session.client.cancel();
    await prompt;
    await session.client.prompt("/undo");
    assert.deepEqual(tree(session.project.root), { a: "644 a\n", b: "644 B\n" });
  });

  it("change no .git, in a repository with a submodule, even when killed halfway", async () => {
    const session = await editing({ a: "a\n", "lib/l": "l\n" });
    const { project, server, client, env } = session;
    const git = (cwd, ...args) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
        cwd,
        env,
        stdio: "pipe",
      });
    for (const args of [["init"], ["add", "."], ["commit", "-m", "l"]]) git(project.path("lib"), ...args);
    for (const args of [["init"], ["submodule", "add", "./lib"], ["submodule", "absorbgitdirs"]])
      git(project.root, ...args);
    for (let index = 0; index < 40; index++) project.write(`noise/${index}`, randomBytes(2 ** 20));
    const gits = () => [
      tree(project.path(".git"), []),
      project.read("lib/.git"),
      statSync(project.path(".git/index")).mtimeMs,
    ];
    const before = gits();

    const rows = rowsOf(session);
    server.script({ calls: [{ name: "shell", input: { command: "touch never" } }] });
    void client.prompt("Go on.");
    await until(() => rows("contents") > 0);
    await client.kill();
    assert.deepEqual([rows("open_checkpoints"), rows("snapshots"), gits()], [1, 0, before]);

    const next = await session.session({ permission: "allow-once" });
    server.script({ calls: [{ name: "shell", input: { command: "echo A > a; echo L > lib/l" } }] }, { text: "Done." });
    await next.prompt("Go on.");
    await next.prompt("/undo");
    assert.deepEqual(
      [project.read("a"), project.read("lib/l"), rows("open_checkpoints"), gits()],
      ["a\n", "l\n", 0, before],
    );
  });

  it("expire after 14 days, with the contents that only they held", async () => {
    const session = await editing({ a: "a\n", b: "b\n", c: "c\n" });
    await session.run(shell("echo A > a"));
    const rows = rowsOf(session);
    const patchAfter = async (days, name) => {
      const clock = { now: () => Date.now() + days * 86_400_000 };
      const { apply, call } = localPatches(session.project.root, { env: session.env, clock });
      await apply(envelope(`*** Delete File: ${name}`));
      return { call, titles: (await call("list")).items.map(({ title }) => title) };
    };
    assert.deepEqual((await patchAfter(13, "b")).titles, ["Delete b", "echo A > a"]);
    assert.equal(rows("contents"), 4);
    const { call, titles } = await patchAfter(15, "c");
    assert.deepEqual([titles, rows("snapshots"), rows("contents")], [["Delete c", "Delete b"], 0, 2]);
    await call("undo");
    await call("undo");
    assert.deepEqual(tree(session.project.root), { a: "644 A\n", b: "644 b\n", c: "644 c\n" });
  });
});
