import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { systemClock } from "../../../core/base/clock.ts";
import { smallTable } from "../../agent/mcp/servers.ts";
import { steps } from "../../services/usage/priced-home.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";
import { call, clockAt, edit, git, heldReply, routineHome, write } from "./home.ts";

const done = { text: "Done." };
const shell = (command) => call("shell", { command });
const paths = ({ diff }, project) => diff.map(({ path }) => path.slice(project.root.length + 1));
const pending = (own) => until(async () => (await own.call("approvals.list", { pending: true })).items[0]);

describe("a routine's run", () => {
  it("installs, tests and fixes in a clone, and leaves the checkout as it was", async () => {
    const files = {
      ".gitignore": "node_modules\n*.local\n",
      "sum.js": "module.exports = (a, b) => a - b;\n",
      "test.js": 'require("assert").equal(require("./sum")(require("two"), 1), 3);\n',
    };
    const { server, project, own, json } = await routineHome({ files });
    project.write("sum.js", "uncommitted\n");
    project.write("conf/app.local", "copied");
    const before = git(project.root, "status", "--porcelain", "--branch");
    const setup = 'mkdir node_modules && echo "module.exports = 2" > node_modules/two.js && cat conf/app.local > lock';
    const flags = ["--setup", setup, "--copy", "**/*.local", "--allow", "node test.js", "--mode", "accept-edits"];
    await json(["routines", "upsert", "--name", "job", "--prompt", "Fix it.", ...flags]);
    const fix = call("edit_file", { path: "sum.js", old_text: "a - b", new_text: "a + b" });
    server.script(shell("node test.js"), fix, shell("node test.js"), { text: "Fixed the sign." });

    const { id, status, summary, noteworthy } = await json(["routines", "run-now", "job"]);
    assert.deepEqual([status, summary, noteworthy], ["completed", "Fixed the sign.", true]);
    const review = await own.call("executions.review", { id });
    assert.deepEqual(paths(review, project), ["sum.js"]);
    assert.deepEqual(
      review.commands.map(({ command, exit_code }) => [command, exit_code]),
      [
        [setup, 0],
        ["node test.js", 1],
        ["node test.js", 0],
      ],
    );
    assert.equal(project.read("sum.js"), "uncommitted\n");
    assert.equal(git(project.root, "status", "--porcelain", "--branch"), before);
  });

  it("starts from its base, in its own folder of the repository, and cannot push", async () => {
    const { server, project, create, runNow, own } = await routineHome({ files: { "app/a.txt": "main\n" } });
    git(project.root, "branch", "old");
    project.write("app/a.txt", "newer\n");
    git(project.root, "commit", "-qam", "Newer");
    await create({ workspace: project.path("app"), base: "old", allow: ["git push *"] });
    server.script(
      call("read_file", { path: "a.txt" }),
      shell("git push checkout HEAD:refs/heads/x"),
      write("b.txt", "b"),
      done,
    );
    const { id, base_commit } = await runNow();
    assert.match(toolResults(server)[0], /main/);
    assert.equal(base_commit, git(project.root, "rev-parse", "old"));
    assert.equal(git(project.root, "branch", "--list", "x"), "");
    await own.call("executions.apply", { id });
    assert.equal(project.read("app/b.txt"), "b");
  });

  it("keeps to its clone when a git hook started it", async () => {
    const { server, project, create, json } = await routineHome();
    await create({ allow: ["git add *"] });
    server.script(write("b.txt", "b"), shell("git add b.txt"), done);
    const env = { GIT_DIR: project.path(".git"), GIT_INDEX_FILE: project.path(".git/index") };
    assert.equal((await json(["routines", "run-now", "job"], { env })).status, "completed");
    assert.equal(git(project.root, "status", "--porcelain", "--branch"), "## main");
  });

  it("fails with the cause when its setup does, or its base is gone, and asks no model", async () => {
    const { server, project, create, runNow } = await routineHome();
    await create({ setup: "echo no network >&2; exit 3" });
    assert.equal((await runNow()).reason, "The setup ended with exit code 3: no network");
    await assert.rejects(create({ base: "gone" }), /no branch, tag or commit/);
    git(project.root, "branch", "gone");
    await create({ base: "gone" });
    git(project.root, "branch", "-D", "gone");
    assert.match((await runNow()).reason, /^The base gone is no branch, tag or commit/);
    assert.equal(server.requests.length, 0);
  });

  it("has only its tools and skills, and is blocked when it wants another", async () => {
    const files = {
      ".palyra/skills/house-style/SKILL.md": "---\ndescription: Style\n---\nUse tabs.",
      ".palyra/skills/deploy/SKILL.md": "---\ndescription: Ship it\n---\nShip.",
    };
    const { server, create, runNow } = await routineHome({
      files,
      config: smallTable("small")
        .replace("[mcp_servers.small]\n", "")
        .replace(/^(?=\w)/gm, "mcp_servers.small."),
    });
    await create({ tools: ["Read-File", "House Style", "mcp__small__about"] });
    server.script(shell("ls"), { text: "I could not." });
    const { status, reason } = await runNow();
    const [{ tools, system }] = server.requests;
    assert.deepEqual(tools, ["read_file", "mcp__small__about", "verdict"]);
    assert.deepEqual([system.includes("Use tabs."), system.includes("Ship")], [true, false]);
    assert.equal(status, "blocked");
    assert.match(reason, /^It was denied: shell\./);
  });

  it("is blocked, and not completed, when a saved rule of the project denies it and it ends politely", async () => {
    const { server, own, project, create, cli } = await routineHome();
    await own.call("approvals.rules.add", { cwd: project.root, effect: "deny", pattern: "make *" });
    await create({ allow: ["make *"] });
    server.script(shell("make all"), { text: "I was not allowed to build." });
    const result = await cli(["routines", "run-now", "job", "--json"]);
    assert.deepEqual([result.code, result.json().status], [6, "blocked"]);
  });

  it("obeys the checkout's own settings, though git does not hold them", async () => {
    const { server, project, create, runNow } = await routineHome();
    project.write(".palyra/config.toml", '[approvals.deny]\nedit = ["a.txt"]');
    await create({});
    server.script(edit("a.txt", "one", "changed"), done);
    assert.deepEqual(await runNow().then(({ status, patch }) => [status, patch]), ["blocked", null]);
  });

  it("asks in the inbox, where a rule that is saved holds for its next run too", async () => {
    const { server, own, project, create, runNow } = await routineHome();
    await create({});
    server.script(shell("touch made"), done, shell("touch made"), done);
    const first = runNow();
    await own.call("approvals.decide", { id: (await pending(own)).id, decision: "allow", scope: "always" });
    assert.equal((await first).status, "completed");
    assert.equal((await own.call("approvals.rules.list", { cwd: project.root })).items.length, 1);
    assert.equal((await runNow()).status, "completed");
  });

  it("is blocked when its approval expires", async () => {
    const { server, own, create, runNow } = await routineHome();
    await create({ approval_wait_ms: 1 });
    server.script(shell("node -e 1"), done);
    assert.match((await runNow()).reason, /^Nobody answered: node -e 1\./);
    assert.equal((await own.call("approvals.list", {})).items[0].status, "expired");
  });

  it("counts toward its time limit only the time in which it works", async () => {
    const limits = [];
    const sleep = (ms, signal) => (ms > 3_600_000 && limits.push(ms), systemClock.sleep(ms, signal));
    const clock = { ...clockAt(), sleep };
    const { server, own, create, runNow } = await routineHome({ clock });
    await create({ timeout_ms: 7_200_000, mode: "ask" });
    server.script(write("b.txt", "b"), { text: "Done." });
    const running = runNow();
    const { id } = await pending(own);
    clock.advance(86_400_000);
    await own.call("approvals.decide", { id, decision: "allow" });
    assert.equal((await running).status, "completed");
    assert.deepEqual(
      limits.map((ms) => ms < 7_200_000),
      [false, true],
    );
  });

  it("ends as over budget when the model calls tools for ever", async () => {
    const { server, home, create, runNow, own } = await routineHome();
    const prices = "{ context_window = 100000, input_usd_per_mtok = 1, output_usd_per_mtok = 1 }";
    home.write(
      "config/config.toml",
      `${home.read("config/config.toml")}\n[providers.paid]\nkind = "openai-compatible"\nbase_url = "${server.url}/v1"\nmodels.coder = ${prices}`,
    );
    const { id } = await create({ model: "paid/coder", max_usd: 0.1, retry_max_attempts: 2 });
    server.script(...steps(100));
    const { status, reason, usage } = await runNow();
    assert.deepEqual(
      [status, reason],
      ["failed", "Over budget. The run reached its cap of $0.10. To raise it, give --max-usd."],
    );
    assert.deepEqual([server.requests.length, usage.cost_usd], [10, 0.1]);

    await own.call("budgets.set", { name: "nights", routine: "job", hard: 0.12 });
    await own.call("routines.run_now", { id: "job" });
    const parked = await until(async () => (await own.call("executions.list", { status: "waiting" })).items[0]);
    assert.match(parked.reason, /The budget "nights" has reached its hard limit/);
    assert.deepEqual(
      (await own.call("usage.report", { by: "routine" })).items.map((group) => group.id),
      [id],
    );
  });

  it("is held to its cap on tokens where the price is unknown, and to its time", async () => {
    const { server, create, runNow } = await routineHome();
    await create({ max_tokens: 20_000 });
    server.script(...steps(2), { text: "Thinking", hang: true });
    assert.match((await runNow()).reason, /^Over budget\. The run reached its cap of 20,000 tokens/);
    await create({ timeout_ms: 1000, setup: "sleep 1000" });
    assert.equal(
      (await runNow()).reason,
      "It timed out, at its time limit of 1 second. To raise that, give --timeout.",
    );
  });

  it("is noteworthy unless it says otherwise, and its clone goes once there is nothing in it to see", async () => {
    const { server, clones, create, runNow } = await routineHome();
    await create({});
    server.script(call("verdict", { noteworthy: false, withhold: null }), { text: "All green." });
    const { status, noteworthy, patch } = await runNow();
    assert.deepEqual([status, noteworthy, patch], ["completed", false, null]);
    await until(() => readdirSync(clones).length === 0);
  });

  it("stays out of the chat history, and cannot be prompted", async () => {
    const { server, own, project, create, runNow } = await routineHome();
    await create({});
    server.script(write("b.txt", "b"), done);
    const { session_id, clone } = await runNow();
    assert.deepEqual((await own.call("sessions.list", { cwd: project.root })).items, []);
    assert.deepEqual((await own.call("sessions.search", { query: "Work" })).items, []);
    await assert.rejects(own.startRun({ session_id, prompt: [{ type: "text", text: "More." }] }), /routines continue/);
    assert.ok(existsSync(clone));
  });
});

describe("an execution whose process", () => {
  it("is killed during its setup starts again in a new clone", async () => {
    const { server, start, home, create, executions, tick } = await routineHome();
    await create({ setup: 'test -e "$HOME/began" && exec test ! -e half; touch half "$HOME/began"; sleep 1000' });
    const child = start(["routines", "run-now", "job"]);
    await until(() => home.has("began"));
    child.kill("SIGKILL");
    await child.exited;
    const [{ status, wait }] = await executions();
    assert.deepEqual([status, wait.kind], ["waiting", "restart"]);
    server.script({ text: "Done." });
    assert.equal((await tick())[0].status, "completed");
  });

  async function signalledInMidRun(signal, config?) {
    const user = await routineHome({ config });
    await user.create({ destinations: ["slack"] });
    const held = heldReply();
    user.server.script(write("b.txt", "half"), held.reply);
    const child = user.start(["routines", "run-now", "job"]);
    await held.asked;
    child.kill(signal);
    await child.exited;
    return user;
  }

  it("is killed in mid-run goes on from its last step at the next tick", async () => {
    const { server, tick } = await signalledInMidRun("SIGKILL");
    server.script({ text: "Done." });
    const [{ status, patch, attempt }] = await tick();
    assert.deepEqual([status, patch.files, attempt], ["completed", 1, 1]);
    assert.deepEqual(server.requests[2].messages, server.requests[1].messages);
  });

  it("is killed too often keeps its patch, and tells its destinations", async () => {
    const { executions } = await signalledInMidRun("SIGKILL", "routines.max_restarts = 0");
    const [{ status, patch, deliveries }] = await executions();
    assert.deepEqual([status, patch.files, deliveries.length], ["interrupted", 1, 1]);
  });

  it("gets SIGINT in a terminal keeps its patch, and is not resumed", async () => {
    const { executions } = await signalledInMidRun("SIGINT");
    const [{ status, patch }] = await executions();
    assert.deepEqual([status, patch.files], ["interrupted", 1]);
  });

  it("is a gateway runs on schedule, and can be cancelled from a terminal", async () => {
    const { server, serve, create, json, executions } = await routineHome();
    await serve();
    const held = heldReply();
    server.script(held.reply);
    assert.deepEqual((await create({ triggers: [{ type: "cron", expression: "in 2 seconds" }] })).warnings, []);
    await held.asked;
    const { status, reason } = await json(["routines", "cancel", (await executions())[0].id]);
    assert.equal(status, "interrupted");
    assert.match(reason, /^Cancelled by /);
  });
});
