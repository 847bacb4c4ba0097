import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { seeder } from "../../archive/seed.ts";
import { until } from "../../../support/until.ts";
import { call, edit, heldReply, write } from "../home.ts";
import { scriptByPrompt, taskHome } from "./home.ts";

const HAS_TWO = "grep -q two a.txt";
const changed = async ({ own }, id) => (await own.call("tasks.review", { id })).diff.map(({ texts }) => texts.after);

describe("a task", () => {
  it("starts from the folder as it was when it was started, and leaves that alone until it is applied", async () => {
    const user = await taskHome();
    const { server, project, own } = user;
    project.write("a.txt", "uncommitted\n");
    server.script(call("read_file", { path: "a.txt" }), write("b.txt", "new\n"), { text: "Added b." });
    const { id, status } = await user.startTask("Add b.");
    project.write("a.txt", "later\n");
    const task = await user.finish(id);

    assert.deepEqual(
      [status, task.status, task.summary, task.verification.status],
      ["pending", "completed", "Added b.", "none"],
    );
    assert.equal(server.requests[1].messages.at(-1).text, "1\tuncommitted");
    assert.equal(existsSync(project.path("b.txt")), false);
    await own.call("executions.apply", { id });
    assert.deepEqual([project.read("a.txt"), project.read("b.txt")], ["later\n", "new\n"]);
  });

  it("is no routine, and may have the title of another task", async () => {
    const user = await taskHome();
    const ids = [(await user.startTask("Same.")).id, (await user.startTask("Same.")).id];
    const { items } = await user.own.call("tasks.list", { cwd: user.project.root });
    assert.deepEqual(
      items.map(({ id, title }) => [id, title]),
      ids.toReversed().map((id) => [id, "Same."]),
    );
    assert.deepEqual((await user.own.call("tasks.list", { cwd: user.home.root })).items, []);
    assert.deepEqual([(await user.own.call("routines.list", {})).items, await user.executions()], [[], []]);
  });

  it("is refused at once if it could only fail", async () => {
    const user = await taskHome({ format: null });
    await assert.rejects(user.startTask("Go."), /No model is set up/);
    await assert.rejects(user.startTask("Go.", { models: ["nobody/none"] }), /nobody/);
    await assert.rejects(user.startTask("Go.", { mode: "full-access" }), /full.access/);
    assert.deepEqual((await user.own.call("tasks.list", {})).items, []);
  });

  it("goes on in the same clone and conversation after feedback, with one patch and one cap", async () => {
    const user = await taskHome();
    const { server, own } = user;
    server.script(edit("a.txt", "one", "two"), { text: "First." }, edit("a.txt", "two", "three"), { text: "Second." });
    const first = await user.runTask("Count.");
    await own.call("tasks.continue", { id: first.id, feedback: "Further." });
    const second = await user.finish(first.id);

    assert.deepEqual([second.session_id, second.summary], [first.session_id, "Second."]);
    assert.match(JSON.stringify(server.requests[2].messages), /Count.*First.*Further/);
    assert.deepEqual([await changed(user, first.id), second.usage.input_tokens], [["three\n"], 400]);

    await own.call("tasks.continue", { id: first.id, feedback: "More.", max_tokens: 440 });
    assert.match((await user.finish(first.id)).reason, /reached its cap/);
    assert.deepEqual(await changed(user, first.id), ["three\n"]);
  });

  it("is redone on the folder as it is now, starting from its patch and the conflicts", async () => {
    const user = await taskHome();
    const { server, own, project } = user;
    server.script(
      { calls: [...edit("a.txt", "one", "two").calls, ...write("b.txt", "b\n").calls] },
      { text: "First." },
    );
    const { id } = await user.runTask("Count.");
    project.write("a.txt", "mine\n");
    server.script(call("read_file", { path: "a.txt" }), write("a.txt", "mine two\n"), { text: "Resolved." });
    await own.call("tasks.redo", { id });
    const task = await user.finish(id);

    assert.match(JSON.stringify(server.requests[2].messages), /Count\..*resolve these conflicts.*a\.txt/);
    assert.match(server.requests[3].messages.at(-1).text, /<<<<<<<[^]*mine[^]*two[^]*>>>>>>>/);
    assert.deepEqual(
      task.attempts.map(({ preferred }) => preferred),
      [false, true],
    );
    await own.call("executions.apply", { id: task.execution_id });
    assert.deepEqual([project.read("a.txt"), project.read("b.txt")], ["mine two\n", "b\n"]);
  });

  it("keeps what it had changed when it is cancelled, and can then be discarded", async () => {
    const user = await taskHome();
    const held = heldReply();
    user.server.script(edit("a.txt", "one", "two"), held.reply);
    const { id } = await user.startTask("Count.");
    const finished = user.finish(id);
    await held.asked;
    await assert.rejects(user.own.call("tasks.discard", { id }), /is running/);
    await user.own.call("tasks.cancel", { id });
    assert.deepEqual([(await finished).status, await changed(user, id)], ["interrupted", ["two\n"]]);
    assert.equal((await user.own.call("tasks.discard", { id })).patch.status, "discarded");
  });
});

describe("a task that changed nothing", () => {
  it("can be discarded, which removes its clone", async () => {
    const user = await taskHome();
    user.server.script({ text: "Nothing to do." });
    const { id, clone } = await user.runTask("Look.");
    assert.deepEqual(
      [(await user.own.call("tasks.discard", { id })).patch.status, existsSync(clone)],
      ["discarded", false],
    );
  });
});

describe("attempts at a task", () => {
  it("run at once, and the smallest verified patch is preferred while the others are kept", async () => {
    const user = await taskHome({ config: "approvals.enable_full_access = true" });
    const { server, own } = user;
    const together = (reply) => () => until(() => server.requests.length >= 3).then(() => reply);
    scriptByPrompt(server, {
      wrong: [together(write("b.txt", "\n"))],
      large: [together(edit("a.txt", "one", "two\nand more"))],
      small: [together(edit("a.txt", "one", "two"))],
    });
    const models = ["wrong", "large", "small"].map((name) => `openai/${name}`);
    const task = await user.runTask("Count.", { models, verify: [HAS_TWO], mode: "full-access" });

    assert.deepEqual(
      task.attempts.map(({ model, verification, preferred }) => [model, verification.status, preferred]),
      [
        ["openai/wrong", "failed", false],
        ["openai/large", "verified", false],
        ["openai/small", "verified", true],
      ],
    );
    assert.deepEqual([task.verification.status, await changed(user, task.id)], ["verified", ["two\n"]]);
    assert.deepEqual(await changed(user, task.attempts[1].id), ["two\nand more\n"]);
    await own.call("tasks.discard", { id: task.attempts[2].id });
    assert.equal((await user.show(task.id)).model, "openai/large");
  });
});

describe("tasks from the command line", () => {
  const runners = (user) => seeder(user).store.all("SELECT owner FROM task_runners");

  it("go on after the command has ended, each with its own environment, in a process that leaves when idle", async () => {
    const user = await taskHome({ config: "approvals.enable_full_access = true" });
    const { server, json, cli, project } = user;
    const held = heldReply(call("shell", { command: "echo $COLOUR > red.txt" }));
    scriptByPrompt(server, { red: [held.reply], blue: [call("shell", { command: "echo $COLOUR > blue.txt" })] });
    const start = (COLOUR) => json(["tasks", "start", "Paint", COLOUR, "--mode", "full-access"], { env: { COLOUR } });
    const [red, blue] = [await start("red"), await start("blue")];
    await held.asked;
    assert.equal((await json(["tasks", "wait", blue.id])).status, "completed");
    assert.equal((await cli(["tasks", "wait", "--timeout", "1ms"])).code, 7);
    assert.match(
      (await cli(["tasks", "list"])).stdout,
      /not verified +1 +Paint blue\n\w+ +running +Paint red +Waiting for the model/,
    );

    held.release();
    assert.match((await cli(["tasks", "list", "--watch"])).stdout, /not verified +1 +Paint red/);
    for (const { id } of [red, blue]) await json(["tasks", "apply", id.slice(0, 8)]);
    assert.deepEqual([project.read("red.txt"), project.read("blue.txt")], ["red\n", "blue\n"]);
    assert.deepEqual((await json(["tasks", "wait"])).items, []);
    await until(() => runners(user).length === 0);
  });

  it("say what they wait for, and give the exit code of how they ended", async () => {
    const user = await taskHome();
    const { server, json, cli } = user;
    server.script(write("b.txt", "b\n"), { text: "I may not." });
    const { id, prompt } = await json(["tasks", "start", "--prompt", "Add b.", "--mode", "ask"], {
      stdin: "The next task.\n",
    });
    assert.equal(prompt, "Add b.");
    const { approvals } = await until(async () => {
      const task = await user.show(id);
      return task.approvals.length > 0 && task;
    });
    assert.match(
      (await cli(["tasks", "show", id])).stdout,
      /needs approval[^]*palyra approvals decide \w{8} --decision allow/,
    );
    await json(["approvals", "decide", approvals[0].id, "--decision", "deny"]);
    assert.equal((await cli(["tasks", "wait", id])).code, 6);
    assert.equal((await cli(["tasks", "wait"])).code, 6);
    await until(() => runners(user).length === 0);
  });
});
