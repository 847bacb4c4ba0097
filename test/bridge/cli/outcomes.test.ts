import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const shell = (command) => ({ calls: [{ name: "shell", input: { command } }] });
const GIVES_UP = { text: "Sorry, I cannot." };
const PATCH = "/patch\n*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch";

async function userWhoDenies(pattern, options) {
  const user = await palyraHome(options);
  user.project.write(".palyra/config.toml", `[approvals.deny]\ncommand = [${JSON.stringify(pattern)}]`);
  return { ...user, run: (...args) => user.cli(["agent", "run", "--prompt", "Go.", ...args]) };
}

describe("a script's run in which a call is denied", () => {
  it("is blocked and exits 6, though the model ends politely", async () => {
    const { run, server } = await userWhoDenies("touch *");
    for (let each = 0; each < 3; each++) server.script(shell("touch a"), GIVES_UP);
    const message = "The run is blocked, as this was denied: touch a.";

    const plain = await run();
    assert.deepEqual([plain.code, plain.stdout], [6, "Sorry, I cannot.\n"]);
    assert.equal(plain.stderr, `$ touch a\n  This call was denied. A rule denies \`touch *\`.\npalyra: ${message}\n`);
    const json = await run("--json");
    assert.deepEqual([json.code, json.json().status, json.json().error], [6, "blocked", { kind: "denied", message }]);
    const ndjson = await run("--ndjson");
    const last = JSON.parse(ndjson.stdout.trim().split("\n").at(-1));
    assert.deepEqual([ndjson.code, last.kind, last.message], [6, "blocked", message]);
  });

  it("is blocked though the model goes on to do something else", async () => {
    const { run, server } = await userWhoDenies("touch *");
    server.script(shell("touch a"), shell("echo a"), { text: "All done." });
    assert.equal((await run()).code, 6);
  });

  it("is blocked in plan mode too, where a rule denies it", async () => {
    const { run, server } = await userWhoDenies("ls *");
    server.script(shell("ls src"), GIVES_UP);
    assert.equal((await run("--mode", "plan")).code, 6);
  });

  it("is blocked by a subagent's call, and tells the parent so", async () => {
    const { run, server } = await userWhoDenies("touch *");
    const delegate = { calls: [{ name: "delegate", input: { task: "Make a." } }] };
    server.script(delegate, shell("touch a"), { text: "All good." }, { text: "Done." });
    assert.equal((await run()).code, 6);
    assert.match(toolResults(server)[0], /^The subagent did not finish\. .*denied: touch a\./);
  });

  it("never gives a subagent's words as the answer", async () => {
    const { run, server } = await userWhoDenies("touch *");
    const delegate = { text: "I will delegate.", calls: [{ name: "delegate", input: { task: "Look." } }] };
    server.script(delegate, { text: "All good." }, { status: 401 });
    const { status, text } = (await run("--json")).json();
    assert.deepEqual([status, text], ["failed", "I will delegate."]);
  });

  it("is blocked by a hook, unless the same call is then let through", async () => {
    const config = `[[hooks.before_tool]]\ncommand = "test -e ~/seen || { touch ~/seen; exit 1; }"`;
    const [once, twice] = await Promise.all([palyraHome({ config }), palyraHome({ config })]);
    once.server.script(shell("ls"), GIVES_UP);
    twice.server.script(shell("ls"), shell("ls"), { text: "Done." });
    const runs = await Promise.all([once, twice].map(({ cli }) => cli(["agent", "run", "--prompt", "Go."])));
    assert.deepEqual([runs[0].code, runs[1].code], [6, 0]);
  });

  it("is not blocked by a command that a hook then lets through, whatever its exit code", async () => {
    const config = `[[hooks.before_tool]]\ncommand = "test -e ~/seen || { touch ~/seen; exit 1; }"`;
    const { cli, server } = await palyraHome({ config });
    server.script(shell("ls missing"), shell("ls missing"), { text: "It is not there." });
    assert.equal((await cli(["agent", "run", "--prompt", "Go."])).code, 0);
  });

  it("is blocked though another call with the same title is let through", async () => {
    const config = `[[hooks.before_tool]]\ncommand = "test -e ~/seen || { touch ~/seen; exit 1; }"`;
    const { cli, server } = await palyraHome({ config });
    const remember = (end) => ({
      calls: [{ name: "remember", input: { text: `${"Run the tests. ".repeat(30)}${end}` } }],
    });
    server.script(remember("Then deploy."), remember("Then rest."), { text: "Both are noted." });
    assert.equal((await cli(["agent", "run", "--mode", "auto", "--prompt", "Go."])).code, 6);
  });

  it("is blocked when somebody else denies its approval", async () => {
    const { cli, server } = await palyraHome();
    server.script(shell("touch a"), GIVES_UP);
    const running = cli(["agent", "run", "--wait-for-approval", "1m", "--prompt", "Go."]);
    const { id } = await until(async () => (await cli(["approvals", "list", "--json"])).json().items[0]);
    await cli(["approvals", "decide", id, "--decision", "deny"]);
    assert.equal((await running).code, 6);
  });

  it("does not block the session's next run", async () => {
    const { run, server } = await userWhoDenies("touch *");
    server.script(shell("touch a"), GIVES_UP, { text: "Hello." });
    assert.deepEqual([(await run("--session-key", "k")).code, (await run("--session-key", "k")).code], [6, 0]);
  });

  it("fails a script that pipes its prompts, and not a chat in an editor", async () => {
    const { cli, session, server } = await userWhoDenies("touch *");
    server.script(shell("touch a"), GIVES_UP, shell("touch a"), GIVES_UP);
    assert.equal((await cli(["agent", "interactive"], { stdin: "Go.\n" })).code, 6);
    assert.deepEqual(await (await session()).prompt("Go."), { stopReason: "end_turn" });
  });
});

describe("a script's slash command", () => {
  const cases = [
    ["a patch that applies", 0, "old\n", "accept-edits", PATCH],
    ["a patch that does not match", 7, "other\n", "accept-edits", PATCH],
    ["a patch in plan mode", 6, "old\n", "plan", PATCH],
    ["/patch with no patch", 1, "old\n", "accept-edits", "/patch"],
    ["/undo with a wrong argument", 1, "old\n", "accept-edits", "/undo all of it"],
    ["/init in plan mode", 6, "old\n", "plan", "/init"],
    ["/init with an argument", 1, "old\n", "accept-edits", "/init now"],
  ];
  for (const [name, code, text, mode, prompt] of cases) {
    it(`exits ${code} for ${name}`, async () => {
      const { cli, project } = await palyraHome({ files: { "a.txt": text } });
      const result = await cli(["agent", "run", "--mode", mode, "--prompt", prompt]);
      assert.deepEqual([result.code, project.read("a.txt")], [code, code === 0 ? "new\n" : text]);
    });
  }

  it("fails a script that pipes it", async () => {
    const { code, stderr } = await (await palyraHome()).cli(["agent", "interactive"], { stdin: "/patch\n" });
    assert.deepEqual([code, stderr], [1, "Nothing was done: put a patch after /patch.\n"]);
  });
});
