import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { folder } from "../../support/folder.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { commitAll, editing, git, midCommand, notices, shell, withoutId } from "./editing.ts";
import { envelope, tree } from "./tree.ts";

const QUESTION = "Also undo changes that may be yours: ";
const UNDONE = "Undone. Send /redo to bring it back.";
const FILES = { a: "a\n", "mine.txt": "old\n" };

/** A session that answers undo's own question with `answer`. `asked` lists the files that those named. */
async function undoing(files = FILES, { answer = "reject-once", ...options } = {}) {
  const asked = [];
  const permission = ({ toolCall: { title } }) => {
    if (!title.startsWith(QUESTION)) return "allow-once";
    asked.push(title.slice(QUESTION.length));
    return answer;
  };
  const session = await editing(files, { permission, ...options });
  const { client, server } = session;
  /** Runs a command, and `meanwhile` where it says WAIT. */
  async function during(command, meanwhile) {
    const running = await midCommand(client, server, command);
    await meanwhile();
    await running.finish();
  }
  return { ...session, asked, during, permission };
}

describe("a file that the user saves while a command runs", () => {
  for (const mode of ["ask", "accept-edits", "full-access"]) {
    it(`stays through /undo in ${mode}, after a question of its own`, async () => {
      const { project, client, during, asked } = await undoing(FILES, {
        config: "approvals.enable_full_access = true",
      });
      await client.request("session/set_mode", { sessionId: client.sessionId, modeId: mode });
      await during("echo A > a; WAIT", () => project.write("mine.txt", "mine\n"));
      await client.prompt("/undo");
      assert.deepEqual([asked, tree(project.root)], [["mine.txt"], { a: "644 a\n", "mine.txt": "644 mine\n" }]);
      assert.deepEqual(
        client
          .received("session/request_permission")
          .at(-1)
          .params.options.map(({ optionId }) => optionId),
        ["allow-once", "reject-once"],
      );
      assert.deepEqual(notices(client).map(withoutId), [
        "Partly undone. Left alone: mine.txt (somebody else may have made this change). To try those again, send /undo RUN.",
      ]);
    });
  }

  it("is undone on a yes, and /redo brings both parts back", async () => {
    const { project, client, during } = await undoing(FILES, { answer: "allow-once" });
    await during("echo A > a; WAIT", () => project.write("mine.txt", "mine\n"));
    await client.prompt("/undo");
    assert.deepEqual([notices(client), tree(project.root)], [[UNDONE], { a: "644 a\n", "mine.txt": "644 old\n" }]);
    await client.prompt("/redo");
    assert.equal(client.toolCalls().at(-1).title, "Redo: 2 changes");
    assert.deepEqual(tree(project.root), { a: "644 A\n", "mine.txt": "644 mine\n" });
  });

  for (const words of [
    "patch undo",
    "sessions rewind ID",
    "sessions retry ID",
    "agent run --session-key main --prompt /undo",
  ]) {
    it(`makes \`${words}\` change nothing and exit with 7, without --all or --skip-changed`, async () => {
      for (const [flag, mine] of [
        ["--skip-changed", "mine\n"],
        ["--all", "old\n"],
      ]) {
        const { project, client, server, cli, during } = await undoing();
        await client.newSession({ _meta: { sessionKey: "main" } });
        await client.request("session/set_mode", { sessionId: client.sessionId, modeId: "accept-edits" });
        await during("echo A > a; WAIT", () => project.write("mine.txt", "mine\n"));
        const args = words.replace("ID", client.sessionId).split(" ");
        const refused = await cli(args);
        assert.deepEqual([refused.code, project.read("a"), project.read("mine.txt")], [7, "A\n", "mine\n"]);
        assert.match(
          refused.stderr,
          /Nothing was undone\. mine\.txt changed while a command ran.*--all.*--skip-changed/,
        );

        server.script({ text: "Again." });
        const { code } = await cli(args[0] === "agent" ? args.with(-1, `/undo ${flag}`) : [...args, flag]);
        assert.deepEqual([code, project.read("a"), project.read("mine.txt")], [0, "a\n", mine]);
      }
    });
  }

  it("can still be undone after --skip-changed, and is listed as partly undone until then", async () => {
    const { project, cli, during } = await undoing();
    await during("echo A > a; WAIT", () => project.write("mine.txt", "mine\n"));
    const command = async () => (await cli(["patch", "list", "--json"])).json().items.at(-1);
    const { stdout } = await cli(["patch", "undo", "--skip-changed"]);
    assert.match(stdout, /^update a\nPartly undone: 1 file\. .*\nNot undone: mine\.txt \(somebody else may have/);
    const { id, status } = await command();
    project.write("a", "A\n");
    await cli(["patch", "undo", id, "--all"]);
    assert.deepEqual(
      [status, (await command()).status, tree(project.root)],
      ["partly_undone", "undone", { a: "644 A\n", "mine.txt": "644 old\n" }],
    );
  });

  it("stays with no question if the editor reported it", async () => {
    const session = await undoing({ ...FILES, "old/x": "x\n" }, { answer: "allow-once" });
    const { project, client, during, asked } = session;
    const gateway = gatewayOf(session);
    await during("echo A > a; WAIT; node -v", async () => {
      project.write("mine.txt", "mine\n");
      renameSync(project.path("old"), project.path("new"));
      for (const name of ["mine.txt", "old", "new"])
        await gateway.call("patches.note_save", { path: project.path(name) });
    });
    await client.prompt("/undo");
    assert.deepEqual(
      [asked, tree(project.root)],
      [[], { a: "644 a\n", "mine.txt": "644 mine\n", new: "755 folder", "new/x": "644 x\n" }],
    );
  });

  for (const isReported of [true, false]) {
    it(`is asked about if the command writes it too, ${isReported ? "with" : "without"} a report`, async () => {
      const session = await undoing();
      const { project, client, during, asked } = session;
      await during("sed -i.bak s/a/A/ a; rm a.bak; WAIT", async () => {
        if (!isReported) await sleep(1000);
        project.write("a", "A\nmine\n");
        if (isReported) await gatewayOf(session).call("patches.note_save", { path: project.path("a") });
      });
      await client.prompt("/undo");
      assert.deepEqual([asked, project.read("a")], [["a"], "A\nmine\n"]);
    });
  }

  for (const command of [
    "mv a b; WAIT",
    "WAIT; node -e 'process.exit(1)' && sed -i s/a/A/ a",
    "[ -f a ] || cp mine.txt a; WAIT",
    "grep -q b a && echo A > a; WAIT",
    "if [ -f b ]; then echo A > a; fi; WAIT",
  ]) {
    it(`is not taken for a write that never happened in \`${command}\``, async () => {
      const { project, client, during, asked } = await undoing();
      await during(command, () => project.write("a", "mine\n"));
      await client.prompt("/undo");
      assert.deepEqual([asked.length, project.read("a")], [1, "mine\n"]);
    });
  }

  it("is asked about where the command then moves it", async () => {
    const { project, client, during, asked } = await undoing();
    await during("WAIT; mv new a", () => project.write("new", "mine\n"));
    await client.prompt("/undo");
    assert.deepEqual([asked, project.read("a")], [["a"], "mine\n"]);
  });

  it("is noticed among hundreds that the command writes", async () => {
    const files = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`${100 + index}.txt`, "a\n"]));
    const { project, client, during, asked } = await undoing(files);
    await during("sed -i s/a/A/ *.txt; WAIT", async () => {
      await sleep(1000);
      project.write("399.txt", "mine\n");
    });
    await client.prompt("/undo");
    assert.deepEqual([asked, project.read("100.txt"), project.read("399.txt")], [["399.txt"], "a\n", "mine\n"]);
  });

  it("is asked about if the editor says that it replaced a program's change", async () => {
    const session = await undoing();
    const { project, client, during, asked } = session;
    await during(`node -e 'fs.writeFileSync("a", "A")'; WAIT`, async () => {
      const replaced_sha256 = hash("sha256", project.bytes("a"));
      project.write("a", "A and mine");
      await gatewayOf(session).call("patches.note_save", { path: project.path("a"), replaced_sha256 });
    });
    await client.prompt("/undo");
    assert.deepEqual([asked, project.read("a")], [["a"], "A and mine"]);
  });

  for (const command of ["mkdir -p d", "chmod -R u+w d", "cp -r s/. d", "touch d/mine", "rm -f d/mine$UNSET.bak"]) {
    it(`is not blamed on \`${command}\``, async () => {
      const { project, client, during, asked } = await undoing({ "d/mine": "old\n", "s/x": "x\n" });
      await during(`${command}; WAIT`, () => project.write("d/mine", "mine\n"));
      await client.prompt("/undo");
      assert.deepEqual([asked, project.read("d/mine"), project.has("d/x")], [["d/mine"], "mine\n", false]);
    });
  }
});

describe("a command's own changes", () => {
  it("are undone with no question where its text shows them", async () => {
    const { project, client, run, asked } = await undoing({ a: "a\n", "d/b": "b\n", "e/c": "c\n", x: "x\n", y: "y\n" });
    commitAll(project.root);
    const before = tree(project.root);
    await run(
      shell("sed -i s/a/A/ a && mv d moved && cp -r e copy && rm -r e && chmod +x x && mkdir -p m/n && touch m/n/t"),
      shell("cat > note <<'END'\n$text\nEND\nnode -p 1 > out; cd m && echo \"$PWD\" | tee -a ../y; git mv ../x ../z"),
      shell("sed -i.bak s/A/B/ a; sleep 0.1 && echo s > s; node -p 2 > tmp && mv tmp y"),
      shell(`cp ${folder({ o: "outside\n" }).path("o")} o; ln -s a link; cp a a2; sleep 0.1`),
    );
    await client.prompt("/undo");
    assert.deepEqual([asked, tree(project.root)], [[], before]);
  });

  it("are asked about where a program made them, and a no lets /undo try again", async () => {
    const { project, client, run, asked } = await undoing();
    await run(shell("echo 1 > first"));
    await run(shell(`node -e 'fs.mkdirSync("gen"); fs.writeFileSync("gen/x", "x")'`));
    await client.prompt("/undo");
    await client.prompt("/undo");
    assert.deepEqual([asked, project.has("gen/x"), project.has("first")], [["gen/x", "gen/x"], true, true]);
    await client.prompt(/send (\/undo \w+)/.exec(client.text())[1]);
    assert.deepEqual([project.has("gen/x"), project.has("first")], [true, false]);
  });

  it("are asked about where a script's git discarded uncommitted work", async () => {
    const { project, client, run, asked } = await undoing(
      { ...FILES, "clean.sh": "git reset --hard" },
      { answer: "allow-once" },
    );
    commitAll(project.root);
    project.write("mine.txt", "uncommitted\n");
    await run(shell("sh clean.sh"));
    await client.prompt("/undo");
    assert.deepEqual([asked, project.read("mine.txt")], [["mine.txt"], "uncommitted\n"]);
  });

  it("include what its own git did to the files", async () => {
    const { project, client, run, asked } = await undoing();
    commitAll(project.root);
    project.write("mine.txt", "uncommitted\n");
    await run(shell("git reset --hard"));
    await client.prompt("/undo");
    assert.deepEqual([asked, project.read("mine.txt")], [[], "uncommitted\n"]);
    assert.deepEqual(notices(client), [UNDONE]);
  });
});

describe("a git operation that the user runs while a command does", () => {
  async function withBranch() {
    const session = await undoing({ a: "a\n", shared: "main\n", "only/main": "m\n" }, { answer: "allow-once" });
    const { project } = session;
    commitAll(project.root);
    git(project.root, "checkout", "-b", "feat");
    rmSync(project.path("only"), { recursive: true });
    project.write("shared", "feat\n");
    project.write("new/feat", "f\n");
    commitAll(project.root);
    const feat = tree(project.root);
    git(project.root, "checkout", "main");
    return { ...session, feat };
  }

  for (const command of ["echo A > a; WAIT", "git status; WAIT; echo A > a; node -e 0"]) {
    it(`is never undone: ${command}`, async () => {
      const { project, client, during, asked, feat } = await withBranch();
      await during(command, () => git(project.root, "checkout", "feat"));
      await client.prompt("/undo");
      assert.deepEqual([asked, tree(project.root)], [[], feat]);
    });
  }

  it("makes a question of a file that it brought back, and the command then changed", async () => {
    const { project, client, during, asked } = await withBranch();
    rmSync(project.path("shared"));
    await during("WAIT; echo more >> shared", () => git(project.root, "stash"));
    await client.prompt("/undo");
    assert.deepEqual(asked, ["shared"]);
  });

  it("makes a question of a file that it brought, and the command then moved", async () => {
    const { project, client, during, asked } = await withBranch();
    project.write("twin", "f\n");
    await during("WAIT; mv new/feat moved", () => git(project.root, "checkout", "feat"));
    await client.prompt("/undo");
    assert.deepEqual(asked, ["moved, new"]);
  });

  it("makes a file that both wrote a question", async () => {
    const { project, client, during, asked } = await withBranch();
    await during("WAIT; echo more >> shared", () => git(project.root, "checkout", "feat"));
    await client.prompt("/undo");
    assert.deepEqual(asked, ["shared"]);
  });
});

describe("another session's work during a command", () => {
  for (const isOver of [true, false]) {
    it(`is that session's to undo, if its command ${isOver ? "has ended" : "goes on"}`, async () => {
      const session = await undoing({});
      const { project, client, server, asked, permission } = session;
      const other = await session.session({ permission });
      const first = await midCommand(client, server, "echo a > a.txt; WAIT; node -e 0");
      const second = await midCommand(other, server, "echo b > b.txt; WAIT");
      for (const command of isOver ? [second, first] : [first, second]) await command.finish();
      await client.prompt("/undo");
      assert.deepEqual(tree(project.root), { "b.txt": "644 b\n" });
      await other.prompt("/undo");
      assert.deepEqual([asked, notices(other), tree(project.root)], [[], [UNDONE], {}]);
    });
  }

  it("stays in a file that the command changed before that patch", async () => {
    const { project, client, cli, during, asked } = await undoing({ f: "1\n2\n3\n4\n" }, { answer: "allow-once" });
    const patch = envelope("*** Update File: f", "-4", "+four");
    await during(`node -e 'fs.writeFileSync("f", "one\\n2\\n3\\n4\\n")'; WAIT`, () =>
      cli(["patch", "apply", "--stdin"], { stdin: patch }),
    );
    await client.prompt("/undo");
    assert.deepEqual([asked, project.read("f")], [["f"], "1\n2\n3\nfour\n"]);
  });
});

describe("a command that was cut short", () => {
  it("is asked about where the user changed its file afterwards", async () => {
    const { project, client, server, cli } = await undoing();
    const { release } = await midCommand(client, server, "echo A > a; WAIT");
    await client.kill();
    release();
    await sleep(1100);
    project.write("a", "mine\n");
    mkdirSync(project.path("later"));
    assert.deepEqual([(await cli(["patch", "undo"])).code, project.read("a")], [7, "mine\n"]);
  });
});
