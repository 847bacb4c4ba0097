import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { edit, editing, notices, patch, shell, withoutId, write } from "./editing.ts";
import { localPatches } from "./local.ts";
import { tree } from "./tree.ts";

/** What the user and Palyra told the model in the last request, without the date and the mode. */
function userTexts(server) {
  const texts = server.requests.at(-1).messages.filter(({ role }) => role === "user");
  return texts.map(({ parts }) => parts.join("\n").replace(/<context>\n(Today|The mode) is .*\n<\/context>\s*/g, ""));
}

async function say({ server, client }, text) {
  server.script({ text: "Yes." });
  await client.prompt(text);
}

describe("/undo", () => {
  it("asks with the diff, without the model, and keeps what the user saved in another file", async () => {
    const session = await editing({ a: "a\n", b: "b\n" });
    const { project, server, client, run } = session;
    await run(edit("a", "a", "A"));
    project.write("b", "mine\n");
    await client.prompt(" /Undo ");
    const { title, content } = client.received("session/request_permission")[1].params.toolCall;
    assert.deepEqual(
      [title, content],
      ["Undo: Edit a", [{ type: "diff", path: project.path("a"), oldText: "A\n", newText: "a\n" }]],
    );
    assert.deepEqual([server.requests.length, tree(project.root)], [2, { a: "644 a\n", b: "644 mine\n" }]);

    await say(session, "Next.");
    await say(session, "Again.");
    const [first, second, third] = userTexts(server);
    assert.deepEqual([first, third], ["Go on.", "Again."]);
    assert.match(
      second,
      /^<context>\nSince your last turn the user ran "Undo: Edit a"\..*\nUpdated a\.\n<\/context>\s*Next\.$/,
    );
  });

  it("does nothing when it is denied, or given words", async () => {
    const permission = ({ toolCall }) => (toolCall.title.startsWith("Undo") ? "reject-once" : "allow-once");
    const { project, client, run } = await editing({ a: "a\n" }, { permission });
    await run(edit("a", "a", "A"));
    await client.prompt("/undo");
    await client.prompt("/undo only the tests");
    assert.deepEqual(
      [notices(client), project.read("a")],
      [["Nothing was done: send /undo with nothing after it, or with a run's id."], "A\n"],
    );
  });

  it("goes back a run at a time, and /redo forward again, with a 0755 file 0755 each time", async () => {
    const { project, client, run } = await editing({ s: "1\n" });
    chmodSync(project.path("s"), 0o755);
    await run(edit("s", "1", "2"), shell("echo 3 >> s"));
    await run(patch("*** Update File: s", "*** Move to: bin/s"));
    const seen = [];
    for (const command of ["undo", "undo", "undo", "redo", "redo", "redo", "undo"]) {
      await client.prompt(`/${command}`);
      seen.push(tree(project.root));
    }
    const [first, edited, moved] = [
      { s: "755 1\n" },
      { s: "755 2\n3\n" },
      { bin: "755 folder", "bin/s": "755 2\n3\n" },
    ];
    assert.deepEqual(seen, [edited, first, first, edited, moved, moved, edited]);
    assert.equal(notices(client)[2], "There is nothing to undo in this session.");
  });

  it("leaves a file that the user changed after the run, or in the middle of it", async () => {
    const { project, server, client } = await editing({ a: "a\n", between: "1\n", later: "l\n" });
    const calls = (...pairs) => ({ calls: pairs.map(([name, input]) => ({ name, input })) });
    const userSaves = () => {
      project.write("between", "2\nmine\n");
      return calls(edit("between", "2", "3"));
    };
    server.script(calls(edit("a", "a", "A"), edit("between", "1", "2"), edit("later", "l", "L")), userSaves, {
      text: "Done.",
    });
    await client.prompt("Go on.");
    project.write("later", "mine\n");
    await client.prompt("/undo");
    assert.equal(
      withoutId(notices(client)[0]),
      "Partly undone. Left alone: between, later (undoing it would lose a later change). To try those again, send /undo RUN.",
    );
    assert.deepEqual(tree(project.root), { a: "644 a\n", between: "644 3\nmine\n", later: "644 mine\n" });
  });
});

describe("a run's changes", () => {
  it("can be listed and undone by its id, and the model is told", async () => {
    const session = await editing({ a: "a\n", gone: "g\n" });
    const { project, client, server, cli, run } = session;
    await run(edit("a", "a", "b"), write("brief", "x\n"), shell("rm gone brief; echo c > a"));
    const [{ id: run_id }] = (await cli(["sessions", "checkpoints", client.sessionId, "--json"])).json().items;
    const { call } = localPatches(project.root, session);
    const listed = await call("run_files", { run_id });
    assert.deepEqual(
      listed.files_touched.map(({ operation, path }) => `${operation} ${path}`),
      ["update a", "delete gone"],
    );

    await call("undo_run", { run_id });
    assert.deepEqual(tree(project.root), { a: "644 a\n", gone: "644 g\n" });
    assert.deepEqual([listed.undone, (await call("run_files", { run_id })).undone], [false, true]);
    await assert.rejects(call("undo_run", { run_id }), { message: "That run has no changes left to undo." });
    await say(session, "Next.");
    assert.match(userTexts(server).at(-1), /"Undo: 3 changes"\..*\nUpdated a\.\nCreated gone\./);
  });
});

describe("sessions rewind", () => {
  async function threeRuns() {
    const session = await editing({ f: "0\n" });
    for (const step of [1, 2, 3]) {
      session.server.script({ calls: [{ name: "shell", input: { command: `echo ${step} > f` } }] }, { text: "Done." });
      await session.client.prompt(`Step ${step}`);
    }
    const sessions = (command, ...args) =>
      session.cli(["sessions", command, session.client.sessionId.slice(0, 8), ...args]);
    const { items } = (await sessions("checkpoints", "--json")).json();
    return {
      ...session,
      sessions,
      items,
      rewind: (...args) => sessions("rewind", "--to", items[1].id.slice(0, 8), ...args),
    };
  }

  for (const { what, text, prompts, notice } of [
    { what: "both", text: "1\n", prompts: ["Step 1", "Next."], notice: "The conversation and the files were" },
    { what: "conversation", text: "3\n", prompts: ["Step 1", "Next."], notice: "The conversation was" },
    { what: "FILES", text: "1\n", prompts: ["Step 1", "Step 2", "Step 3", "Next."], notice: "The files were" },
  ]) {
    it(`takes back ${what}, and a replay shows it`, async () => {
      const session = await threeRuns();
      assert.equal((await session.rewind("--what", what)).code, 0);
      await say(session, "Next.");
      const told = userTexts(session.server);
      assert.deepEqual([session.project.read("f"), told.map((message) => message.split("\n").at(-1))], [text, prompts]);
      assert.equal(told.at(-1).includes("Undo: 2 changes"), what === "FILES");

      const later = await session.acp();
      await later.load(session.client.sessionId);
      assert.equal(later.text("user_message_chunk"), "Step 1Step 2Step 3Next.");
      assert.deepEqual(notices(later), [`${notice} rewound to before "Step 2".`]);
    });
  }

  it("changes nothing in a dry run, or when the user has edited a file since", async () => {
    const { project, sessions, items, rewind } = await threeRuns();
    assert.deepEqual(
      items.map(({ prompt, file_count }) => `${prompt}: ${file_count}`),
      ["Step 3: 1", "Step 2: 1", "Step 1: 1"],
    );
    assert.equal(
      (await rewind("--dry-run")).stdout,
      'Would rewind to before "Step 2".\nThe model would forget 2 runs.\nupdate f\n@@ -1,1 +1,1 @@\n-3\n+1\nDry run: 1 file would change.\n',
    );
    project.write("f", "mine\n");
    assert.equal((await rewind()).code, 7);
    assert.deepEqual([project.read("f"), (await sessions("checkpoints", "--json")).json().items], ["mine\n", items]);
  });
});
