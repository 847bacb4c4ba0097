import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { call, smallTable } from "../../agent/mcp/servers.ts";
import { folder } from "../../support/folder.ts";
import { commitAll, edit, editing, git, midCommand, notices, shell, withoutId, write } from "./editing.ts";
import { tree } from "./tree.ts";

const UNDONE = "Undone. Send /redo to bring it back.";
const LINES = Array.from({ length: 50 }, (_, index) => `line ${index + 1}\n`).join("");
const node = (script) => shell(`node -e '${script}'`);

/** What the client is told in answer to `/undo`. */
async function undo(client) {
  const known = notices(client).length;
  await client.prompt("/undo");
  return notices(client).slice(known).map(withoutId);
}

describe("undoing a file that has changed since", () => {
  for (const [how, change] of Object.entries({
    edit: edit("f", "line 3\n", "three\n"),
    command: shell("sed -i 's/^line 3$/three/' f"),
  })) {
    it(`reverts the ${how}'s line, and keeps the user's`, async () => {
      const { project, client, run } = await editing({ f: LINES });
      await run(change);
      project.write("f", project.read("f").replace("line 41", "mine"));
      assert.deepEqual([await undo(client), project.read("f")], [[UNDONE], LINES.replace("line 41", "mine")]);
      await client.prompt("/redo");
      assert.equal(project.read("f"), LINES.replace("line 41", "mine").replace("line 3\n", "three\n"));
    });
  }

  it("merges when the user's editor has changed the line endings too", async () => {
    const { project, cli, run } = await editing({ f: LINES });
    await run(edit("f", "line 3\n", "three\n"));
    const crlf = (text) => text.replace("line 41", "mine").replaceAll("\n", "\r\n");
    project.write("f", crlf(project.read("f")));
    assert.deepEqual([(await cli(["patch", "undo"])).code, project.read("f")], [0, crlf(LINES)]);
  });

  it("names a conflict, and does not say Undone", async () => {
    const { project, client, run } = await editing({ f: LINES, g: "g\n" });
    await run(edit("f", "line 3\n", "three\n"), edit("g", "g", "G"));
    project.write("f", LINES.replace("line 3\n", "mine\n"));
    assert.deepEqual(await undo(client), [
      "Partly undone. Left alone: f (undoing it would lose a later change). To try those again, send /undo RUN.",
    ]);
  });

  it("names the files of which the decision kept a part", async () => {
    const { project, client, cli, run } = await editing({ f: LINES });
    await run(edit("f", "line 3\n", "three\n"), edit("f", "line 41\n", "forty-one\n"));
    client.options.permission = undefined;
    const undone = undo(client);
    await client.permissionRequest(2);
    const [{ id }] = (await cli(["approvals", "list", "--json"]))
      .json()
      .items.filter(({ status }) => status === "pending");
    await client.request("_palyra/call", { name: "approvals.decide", input: { id, decision: "allow", keep: ["1.1"] } });
    assert.equal((await undone).at(-1), "Partly undone. Left alone: f (you chose to keep it, or part of it).");
    assert.equal(project.read("f"), LINES.replace("line 41", "forty-one"));

    const [{ id: patch }] = (await cli(["patch", "list", "--json"]))
      .json()
      .items.filter(({ title }) => title === "Edit f");
    assert.deepEqual([(await cli(["patch", "undo", patch])).code, project.read("f")], [0, LINES]);
  });

  it("does not take back twice what /undo has, when the run is retried", async () => {
    const { project, client, server, cli, run } = await editing({ a: "a\n" });
    await run(edit("a", "a", "A"));
    await undo(client);
    project.write("a", "A\n");
    server.script({ text: "Again." });
    assert.deepEqual([(await cli(["sessions", "retry", client.sessionId])).code, project.read("a")], [0, "A\n"]);
  });
});

describe("an undo never skips to an earlier run", () => {
  const FILES = { ".gitignore": "out\n.env\n", ".env": "key\n", "out/deep/o": "o\n", "out/deep/.env": "key\n" };
  async function afterFeature(change, options) {
    const session = await editing(FILES, options);
    commitAll(session.project.root);
    await sleep(50);
    await session.run(write("feature.txt", "f\n"));
    await session.run(change);
    return session;
  }

  it("and undoes an ignored file that the command names", async () => {
    const { project, client } = await afterFeature(shell("echo new > out/deep/o; echo n > out/n"));
    assert.deepEqual(await undo(client), [UNDONE]);
    assert.deepEqual(
      [project.read("out/deep/o"), project.has("out/n"), project.has("feature.txt")],
      ["o\n", false, true],
    );
  });

  for (const { what, change, reason, options } of [
    {
      what: "deep in an ignored folder",
      change: node('fs.writeFileSync("out/deep/o", "new")'),
      reason: "out (ignored, so no copy was kept)",
    },
    { what: "to an ignored secret", change: shell("echo new > .env"), reason: ".env (ignored, so no copy was kept)" },
    {
      what: "to a secret deep in an ignored folder",
      change: shell("rm out/deep/.env"),
      reason: "out/deep/.env (ignored, so no copy was kept)",
    },
    {
      what: "in .git",
      change: shell("echo x >> .git/info/exclude"),
      reason: ".git/info/exclude (a repository's history, of which no copy is kept)",
    },
    {
      what: "with checkpoints off",
      change: shell("touch x"),
      reason: '"touch x" (the setting checkpoints.commands is off)',
      options: { config: "checkpoints.commands = false" },
    },
    {
      what: "in the background",
      change: ["shell", { command: "sleep 2; node -e 0", background: true }],
      reason: '"sleep 2; node -e 0" (what it does in the background is not recorded)',
    },
  ]) {
    it(`but says that it cannot undo a change ${what}`, async () => {
      const { project, client, cli } = await afterFeature(change, options);
      const refused = await cli(["patch", "undo"]);
      assert.deepEqual([refused.code, refused.stderr.split(". To")[0]], [7, `palyra: Cannot undo ${reason}`]);
      assert.equal((await undo(client))[0].split(". To")[0], `Nothing was undone. Left alone: ${reason}`);
      assert.ok(project.has("feature.txt"));
      assert.deepEqual([await undo(client), project.has("feature.txt")], [[UNDONE], false]);
    });
  }

  it("and undoes what a local MCP server wrote", async () => {
    const { project, client } = await afterFeature(call("small/about"), { config: smallTable("small") });
    const log = project.read("small.log");
    assert.deepEqual([await undo(client), project.has("feature.txt")], [[UNDONE], true]);
    assert.equal(`${project.read("small.log")}tools/call\n`, log);
  });

  it("when the user has taken the last run's change back already", async () => {
    const { project, client } = await afterFeature(edit(".gitignore", "out", "build"));
    project.write(".gitignore", FILES[".gitignore"]);
    assert.match((await undo(client))[0], /^Nothing was undone, as the files are already as they were/);
    assert.ok(project.has("feature.txt"));
  });

  it("unless the later one changed nothing", async () => {
    const { project, client, cli } = await afterFeature(node("0"));
    assert.deepEqual(
      (await cli(["patch", "list", "--json"])).json().items.map(({ title }) => title),
      ["Create feature.txt"],
    );
    assert.deepEqual([await undo(client), project.has("feature.txt")], [[UNDONE], false]);
  });
});

describe("an undo never deletes the only copy", () => {
  const FILES = { ".gitignore": "data\n.env\n", "data/results.csv": "1,2\n", ".env": "key\n" };

  for (const command of ["mv data/results.csv .", "mv data kept", "gzip -c data/results.csv > r.gz; rm -r data"]) {
    it(`but puts it back after \`${command}\``, async () => {
      const { project, client, run } = await editing(FILES);
      const before = tree(project.root);
      await run(shell(command));
      assert.deepEqual([await undo(client), tree(project.root)], [[UNDONE], before]);
    });
  }

  for (const command of ["mv a b", "mv a b && sed -i s/old/OLD/ b"]) {
    for (const when of ["during", "after"]) {
      it(`when the user takes the old name ${when} \`${command}\``, async () => {
        const { project, client, server, cli } = await editing({ a: "old\n" });
        const running = await midCommand(client, server, `${command}; WAIT`);
        if (when === "during") project.write("a", "mine\n");
        await running.finish();
        if (when === "after") project.write("a", "mine\n");
        await cli(["patch", "undo", "--skip-changed"]);
        assert.deepEqual([project.read("a"), project.read("b").toLowerCase()], ["mine\n", "old\n"]);
      });
    }
  }

  it("when a later command removed the original", async () => {
    const { project, client, run } = await editing(FILES);
    await run(shell("cp .env settings.txt"), shell("rm .env"));
    assert.match((await undo(client))[0], /settings\.txt \(it may be the only copy/);
    assert.equal(project.read("settings.txt"), "key\n");
  });

  for (const [command, name, text] of [
    [`node -e 'fs.renameSync("data/results.csv", "r.csv")'`, "r.csv", "1,2\n"],
    ["cat .env > copy; rm .env", "copy", "key\n"],
    ["mv ELSEWHERE/x .", "x", "x\n"],
  ]) {
    it(`after \`${command}\`, even with --all`, async () => {
      const elsewhere = folder({ x: "x\n" });
      const { project, cli, run } = await editing(FILES);
      await sleep(50);
      await run(shell(`${command.replace("ELSEWHERE", elsewhere.root)}; touch new`));
      const { stdout } = await cli(["patch", "undo", "--all"]);
      assert.deepEqual([project.read(name), project.has("new")], [text, false]);
      assert.match(stdout, new RegExp(`Partly undone.*\\nNot undone: ${name} \\(it may be the only copy`, "s"));
    });
  }
});

describe("an undo names what it cannot restore", () => {
  it("such as a nested repository's history", async () => {
    const { project, client, run } = await editing({ "vendor/lib/l": "l\n" });
    commitAll(project.path("vendor/lib"));
    await run(shell("rm -rf vendor"));
    assert.deepEqual(await undo(client), [
      "Partly undone. Left alone: vendor/lib/.git (a repository's history, of which no copy is kept).",
    ]);
    assert.equal(project.read("vendor/lib/l"), "l\n");
  });

  it("such as a large file, a file outside, and a script's commit, in the JSON and in a replay", async () => {
    const elsewhere = folder({ x: "x\n" });
    const commit = "git -c user.name=t -c user.email=t@example.com commit -qm Release --allow-empty";
    const session = await editing({ big: "", "release.sh": commit });
    const { project, client, cli, run } = session;
    commitAll(project.root);
    truncateSync(project.path("big"), 2 ** 25);
    await run(shell(`echo b >> big; rm ${elsewhere.path("x")}; sh release.sh; touch new`));
    const { files } = (await cli(["sessions", "rewind", client.sessionId, "--skip-changed", "--json"])).json();
    assert.deepEqual(
      files.not_undone.map(({ what }) => what),
      ["branch main", "big", elsewhere.path("x")],
    );
    const later = await session.acp();
    await later.load(client.sessionId);
    assert.match(notices(later).at(-1), /^Not undone: branch main .*; big \(too large to keep a copy of\); /);
  });
});

describe("a file that git tracks", () => {
  it("is covered by undo, though it is ignored or large", async () => {
    const lock = "0123456789\n".repeat(500_000);
    const { project, client, run } = await editing({ ".gitignore": "lib/\n", "src/lib/util.js": "u\n", lock });
    commitAll(project.root);
    git(project.root, "add", "--force", "src");
    await run(node('for (const name of ["src/lib/util.js", "lock"]) fs.appendFileSync(name, "x")'));
    assert.deepEqual(await undo(client), [UNDONE]);
    assert.deepEqual([project.read("src/lib/util.js"), project.read("lock") === lock], ["u\n", true]);
  });
});
