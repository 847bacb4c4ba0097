import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { plainSentence, subjectOf } from "../../extension/approvals/wording.ts";
import { REFERENCE } from "../agent/mcp/servers.ts";
import { withServer } from "../app/serving.ts";
import { folder } from "../support/folder.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";
import { editorWindow } from "./window.ts";

const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join("");
const write = (path, content) => ({ calls: [{ name: "write_file", input: { path, content } }] });
const HELD_END = `[[hooks.run_end]]\ncommand = "touch ~/started; until [ -e ~/go ]; do sleep 0.05; done"\n`;
const lastHeard = ({ server }) => JSON.stringify(server.requests.at(-1).messages);

describe("the extension's chat", () => {
  it("shows the same transcript live and after a reload", async () => {
    const home = await palyraHome({ files: { "my notes.txt": "a\n" } });
    home.server.script({
      thinking: "Hm.",
      text: ["Read", "ing."],
      calls: [{ name: "list_files", input: { path: "." } }],
    });
    home.server.script({ text: "Done." });
    const memory = {};
    const first = editorWindow(home, { memory });
    const uri = pathToFileURL(home.project.path("my notes.txt")).href;
    await first.chat.send([
      { type: "text", text: "Look" },
      { type: "resource_link", uri, name: "my notes.txt" },
    ]);
    await first.reaches("ready");
    assert.deepEqual(
      first.items().map(({ kind }) => kind),
      ["user", "thinking", "answer", "tool", "answer"],
    );
    assert.deepEqual(first.items("user")[0].attachments, [{ kind: "file", id: uri, label: "my notes.txt" }]);
    assert.equal(first.items("tool")[0].output, "my notes.txt");
    await first.agent.stop();

    const second = editorWindow(home, { memory });
    await second.reaches("ready");
    assert.deepEqual(second.items(), first.items());
    assert.equal(second.chat.status().title, "Look my notes.txt");
  });

  it("applies the hunks that are kept, tells the model, and undoes the run", async () => {
    const home = await palyraHome({ files: { "a.txt": numbered(30) } });
    const changed = numbered(30).replace("line 2\n", "two\n").replace("line 25\n", "twenty-five\n");
    home.server.script(
      { calls: [{ name: "edit_file", input: { path: "a.txt", old_text: numbered(30), new_text: changed } }] },
      { text: "Done." },
    );
    const memory = {};
    const window = editorWindow(home, { memory });
    await window.send("Edit");
    const { approval, changes } = await window.card();
    window.inbox.mark(approval.id, changes[0].hunks[1].id, "rejected");
    await window.inbox.answer(approval.id, "allow-once");
    const { runId } = await until(() => window.items("changes")[0]);
    assert.equal(home.project.read("a.txt"), numbered(30).replace("line 2\n", "two\n"));
    assert.match(lastHeard(home), /kept 1 of the 2 hunks in a\.txt/);
    assert.deepEqual(
      window.items("tool")[0].changes[0].hunks.map(({ kept }) => kept),
      [true, false],
    );

    await window.reaches("ready");
    await window.chat.command(`/undo ${runId}`);
    await window.inbox.answer((await window.card()).approval.id, "allow-once");
    await window.reaches("ready");
    assert.equal(home.project.read("a.txt"), numbered(30));

    await window.agent.stop();
    const reloaded = editorWindow(home, { memory });
    await reloaded.reaches("ready");
    const [{ added, removed, hunks }] = reloaded.items("tool")[0].changes;
    assert.deepEqual([added, removed, hunks.map(({ kept }) => kept)], [1, 1, [true, false]]);
  });

  it("lists another process's approval, and passes on the reason for a denial", async () => {
    const home = await palyraHome();
    home.server.script({ calls: [{ name: "shell", input: { command: "touch x" } }] }, { text: "Fine." });
    const { inbox } = editorWindow(home);
    const zed = await home.session();
    const turn = zed.prompt("Touch");
    const { approval, isOwn, card } = await until(() => inbox.all()[0]);
    assert.equal(isOwn, false);
    assert.deepEqual(
      card.choices.map(({ id }) => id),
      ["allow-session", "allow-always", "reject-always"],
    );
    assert.match(plainSentence(card.choices[0].label), /^Allow .*“.+” in this session$/);
    await inbox.answer(approval.id, "reject-once", "Use mkdir.");
    await turn;
    assert.match(lastHeard(home), /Use mkdir\./);
    assert.deepEqual(inbox.all(), []);
  });

  it("shows an MCP tool's arguments before it is allowed", async () => {
    const config = `[mcp_servers.ref]\ncommand = ${JSON.stringify(process.execPath)}\nargs = [${JSON.stringify(REFERENCE)}]`;
    const home = await palyraHome({ config });
    const input = { name: "mcp__ref__echo", arguments: { message: "hi" } };
    home.server.script({ calls: [{ name: "call_tool", input }] });
    const window = editorWindow(home);
    await window.send("Echo");
    assert.equal((await window.card()).output, '{\n  "message": "hi"\n}');
    assert.equal(subjectOf(window.inbox.all()[0].approval), 'Use echo of ref with {"message":"hi"}');
  });

  it("clears its card when the command line answers", async () => {
    const home = await palyraHome();
    home.server.script(write("a.txt", "a\n"), { text: "Done." });
    const window = editorWindow(home);
    await window.send("Write");
    await home.cli(["approvals", "decide", (await window.card()).approval.id, "--decision", "allow"]);
    await until(() => window.inbox.all().length === 0 && window.items("changes")[0]);
    assert.equal(window.items("tool")[0].approval, undefined);
  });

  it("steers a run, and shows that message once", async () => {
    const home = await palyraHome();
    home.server.script(write("a.txt", "a\n"), { text: "Heard." });
    const window = editorWindow(home);
    await window.send("Write");
    const { approval } = await window.card();
    await window.send("Be brief");
    await window.inbox.answer(approval.id, "reject-once");
    await window.reaches("ready");
    assert.match(lastHeard(home), /Be brief/);
    assert.deepEqual(window.lines(), ["user: Write", "tool: Create a.txt", "user: Be brief", "answer: Heard."]);
  });

  for (const whose of ["its own", "another client's"]) {
    it(`sends a message that is too late for ${whose} run as the next prompt`, async () => {
      const user = await withServer({ config: HELD_END });
      const window = editorWindow({ ...user, env: { ...user.env, PALYRA_GATEWAY: user.url } });
      user.server.script({ text: "First." }, { text: "Second." });
      if (whose === "its own") await window.send("Go.");
      else {
        await window.chat.newSession();
        await user.remote.startRun({ session_id: window.chat.current.id, prompt: [{ type: "text", text: "Go." }] });
      }
      await until(() => user.home.has("started") && window.lines().includes("answer: First."));
      const sent = window.send("Late.");
      await until(() => window.lines().some((line) => line.includes("Waiting for the run_end hook")));
      user.home.write("go", "");
      await sent;
      await until(() => window.lines().includes("answer: Second."));
      assert.deepEqual(
        window.lines().filter((line) => /^(user|answer):/.test(line)),
        ["user: Go.", "answer: First.", "user: Late.", "answer: Second."],
      );
    });
  }

  it("lets a run go on behind a new session", async () => {
    const home = await palyraHome();
    home.server.script(write("a.txt", "a\n"), { text: "Done." });
    const window = editorWindow(home);
    await window.send("Write");
    const { approval } = await window.card();
    const behind = window.chat.current;
    await window.chat.newSession();
    assert.deepEqual(window.lines(), []);
    await window.inbox.answer(approval.id, "allow-once");
    await until(() => !behind.isRunning && behind.transcript.page().items.length === 4);
    await window.chat.open(behind);
    assert.deepEqual(window.lines(), ["user: Write", "tool: Create a.txt", "answer: Done.", "changes: a.txt"]);
  });

  it("starts a session in the root that is active when it is first used, with the mode that was picked", async () => {
    const home = await palyraHome();
    const other = folder();
    const roots = [home.project.root, other.root];
    home.server.script(write("x.ts", "b\n"), { text: "Done." }, { text: "Still here." });
    const window = editorWindow(home, { roots });
    await window.reaches("ready");
    await window.chat.current.pick("mode", "accept-edits");
    roots.reverse();
    await window.run("Write");
    assert.deepEqual([home.project.has("x.ts"), other.has("x.ts")], [false, true]);

    roots.reverse();
    await window.run("More");
    assert.match(window.items("notice")[0].text, /^This session works in .+, and the active file is in .+\.$/);
  });

  it("asks for a model first, and offers a new key when one is refused", async () => {
    const { server } = await palyraHome();
    const window = editorWindow(await palyraHome({ format: null }));
    await window.reaches("setup");
    await assert.rejects(window.send("Hi"), { message: "Set up a model first." });

    const login = { provider: "custom", base_url: `${server.url}/v1`, model: "m", api_key: "wrong" };
    await window.chat.useModel((await (await window.chat.connection()).call("auth.login", login)).model);
    server.expectRejection(/Incorrect API key/);
    await window.run("Hi");
    assert.deepEqual(
      window.items("notice").map(({ remedies }) => remedies.map(({ label }) => label)),
      [["Enter an API Key", "Try Again"]],
    );
  });

  it("gives up on an agent that keeps crashing, and says why", async () => {
    const broken = folder({ "broken.js": 'console.error("No such luck."); process.exit(3);' });
    const window = editorWindow(await palyraHome(), { override: broken.path("broken.js") });
    await window.reaches("stopped");
    assert.equal(window.log.filter((line) => line.startsWith("Running")).length, 4);
    assert.deepEqual(window.lines(), ["notice: It ended with code 3. No such luck."]);
  });

  it("notices the end of an agent whose own child still holds its pipes", async () => {
    const child = "setInterval(() => console.error(), 50); process.stderr.on('error', () => process.exit())";
    const start = `spawn(process.execPath, ["-e", "${child}"], { stdio: "inherit" })`;
    const wrapper = folder({ "wrapper.cjs": `require("node:child_process").${start}; process.exit(3);` });
    const window = editorWindow(await palyraHome(), { override: wrapper.path("wrapper.cjs") });
    await window.reaches("stopped");
    assert.deepEqual(window.lines(), ["notice: It ended with code 3."]);
  });

  it("tells a wrong setting from a crash, and offers the file that has it", async () => {
    const own = await palyraHome({ config: "model = " });
    const project = await palyraHome({ files: { ".palyra/config.toml": "model = " } });
    for (const [home, file] of [
      [own, own.env.PALYRA_CONFIG],
      [project, project.project.path(".palyra/config.toml")],
    ]) {
      const { chat, reaches } = editorWindow(home);
      await reaches("misconfigured");
      assert.equal(chat.status().remedies[0].label, "Open config.toml");
      assert.equal(await chat.faultyConfig(), file);
    }
  });

  it("leaves no call open when the agent does not come back", async () => {
    const home = await palyraHome();
    home.server.script(write("a.txt", "a\n"));
    const window = editorWindow(home);
    await window.send("Write");
    await window.card();
    home.home.write("config/config.toml", "model = ");
    window.agent.restart();
    await window.reaches("misconfigured");
    const [{ status, approval }] = window.items("tool");
    assert.deepEqual([status, approval], ["failed", undefined]);
  });

  it("names a program that does not exist", async () => {
    const window = editorWindow(await palyraHome(), { override: ' "/no such/palyra" ' });
    await window.reaches("stopped");
    assert.match(window.lines()[0], /^notice: \/no such\/palyra could not be started \(.*ENOENT\)\.$/);
  });
});
