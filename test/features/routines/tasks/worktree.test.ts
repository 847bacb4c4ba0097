import assert from "node:assert/strict";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../../support/until.ts";
import { edit, git, write } from "../home.ts";
import { scriptByPrompt, taskHome } from "./home.ts";

async function home() {
  const user = await taskHome();
  return {
    ...user,
    run: (prompt, ...flags) => user.cli(["agent", "run", "--mode", "accept-edits", "--prompt", prompt, ...flags]),
    tasks: async () => (await user.json(["tasks", "list"])).items,
    session: async () => (await user.own.call("sessions.list", { cwd: user.project.root })).items[0],
  };
}

describe("--worktree", () => {
  it("works on the folder as it is, goes back in by its key, and leaves a task to apply", async () => {
    const { server, project, run, tasks, cli, clones, session } = await home();
    project.write("a.txt", "uncommitted\n");
    scriptByPrompt(server, { First: [edit("a.txt", "uncommitted", "two")], Second: [edit("a.txt", "two", "three")] });
    const first = await run("First", "--worktree", "--session-key", "k");
    assert.match(first.stderr, /This is a worktree: a private copy of .*changes to 1 file wait as task \w{8}\./s);
    assert.equal((await run("Second", "--session-key", "k")).code, 0);
    assert.equal(project.read("a.txt"), "uncommitted\n");

    writeFileSync(join((await session()).cwd, "by-hand.txt"), "mine\n");
    const [task, ...others] = await tasks();
    assert.deepEqual([task.title, task.status, others], ["First", "completed", []]);
    assert.equal((await cli(["tasks", "apply", task.id])).code, 0);
    assert.deepEqual([project.read("a.txt"), project.read("by-hand.txt")], ["three\n", "mine\n"]);
    assert.deepEqual(readdirSync(clones), []);

    scriptByPrompt(server, { Third: [edit("a.txt", "three", "four")] });
    const [, id] = /changes to 1 file wait as task (\w+)/.exec((await run("Third", "--session-key", "k")).stderr);
    assert.equal(project.read("a.txt"), "three\n");
    writeFileSync(join((await session()).cwd, "by-hand.txt"), "again\n");
    assert.equal((await cli(["tasks", "land", id])).code, 0);
    assert.deepEqual([project.read("a.txt"), project.read("by-hand.txt")], ["four\n", "again\n"]);
  });

  it("obeys the project's rules, and is removed if nothing has changed", async () => {
    const { server, project, own, run, tasks, clones } = await home();
    await own.call("approvals.rules.add", { cwd: project.root, effect: "deny", kind: "edit", pattern: "a.txt" });
    scriptByPrompt(server, { Go: [edit("a.txt", "one", "two")] });
    assert.match((await run("Go", "--worktree")).stderr, /Nothing was changed in the worktree, so it has been removed/);
    assert.deepEqual([await tasks(), readdirSync(clones)], [[], []]);
  });

  it("keeps the changes of a chat that is killed, and is open in one terminal at a time", async () => {
    const { server, start, run, tasks, session } = await home();
    scriptByPrompt(server, { Go: [write("b.txt", "new\n")] });
    const chat = start(["agent", "interactive", "--worktree", "--mode", "accept-edits", "--session-key", "k"]);
    let said = "";
    chat.stdout.on("data", (text) => (said += text));
    chat.stdin.write("Go\n");
    await until(() => said.includes("Done.") && server.requests.length === 2);
    await until(async () => /open in another terminal/.test((await run("Go", "--session-key", "k")).stderr));
    chat.kill("SIGKILL");
    await chat.exited;
    const [{ status, patch }] = await tasks();
    assert.deepEqual([status, patch.status, patch.files], ["interrupted", "waiting", 1]);
    assert.ok(existsSync(join((await session()).cwd, "b.txt")));
  });

  it("keeps a commit that no patch holds, and hides the original of a denied file", async () => {
    const { own, project, clones } = await home();
    const session_id = (await own.call("sessions.open", { cwd: project.root })).id;
    const { id, cwd } = await own.call("tasks.enter", { session_id, cwd: project.root });
    git(cwd, "commit", "--allow-empty", "-m", "Mine");
    const { task } = await own.call("tasks.leave", { id, session_id });
    await own.call("approvals.rules.add", { cwd: project.root, effect: "deny", kind: "read", pattern: "a.txt" });
    for (const path of ["a.txt", project.path("a.txt")]) {
      assert.equal((await own.call("approvals.explain", { cwd, command: `cat ${path}` })).decision, "deny");
    }
    assert.deepEqual(task.notes, [`Its commits are only in ${cwd}. To keep them, git fetch from there.`]);
    await own.call("routines.tick", {});
    assert.deepEqual(readdirSync(clones), [id]);
  });
});

describe("subagents that write", () => {
  const LINES = "1\n2\n3\n4\n5\n";
  const both = { calls: ["Alpha", "Beta"].map((task) => ({ name: "delegate", input: { task } })) };

  /** Neither subagent is answered until both have asked, so they must run together. */
  async function delegating(alpha, beta, options) {
    const user = await home();
    const { server, project } = user;
    project.write("a.txt", LINES);
    let asking = 0;
    const together = ([first, ...rest]) => [
      async () => {
        asking++;
        await until(() => asking === 2);
        return first;
      },
      ...rest,
    ];
    scriptByPrompt(server, { Alpha: together(alpha), Beta: together(beta), Split: [both] });
    const client = await user.acp(options);
    await client.newSession();
    const results = () => JSON.stringify(server.requests.at(-1).messages.filter(({ role }) => role === "tool"));
    return { ...user, client, results };
  }

  it("are merged as edits of the run, which one undo takes back", async () => {
    const user = await delegating([edit("a.txt", "1", "one")], [edit("a.txt", "5", "five"), write("b.txt", "b\n")], {
      permission: "allow-once",
    });
    const { project, client, tasks, clones } = user;
    await client.prompt("Split");
    assert.deepEqual([project.read("a.txt"), project.read("b.txt")], ["one\n2\n3\n4\nfive\n", "b\n"]);
    assert.match(user.results(), /Its changes are now in the workspace.*Its changes are now in the workspace/);
    assert.deepEqual([await tasks(), readdirSync(clones)], [[], []]);
    await client.prompt("/undo");
    assert.deepEqual([project.read("a.txt"), existsSync(project.path("b.txt"))], [LINES, false]);
  });

  it("report a conflict to the parent, and keep that patch", async () => {
    const { project, client, tasks, results } = await delegating([edit("a.txt", "3", "x")], [edit("a.txt", "3", "y")], {
      permission: "allow-once",
    });
    await client.prompt("Split");
    const loser = project.read("a.txt").includes("x") ? "y" : "x";
    assert.match(results(), new RegExp(`None of its changes are in the workspace.*-3\\\\n\\+${loser}`));
    const kept = (await tasks()).map(({ reason, patch }) => [reason, patch.status]);
    assert.deepEqual(kept, [["They conflict with other changes in a.txt.", "waiting"]]);
  });

  it("ask before each merge as the mode demands, and keep changes that are denied", async () => {
    const { project, client, tasks } = await delegating([write("x.txt", "x\n")], [write("y.txt", "y\n")]);
    const turn = client.prompt("Split");
    const titles = [];
    for (let index = 0; index < 4; index++) {
      const request = await client.permissionRequest(index);
      const { title } = request.params.toolCall;
      titles.push(title);
      client.answer(request, title.includes('"Beta"') ? "reject-once" : "allow-once");
    }
    await turn;
    assert.deepEqual(
      titles.filter((title) => title.startsWith("Merge")).sort((a, b) => a.localeCompare(b)),
      ['Merge the changes of "Alpha"', 'Merge the changes of "Beta"'],
    );
    assert.deepEqual([project.read("x.txt"), existsSync(project.path("y.txt"))], ["x\n", false]);
    assert.deepEqual(
      (await tasks()).map(({ title, reason }) => [title, reason]),
      [["Subagent: Beta", "Merging them was denied."]],
    );
  });

  it("work in clones of a task's clone", async () => {
    const { runTask, project, tasks } = await delegating([write("x.txt", "x\n")], [edit("a.txt", "5", "five")]);
    const { id, patch } = await runTask("Split");
    assert.deepEqual([patch.files, project.read("a.txt")], [2, LINES]);
    assert.deepEqual(
      (await tasks()).map((task) => task.id),
      [id],
    );
  });

  for (const ending of ["cancel", "kill"]) {
    it(`lose no work to a ${ending}`, async () => {
      let waiting = 0;
      const hang = () => new Promise(() => waiting++);
      const user = await delegating([write("x.txt", "x\n"), hang], [write("y.txt", "y\n"), hang], {
        permission: "allow-once",
      });
      const { project, client, tasks, own, clones } = user;
      const turn = client.prompt("Split").catch(() => {});
      await until(() => waiting === 2);
      await (ending === "cancel" ? client.cancel() : client.kill());
      await turn;
      assert.equal(existsSync(project.path("x.txt")), false);
      for (const { execution_id: id } of await tasks()) await own.call("executions.apply", { id });
      assert.deepEqual([project.read("x.txt"), project.read("y.txt"), readdirSync(clones)], ["x\n", "y\n", []]);
    });
  }
});
