import assert from "node:assert/strict";
import { chmodSync, existsSync, readdirSync, readlinkSync, rmSync, statSync } from "node:fs";
import { updatesUntil } from "../../support/gateway.ts";
import { until } from "../../support/until.ts";
import { call, clockAt, edit, git, routineHome, write } from "./home.ts";

const LINES = "one\ntwo\nthree\nfour\nfive\n";

/** An execution whose run has done `command` in a project of `files`. */
async function withPatch(command, files = { "a.txt": LINES }, options) {
  const user = await routineHome({ files: { ...files, "do.sh": command }, ...options });
  await user.create({ allow: ["sh do.sh"] });
  user.server.script(call("shell", { command: "sh do.sh" }), { text: "Changed \u001b[2Jit." });
  const { id, clone } = await user.runNow();
  return { ...user, id, clone, apply: () => user.own.call("executions.apply", { id }) };
}

describe("an execution's patch", () => {
  it("is shown with the summary and the commands, applied as one patch, and can be undone", async () => {
    const { id, cli, project, clone } = await withPatch("sed -i.bak s/two/TWO/ a.txt; rm a.txt.bak");
    const { stdout } = await cli(["routines", "review"]);
    for (const part of ["Changed \\u001b[2Jit.", "$ sh do.sh", "update a.txt", "-two\n+TWO"])
      assert.ok(stdout.includes(part), part);
    assert.match(
      (await cli(["routines", "apply", id.slice(0, 6), "--dry-run"])).stdout,
      /Dry run: 1 file would change/,
    );
    assert.equal(project.read("a.txt"), LINES);
    assert.equal((await cli(["routines", "apply", id])).code, 0);
    assert.deepEqual([project.read("a.txt"), existsSync(clone)], [LINES.replace("two", "TWO"), false]);
    assert.match((await cli(["routines", "apply", id])).stderr, /applied already/);
    await cli(["patch", "undo"]);
    assert.equal(project.read("a.txt"), LINES);
    assert.equal((await cli(["routines", "apply", id])).code, 0);
  });

  it("merges with what the user has changed since, in their line endings, bytes and permissions", async () => {
    const { project, apply } = await withPatch("printf 'one\\nTWO\\nthree\\nfour\\nfive\\n' > a.txt");
    project.write("a.txt", Buffer.from("one\r\ntwo\r\nthree\r\nfour\r\nf\xeeve\r\n", "latin1"));
    chmodSync(project.path("a.txt"), 0o600);
    await apply();
    assert.equal(project.bytes("a.txt").toString("latin1"), "one\r\nTWO\r\nthree\r\nfour\r\nf\xeeve\r\n");
    assert.equal(statSync(project.path("a.txt")).mode & 0o777, 0o600);
  });

  it("leaves conflicts as markers on request, and waits again after an undo", async () => {
    const script = "printf 'one\\nTWO\\nthree\\nfour\\nFIVE\\n' > a.txt; printf 'same\\nnew' > b.txt";
    const { id, cli, own, project } = await withPatch(script);
    const status = async () => (await own.call("executions.show", { id })).patch.status;
    project.write("a.txt", "one\r\n2\r\nthree\r\nfour\r\nfive\r\n");
    project.write("b.txt", "same\nmine\n");
    assert.match((await cli(["routines", "apply", id])).stderr, /run palyra routines apply \w{8} --markers\.\n$/);
    assert.match((await cli(["routines", "apply", id, "--markers"])).stdout, /Resolve the conflict markers in a\.txt/);
    assert.deepEqual(
      [project.read("a.txt"), project.read("b.txt"), await status()],
      [
        "one\r\n<<<<<<< checkout\r\n2\r\n=======\r\nTWO\r\n>>>>>>> patch\r\nthree\r\nfour\r\nFIVE\r\n",
        "same\n<<<<<<< checkout\nmine\n=======\nnew\n>>>>>>> patch\n",
        "applied",
      ],
    );
    await cli(["patch", "undo"]);
    assert.deepEqual([project.read("b.txt"), await status()], ["same\nmine\n", "waiting"]);
  });

  it("refuses markers where they cannot express a conflict", async () => {
    const { id, own, project } = await withPatch("rm a.txt");
    project.write("a.txt", "mine\n");
    await assert.rejects(own.call("executions.apply", { id, markers: true }), /a\.txt: you have changed it, and the/);
  });

  it("no longer waits once the user has resolved its conflict by hand", async () => {
    const { id, own, project, apply } = await withPatch("echo six >> a.txt");
    const stateWith = async (end) => {
      project.write("a.txt", LINES + end);
      const { patch, held_reason } = await own.call("executions.show", { id });
      return [patch.status, held_reason];
    };
    project.write("a.txt", `${LINES}mine\n`);
    await assert.rejects(apply());
    const held = ["waiting", "It conflicts with the checkout in a.txt."];
    assert.deepEqual(await stateWith("mine\nsixty-six\n"), held);
    assert.deepEqual(await stateWith("<<<<<<< ours\nmine\n=======\nsix\n>>>>>>> theirs\n"), held);
    assert.deepEqual(await stateWith("mine\nsix\n"), ["applied", null]);
  });

  it("changes nothing if any file conflicts, and names each", async () => {
    const files = { "a.txt": LINES, "b.txt": "b\n", "c.txt": "c\n" };
    const { id, cli, project } = await withPatch(
      "echo A > a.txt; echo B > b.txt; rm c.txt; echo d > d.txt; echo e > e.txt",
      files,
    );
    project.write("a.txt", LINES.replace("two", "2"));
    rmSync(project.path("b.txt"));
    project.write("c.txt", "mine\n");
    project.write("d.txt", "mine\n");
    const { code, stderr } = await cli(["routines", "apply", id]);
    assert.equal(code, 7);
    assert.deepEqual(stderr.split("\n").slice(1, 5), [
      "a.txt: you have changed line 2 too",
      "b.txt: you have deleted it",
      "c.txt: you have changed it, and the patch deletes it",
      "d.txt: you have added a file of that name too",
    ]);
    assert.equal(project.has("e.txt"), false);
  });

  it("carries binary files, links, modes and a folder that becomes a file, also with no git", async () => {
    const files = { "a.txt": "a", "old/x.txt": "x" };
    const command = "printf '\\0\\1' > bin; ln -s a.txt link; chmod +x a.txt; rm -r old; echo file > old; : > empty";
    const { project, apply } = await withPatch(command, files, { plain: true });
    await apply();
    assert.deepEqual([...project.bytes("bin")], [0, 1]);
    assert.deepEqual(
      [readlinkSync(project.path("link")), project.read("old"), project.read("empty")],
      ["a.txt", "file\n", ""],
    );
    assert.equal(statSync(project.path("a.txt")).mode & 0o100, 0o100);
  });

  it("holds a tracked file that is ignored too, and names what the run made that it cannot hold", async () => {
    const { server, project, create, runNow } = await routineHome({ files: { "out/kept.js": "old\n" } });
    project.write(".gitignore", "out\n");
    git(project.root, "add", ".gitignore");
    git(project.root, "commit", "-qm", "Ignore");
    await create({ allow: ["node *"] });
    const big = call("shell", { command: `node -e 'fs.writeFileSync("big.bin", Buffer.alloc(5e6))'` });
    server.script(edit("out/kept.js", "old", "new"), write("out/new.js", "new\n"), big, { text: "Done." });
    const { patch, notes } = await runNow();
    assert.equal(patch.files, 1);
    assert.deepEqual(notes, ["Ignored, too large or unreadable, and so not in the patch: big.bin, out/new.js."]);
  });

  it("holds a large file that git tracks, and names one that is too large even so", async () => {
    const files = { lock: "0123456789\n".repeat(500_000), huge: "\n".repeat(17 * 2 ** 20), ".gitignore": "out\n" };
    const { id, own, project, apply } = await withPatch(
      "echo x >> lock; echo x >> huge; mkdir out; touch out/o",
      files,
    );
    const { notes } = await own.call("executions.show", { id });
    await apply();
    assert.deepEqual(
      [project.read("lock").slice(-4), notes],
      ["9\nx\n", ["Ignored, too large or unreadable, and so not in the patch: huge, out."]],
    );
  });

  it("is set aside by discard, and outlives its clone, its routine and gc", async () => {
    const { id, own, json, project, clone } = await withPatch("echo b > b.txt");
    await json(["routines", "delete", "job"]);
    const spared = await json(["runs", "gc", "--older-than", "0s"]);
    assert.deepEqual([spared.executions, spared.sessions], [0, 0]);
    assert.equal((await json(["routines", "discard", id])).patch.status, "discarded");
    assert.deepEqual([existsSync(clone), project.has("b.txt")], [false, false]);
    await own.call("executions.apply", { id });
    assert.equal(project.read("b.txt"), "b\n");
    const deleted = await json(["runs", "gc", "--older-than", "0s"]);
    assert.deepEqual([deleted.executions, deleted.sessions], [1, 1]);
  });

  it("keeps its clone for a week, among the routine's last three", async () => {
    const clock = clockAt("2027-01-01T00:00:00Z");
    const { server, clones, create, runNow, tick } = await routineHome({ clock, plain: true });
    await create({});
    for (const name of ["w", "x", "y", "z"]) {
      server.script(write(name, name), { text: "Done." });
      await runNow();
    }
    await until(() => readdirSync(clones).length === 3);
    clock.set("2027-01-08T00:00:01Z");
    await tick();
    assert.deepEqual(readdirSync(clones), []);
  });

  for (const format of ["anthropic", "responses", "chat"]) {
    it(`goes on in a chat in the checkout, with the ${format} model's memory of it and all tools`, async () => {
      const { server, own, project, create, runNow } = await routineHome({ format });
      await create({ tools: ["write_file"] });
      server.script({ thinking: "Hm.", ...write("b.txt", "draft") }, { text: "Drafted b." }, { text: "Here." });
      const { id, clone } = await runNow();
      const runsBefore = await own.call("runs.list", {});
      const session = await own.call("executions.continue", { id });
      assert.deepEqual([session.cwd, (await own.call("executions.continue", { id })).id], [project.root, session.id]);
      assert.deepEqual(await own.call("runs.list", {}), runsBefore);
      const { events } = await own.call("sessions.export", { id: session.id });
      const { action } = events.find(({ type }) => type === "tool.proposed");
      assert.deepEqual([action.files[0].path, JSON.stringify(events).includes(clone)], [project.path("b.txt"), false]);
      const { cursor } = await own.startRun({ session_id: session.id, prompt: [{ type: "text", text: "Go on." }] });
      assert.equal((await updatesUntil(own, session.id, cursor)).at(-1).status, "done");
      const { system, tools, messages } = server.requests.at(-1);
      assert.match(system, /had not been applied here[^]*\+draft/);
      assert.ok(tools.includes("shell") && !system.includes("nobody is watching"));
      assert.ok(messages.some(({ text }) => text === "Drafted b."));
    });
  }
});
