import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { PROVIDERS } from "../../../../core/schema/chat-platform.ts";
import { toolResults } from "../../../support/tool-results.ts";
import { until } from "../../../support/until.ts";
import { chatHome } from "../../channels/chat.ts";
import { call, edit, routineHome } from "../home.ts";

const FILES = { "a.txt": "one\n", "check.sh": "grep two a.txt\n" };
/** With this rule, the checks also run on a machine that has no sandbox. */
const CHECKED = 'approvals.allow.command = ["sh check.sh"]\nverify.commands = ["sh check.sh"]';
const FIX = edit("a.txt", "one", "two");
const DONE = { text: "Done." };

const tasksOf = async ({ own }) => (await own.call("tasks.list", {})).items;

describe("/task", () => {
  it("starts a task with the project's checks that outlives the editor, and lists it", async () => {
    const user = await routineHome({ files: FILES, config: CHECKED });
    const { server, session, project, json } = user;
    server.script(FIX, DONE);
    const client = await session();
    const link = { type: "resource_link", name: "a.txt", uri: pathToFileURL(project.path("a.txt")).href };
    await client.prompt([{ type: "text", text: "/task Fix" }, link, { type: "text", text: "now" }]);
    const [, id] = /Started task (\w{8}): Fix a\.txt now\nChecks: sh check\.sh\n/.exec(client.text());
    await client.kill();

    assert.equal((await json(["tasks", "wait", id])).verification.status, "verified");
    assert.equal(project.read("a.txt"), "one\n");
    const next = await session();
    await next.prompt("/task");
    assert.match(next.text(), new RegExp(`${id}  verified: Fix a\\.txt now\\n.*palyra tasks land`));
  });

  it("starts nothing in plan mode", async () => {
    const user = await routineHome();
    const { code, stderr } = await user.cli(["agent", "run", "--mode", "plan", "--prompt", "/task Fix it"]);
    assert.match(stderr, /plan mode changes nothing/);
    assert.deepEqual([code === 0, await tasksOf(user)], [false, []]);
  });

  for (const provider of PROVIDERS) {
    it(`on ${provider} keeps the channel's mode and approvers, and posts the result there`, async () => {
      const settings = ({ bob }) => ({ approvers: [bob.id] });
      const { mock, server, say, asked, shown, ann, bob } = await chatHome(provider, {
        files: FILES,
        config: CHECKED,
        settings,
      });
      server.script(FIX, DONE);
      const { conversation } = await say("!task Fix it", { in: mock.group, mention: true });
      await shown(/Started task \w{8}: Fix it.*Send !task to see/s, conversation);
      const message = await asked(conversation);
      assert.match(message.text, /The task "Fix it" asks/);
      assert.equal(await mock.press({ by: ann, message, button: "Allow once" }), "You may not answer approvals here.");
      await mock.press({ by: bob, message, button: "Allow once" });
      await shown(/Verified: red before, green after.*palyra tasks review/s, conversation);
    });
  }
});

describe("!verify", () => {
  it("asks before a command of the sender's own, in a mode in which commands ask", async () => {
    const { mock, say, asked, logged, own, ann } = await chatHome("telegram", { files: FILES, config: CHECKED });
    await say("!verify sh check.sh");
    const message = await asked();
    assert.match(message.text, /\$ sh check\.sh/);
    await mock.press({ by: ann, message, button: "Deny" });
    await logged(1, "done");
    const { items } = await own.call("approvals.export", {});
    assert.equal(items.filter(({ event }) => event === "patch.checked").length, 0);
  });
});

describe("propose_tasks", () => {
  const long = `${"Rename it. ".repeat(100)}\nTask 9:`;
  const tasks = [{ prompt: long }, { prompt: "Add docs", verify: ["sh check.sh --docs"] }];

  it("asks once, even with full access, showing every prompt and check, and gives tasks no such tool", async () => {
    const config = `${CHECKED}\napprovals.enable_full_access = true\napprovals.default_mode = "full-access"\nverify.rounds = 0`;
    const user = await routineHome({ files: FILES, config });
    const { server, session } = user;
    const client = await session();
    server.script(call("propose_tasks", { tasks }), DONE, DONE, DONE);
    const prompted = client.prompt("Split it.");
    const request = await client.permissionRequest();
    const shown = request.params.toolCall.content[0].content.text;
    assert.ok(
      shown.includes(`Task 1:\n    ${"Rename it. ".repeat(100)}\n    Task 9:\nIts checks:\n    $ sh check.sh\n`),
    );
    assert.ok(shown.includes("Task 2:\n    Add docs\nIts checks:\n    $ sh check.sh --docs"));
    assert.deepEqual(
      [request.params.options.map(({ optionId }) => optionId), await tasksOf(user)],
      [["allow-once", "reject-once"], []],
    );

    client.answer(request, "allow-once");
    await prompted;
    const started = await tasksOf(user);
    assert.deepEqual(
      started.map(({ verify }) => verify),
      [["sh check.sh --docs"], ["sh check.sh"]],
    );
    await until(() => server.requests.length === 4);
    for (const { id } of started) await user.cli(["tasks", "cancel", id]);
    assert.equal(server.requests.filter(({ tools }) => tools.includes("propose_tasks")).length, 2);
  });

  it("refuses an empty prompt before it asks", async () => {
    const { server, session } = await routineHome();
    const client = await session();
    server.script(call("propose_tasks", { tasks: [{ prompt: " " }] }), DONE);
    await client.prompt("Split it.");
    assert.match(toolResults(server)[0], /prompt/);
    assert.deepEqual(client.received("session/request_permission"), []);
  });
});

describe("a task with no checks", () => {
  it("names those that the project's scripts suggest, and runs none", async () => {
    const files = { "package.json": JSON.stringify({ scripts: { test: "x", format: "x" } }) };
    const { server, cli, json } = await routineHome({ files });
    server.script(DONE);
    assert.match((await cli(["tasks", "start", "Fix it"])).stdout, /palyra init --verify "npm run test"\n/);
    const [{ id }] = (await json(["tasks", "list"])).items;
    assert.deepEqual((await json(["tasks", "wait", id])).verification.runs, []);
  });
});
