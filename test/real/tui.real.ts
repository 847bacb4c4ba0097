import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { smallTable } from "../agent/mcp/servers.ts";
import { withServer } from "../app/serving.ts";
import { afterTest } from "../support/cleanup.ts";
import { PALYRA, palyraHome } from "../support/home.ts";
import { isRunning, pidIn } from "../support/processes.ts";
import { until } from "../support/until.ts";

const READY = /Enter confirms · Esc stops/;
const touch = { calls: [{ name: "shell", input: { command: "touch made" } }] };

/** Bare `palyra` in a tmux server of the test's own, under a shell that then reports how it left the terminal. */
async function inTerminal(user, args = [], nodeArgs = [], { earlierCommand = ":", ready = / · \S+\/\S+/ } = {}) {
  const { env, home, project } = user;
  const tmux = (...words) => execFileSync("tmux", ["-u", "-S", home.path("tmux"), ...words], { env, encoding: "utf8" });
  const script = `${earlierCommand}; before=$(stty -g); sh -c 'echo $$ >"$HOME/pid"; exec "$@"' sh "$@"; code=$?
    [ "$before" = "$(stty -g)" ] && echo "restored, exit $code"; cat`;
  const command = ["sh", "-c", script, "sh", process.execPath, ...nodeArgs, PALYRA, ...args];
  tmux("new-session", "-d", "-x", "90", "-y", "40", "-c", project.root, ...command);
  afterTest(() => tmux("kill-server"));
  const screen = () => tmux("capture-pane", "-p").trimEnd();
  const shows = (pattern) =>
    until(() => pattern.test(screen())).catch(() => assert.fail(`No ${pattern} in:\n${screen()}`));
  const keys = (...names) => tmux("send-keys", ...names);
  const enter = (text) => keys("-l", `${text}\r`);
  const flag = (name) => tmux("display-message", "-p", `#{${name}}`).trim();
  const pid = () => Number(readFileSync(home.path("pid"), "utf8"));
  await shows(ready);
  return { tmux, screen, shows, keys, enter, flag, pid };
}

describe("the terminal interface, in tmux", () => {
  it("sends a paste, a completed file and a command's output as one prompt", async () => {
    const user = await palyraHome({ files: { "src/my notes.txt": "remember the milk\n" } });
    const { tmux, keys, enter, shows } = await inTerminal(user);
    user.server.script({ text: "**Got** it." });
    enter("!echo from-$((40 + 2)); exit 3");
    await shows(/│ from-42\n {2}✗ Exit code 3\./);
    tmux("set-buffer", "Fix this:\nTypeError\n");
    tmux("paste-buffer", "-p");
    keys("in @myno");
    await shows(/→ src\/my notes\.txt/);
    keys("Tab", "Enter");
    await shows(/ {2}Got it\.[^]*context \d+% · cost unknown/);
    const sent = user.server.requests[0].messages[0].parts.join("\n");
    assert.match(sent, /Fix this:\nTypeError\nin @"src\/my notes\.txt"/);
    assert.match(sent, /remember the milk/);
    assert.match(sent, /from-42\n\[Exit code 3\.\]/);
  });

  it("keeps a prompt while the gateway is away, goes on when it is back, and leaves without it", async () => {
    const user = await withServer();
    const { keys, enter, shows } = await inTerminal(user, ["--gateway", user.url]);
    user.server.script(touch, { text: "Back." });
    enter("Go.");
    await shows(READY);
    user.served.child.kill("SIGKILL");
    await shows(/Lost the connection/);
    const { child } = await user.restart();
    await shows(/Connected to the gateway again[^]*The run was interrupted/);
    child.kill("SIGKILL");
    await shows(/interrupted[^]*Lost the connection/);
    enter("Again.");
    await shows(/Not sent[^]*Again\./);
    const last = await user.restart();
    await shows(/Not sent[^]*Connected/);
    keys("Enter");
    await shows(/› Again\.\s+Back\./);
    last.child.kill("SIGKILL");
    await shows(/Back\.[^]*Lost the connection/);
    enter("/exit");
    await shows(/restored, exit 0/);
  });

  it("completes the user's own commands and skills, also one that was saved a moment ago", async () => {
    const skill = "---\ndescription: Ships \u001b[2J it\n---\nRun the checks.";
    const user = await palyraHome({ files: { ".agents/skills/release/SKILL.md": skill } });
    const { keys, shows } = await inTerminal(user);
    keys("/rel");
    await shows(/→ release +Ships/);
    user.project.write(".palyra/commands/triage.md", "Sort issue $1.");
    user.server.script({ text: "Sorted." });
    keys("C-c", "/tria");
    await shows(/→ triage +Sort issue/);
    keys("Tab", "12", "Enter");
    await shows(/Sorted\./);
    assert.match(user.server.requests[0].messages[0].parts.join("\n"), /Sort issue 12\./);
  });

  it("rings, shows the diff, and applies it once allowed", async () => {
    const user = await palyraHome({ files: { "a.txt": "old\n" } });
    const { tmux, keys, enter, shows, flag } = await inTerminal(user);
    const input = { path: "a.txt", old_text: "old", new_text: "new" };
    user.server.script({ calls: [{ name: "edit_file", input }] }, { text: "Changed." });
    enter("Go");
    await shows(READY);
    assert.equal(flag("window_bell_flag"), "1");
    assert.ok(tmux("capture-pane", "-p", "-e").includes("\u001b[32m+new"));
    keys("Enter");
    await shows(/Changed\./);
    assert.equal(readFileSync(user.project.path("a.txt"), "utf8"), "new\n");
  });

  it("steers with what is typed at a question, keeps a draft, and denies with a reason", async () => {
    const user = await palyraHome();
    const { keys, enter, shows } = await inTerminal(user);
    user.server.script(touch, { text: "Fine." });
    enter("Go");
    await shows(READY);
    keys("y", "Enter", "Enter", "draft");
    await shows(/› y \(queued\)[^]*Tab comes here/);
    keys("Tab");
    await shows(READY);
    keys("Up", "Enter", "not today", "Enter");
    await shows(/not today[^]*› y\n[^]*Fine\.[^]* {2}draft/);
    assert.equal(user.project.has("made"), false);
    assert.match(JSON.stringify(user.server.requests[1].messages), /not today/);
  });

  it("keeps messages that are too late to steer a run, and sends them when it has ended", async () => {
    const config = `[[hooks.run_end]]\ncommand = "touch ~/started; until [ -e ~/go ]; do sleep 0.05; done"\n`;
    const user = await palyraHome({ config });
    const { enter, shows } = await inTerminal(user);
    user.server.script({ text: "First." }, { text: "Second." }, { text: "Third." });
    enter("Go");
    await until(() => user.home.has("started"));
    enter("Late");
    await shows(/› Late \(queued\)/);
    enter("Later");
    await shows(/› Late \(queued\)\s+› Later \(queued\)/);
    user.home.write("go", "");
    await shows(/^(?![^]*queued)[^]*First\.[^]*› Late\n[^]*Second\.[^]*› Later\n[^]*Third\./);
  });

  it("drops a question that is answered elsewhere, and stops a run on Escape", async () => {
    const user = await palyraHome();
    const { keys, enter, shows, screen } = await inTerminal(user);
    user.server.script(touch, { text: "Half", hang: true });
    enter("Go");
    await shows(/Allow once/);
    const [{ id }] = (await user.cli(["approvals", "list", "--json"])).json().items;
    await user.cli(["approvals", "decide", id, "--decision", "allow"]);
    await shows(/Half/);
    assert.doesNotMatch(screen(), /Allow once/);
    keys("Escape");
    await shows(/The run was cancelled\./);
  });

  it("applies a pasted patch with its tabs and its last spaces", async () => {
    const user = await palyraHome({ files: { Makefile: "all:\n" } });
    const { tmux, keys, shows } = await inTerminal(user, ["--mode", "accept-edits"]);
    tmux("set-buffer", "/patch\n--- a/Makefile\n+++ b/Makefile\n@@ -1 +1,2 @@\n all:\n+\techo hi  ");
    tmux("paste-buffer", "-p");
    await shows(/echo hi/);
    keys("Enter");
    await until(() => user.project.read("Makefile") !== "all:\n");
    assert.equal(user.project.read("Makefile"), "all:\n\techo hi  \n");
  });

  it("keeps a pasted patch's last spaces in the line-based chat too", async () => {
    const user = await palyraHome({ files: { "a.md": "a\n" } });
    const args = ["agent", "interactive", "--mode", "accept-edits"];
    const { tmux, keys, shows } = await inTerminal(user, args, [], { ready: /^>/m });
    tmux("set-buffer", "/patch\n--- a/a.md\n+++ b/a.md\n@@ -1 +1,2 @@\n a\n+break  ");
    tmux("paste-buffer", "-p");
    await shows(/break/);
    keys("Enter");
    await until(() => user.project.read("a.md") !== "a\n");
    assert.equal(user.project.read("a.md"), "a\nbreak  \n");
  });

  it("says at a login what a blank key does", async () => {
    const user = await palyraHome({ format: null });
    await user.cli(["auth", "login", "openai"], { stdin: "stored-key" });
    const ready = /API key \(Enter keeps the stored one\):/;
    const { keys, shows } = await inTerminal(user, ["auth", "login", "openai", "--model", "other"], [], { ready });
    keys("Enter");
    await shows(/Saved\. The default model is openai\/other/);
    assert.match(user.home.read("state/credentials.json"), /stored-key/);
  });

  it("continues the user's chat and not a later script, and keeps an unknown command as the draft", async () => {
    const user = await palyraHome();
    user.server.script({ text: "About pears." }, { text: "About plums." });
    const client = await user.session();
    await client.prompt("First");
    await user.cli(["agent", "run", "--mode", "accept-edits", "--prompt", "Second"]);
    const { enter, shows } = await inTerminal(user, ["--continue"]);
    await shows(/About pears\.[^]*ask · /);
    enter("/nwe session");
    await shows(/Unknown command \/nwe\. The nearest are \/new,[^]*\/nwe session/);
    assert.equal(user.server.requests.length, 2);
  });

  it("continues a session, and picks the mode, the model and another session", async () => {
    const user = await palyraHome();
    user.server.script({ text: "About pears." }, { text: "About plums." });
    for (const prompt of ["First", "Second"]) await user.cli(["agent", "run", "--prompt", prompt]);
    const { keys, enter, shows } = await inTerminal(user, ["--continue", "--mode", "plan"]);
    await shows(/› Second\n\n {2}About plums\.[^]*plan · /);
    enter("/mode");
    await shows(/→ plan ✓/);
    enter("accept");
    await shows(/accept-edits · /);
    keys("/");
    await shows(/→ help/);
    enter("model");
    await shows(/Type to search/);
    enter("deterministic/default");
    await shows(/accept-edits · deterministic/);
    enter("/sessions");
    await shows(/First/);
    enter("pears");
    await shows(/› First\n\n {2}About pears\./);
    keys("C-d");
    await shows(/restored, exit 0/);
  });

  it("starts a session's MCP servers at once, and ends them when it is left", async () => {
    const user = await palyraHome({ config: smallTable("small") });
    const { enter, shows } = await inTerminal(user);
    const first = await pidIn(user.project, "small.pid");
    enter("/new");
    await until(() => ![0, first].includes(Number(user.project.read("small.pid"))));
    const second = await pidIn(user.project, "small.pid");
    assert.equal(isRunning(first), false);
    enter("/exit\r/new");
    await shows(/restored, exit 0/);
    assert.equal(isRunning(second), false);
  });

  it("stays open while the settings are broken, and works again once they are fixed", async () => {
    const user = await palyraHome();
    const { keys, enter, shows } = await inTerminal(user);
    user.server.script(touch, { text: "Finished." });
    enter("Go");
    await shows(READY);
    const config = user.home.read("config/config.toml");
    user.home.write("config/config.toml", `max_step = 1\n${config}`);
    keys("Enter");
    await shows(/Unrecognized key: "max_step"/);
    user.home.write("config/config.toml", config);
    enter("Again");
    await shows(/Finished\./);
  });

  it("runs the user's own command as theirs, not as the agent's", async () => {
    const user = await palyraHome({ files: { ".mcp.json": '{"mcpServers":{}}' } });
    const { enter, shows } = await inTerminal(user);
    enter(`!"${process.execPath}" "${PALYRA}" trust grant`);
    await shows(/is trusted/);
  });

  it("keeps the user's earlier output, and prints the transcript again only when asked", async () => {
    const user = await palyraHome({ config: "[approvals]\nenable_full_access = true" });
    const earlierCommand = "seq -f 'mine %g.' 60";
    const { tmux, keys, enter, shows } = await inTerminal(user, ["--mode", "full-access"], [], { earlierCommand });
    const count = (pattern) => tmux("capture-pane", "-p", "-J", "-S", "-").match(pattern)?.length ?? 0;
    const resize = (columns, rows) => {
      tmux("resize-window", "-x", String(columns), "-y", String(rows));
      return shows(new RegExp(`\n─{${columns}}\n *\n─{${columns}}\n`));
    };
    await resize(100, 40);
    assert.deepEqual([count(/mine \d+\./g), count(/\/help lists/g)], [60, 1]);

    user.server.script(
      { calls: [{ name: "shell", input: { command: "seq -f 'folded %g.' 30" } }] },
      { text: Array.from({ length: 80 }, (_, row) => `- reply ${row + 1}.`).join("\n") },
    );
    enter("Go");
    await shows(/reply 80\.[^]*context \d+%/);
    for (const [columns, rows] of [
      [70, 40],
      [110, 30],
      [120, 45],
    ])
      await resize(columns, rows);
    assert.deepEqual([count(/mine \d+\./g), count(/reply 1\./g), count(/reply 80\./g)], [60, 1, 1]);
    for (let row = 1; row <= 80; row++) assert.ok(count(new RegExp(`reply ${row}\\.`, "g")), `reply ${row}`);

    assert.equal(count(/folded 15\./g), 0);
    keys("C-o");
    await until(() => count(/folded 15\./g) === 1);
    enter("/new");
    await shows(/\/help lists/);
    assert.deepEqual([count(/mine \d+\./g), count(/reply 1\./g)], [60, 2]);
  });

  it("keeps earlier output, and loses no reply, when a question was taller than the screen", async () => {
    const user = await palyraHome();
    const { tmux, keys, enter, shows } = await inTerminal(user, [], [], { earlierCommand: "echo mine." });
    const command = `touch made${"\n: filler".repeat(70)}`;
    const text = Array.from({ length: 50 }, (_, row) => `- reply ${row + 1}.`).join("\n");
    user.server.script({ calls: [{ name: "shell", input: { command } }] }, { text });
    enter("Go");
    await shows(READY);
    keys("Enter");
    await shows(/reply 50\./);
    const all = tmux("capture-pane", "-p", "-S", "-");
    assert.match(all, /^mine\./);
    assert.equal(new Set(all.match(/reply \d+\./g)).size, 50);
  });

  it("survives escape codes, wide characters and resizing", async () => {
    const user = await palyraHome({ config: "[approvals]\nenable_full_access = true" });
    const { tmux, enter, shows, flag } = await inTerminal(user, ["--mode", "full-access"]);
    const command = String.raw`printf '\033]2;taken\007\033[?1049h日本語\tout\n'`;
    user.server.script(
      { calls: [{ name: "shell", input: { command } }] },
      { text: `\u001b]2;taken\u0007 &#27;[?1049h ${"漢字🙂".repeat(30)} End.` },
    );
    enter("Go");
    await shows(/│ .*日本語 +out[^]*End\./);
    for (const width of [31, 5, 70]) {
      tmux("resize-window", "-x", String(width));
      await shows(width > 5 ? new RegExp(`End\\.[^]*\n─{${width}}\n`) : /\n─{4}…\n/);
    }
    assert.notEqual(flag("pane_title"), "taken");
    assert.equal(flag("alternate_on"), "0");
  });

  for (const [signal, code] of [
    ["SIGTERM", 0],
    ["SIGHUP", 0],
    ["SIGUSR2", 1],
  ]) {
    it(`gives the terminal back in mid-run on ${code ? "an uncaught error" : signal}`, async () => {
      const user = await palyraHome();
      writeFileSync(user.home.path("fault.cjs"), 'process.on("SIGUSR2", () => { throw new Error("A fault"); });');
      const { enter, shows, flag, pid } = await inTerminal(user, [], ["--require", user.home.path("fault.cjs")]);
      user.server.script({ text: "Half", hang: true });
      enter("Go");
      await shows(/Half/);
      process.kill(pid(), signal);
      await shows(new RegExp(`Half[^─]*${code ? "A fault[^]*" : ""}restored, exit ${code}`));
      assert.equal(flag("cursor_flag"), "1");
    });
  }
});

describe("palyra with no terminal", () => {
  it("points at agent run, and still names a mistyped command", async () => {
    const { cli } = await palyraHome();
    const [bare, mistyped] = await Promise.all([cli(["--continue"]), cli(["sesions", "list", "--limit", "1"])]);
    assert.deepEqual([bare.code, mistyped.code], [2, 2]);
    assert.match(bare.stderr, /use palyra agent run/);
    assert.equal(mistyped.stderr, "error: unknown command 'sesions'\n(Did you mean sessions?)\n");
  });
});
