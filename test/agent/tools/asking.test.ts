import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { runCalls, toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const ask = (question, options) => ({ name: "ask_user", input: { question, options } });
const WHICH = { calls: [ask("Which store?", ["SQLite", "Postgres"])] };
const SHOWN = "Which store?\n\n1. SQLite\n2. Postgres";
const FORMS = { capabilities: { elicitation: { form: {} } } };
const lastPrompt = (server) => server.requests.at(-1).messages.at(-1).parts.at(-1);
const form = (client, index = 0) => until(() => client.received("elicitation/create")[index]);

describe("ask_user", () => {
  it("asks with a form, and goes on within the same prompt", async () => {
    const { server, session } = await palyraHome({ format: "anthropic" });
    const client = await session(FORMS);
    server.script(WHICH, { calls: [ask("Port?"), ask("Name?")] }, { text: "Done." });
    const response = client.prompt("Add a store.");
    const { id, params } = await form(client);
    assert.equal(params.message, "Which store?");
    assert.deepEqual(params.requestedSchema.properties.choice_1.enum, ["SQLite", "Postgres"]);
    client.send({ id, result: { action: "accept", content: { choice_1: "Postgres", text_1: "version 17" } } });
    const second = await form(client, 1);
    assert.equal(lastPrompt(server), "Postgres\nversion 17");
    client.send({ id: second.id, result: { action: "accept", content: { text_1: "5432", text_2: "shop" } } });
    assert.equal((await response).stopReason, "end_turn");
    assert.equal(lastPrompt(server), "Port?\n5432\n\nName?\nshop");
    assert.match(client.text(), /Done\.$/);
  });

  it("leaves the question to the next prompt after a refusal, an error or a cancel", async () => {
    const { server, session } = await palyraHome();
    const client = await session(FORMS);
    const endings = [
      ["end_turn", (id) => client.send({ id, result: { action: "decline" } })],
      ["end_turn", (id) => client.send({ id, error: { code: -32603, message: "no window" } })],
      ["cancelled", () => client.cancel()],
    ];
    for (const [index, [stopReason, end]] of endings.entries()) {
      server.script(WHICH);
      const response = client.prompt("Add a store.");
      end((await form(client, index)).id);
      assert.deepEqual(await response, { stopReason });
    }
    assert.equal(client.received("$/cancel_request").length, 1);
    server.script({ text: "Done." });
    await client.prompt("2");
    assert.deepEqual([server.requests.length, lastPrompt(server)], [4, "2"]);
  });

  it("is plain text without forms, and can be answered after a restart", async () => {
    const { server, session, acp } = await palyraHome();
    const first = await session();
    server.script(WHICH, { text: "Done." });
    assert.equal((await first.prompt("Add a store.")).stopReason, "end_turn");
    assert.equal(first.text().trim(), SHOWN);
    await first.kill();
    const second = await acp();
    await second.load(first.sessionId);
    assert.equal(second.text().trim(), SHOWN);
    await second.prompt("2");
    assert.match(toolResults(server)[0], /numbered from 1\. The user's reply follows/);
  });

  it("takes the next line in agent interactive, and is in the session's record", async () => {
    const { server, cli } = await palyraHome();
    server.script(WHICH, { text: "Done." });
    const { stdout } = await cli(["agent", "interactive", "--session-key", "k"], { stdin: "Add a store.\n2\n" });
    assert.deepEqual([stdout, lastPrompt(server)], [`${SHOWN}\nDone.\n`, "2"]);
    assert.ok((await cli(["sessions", "show", "k"])).stdout.includes(SHOWN));
  });
});

describe("exit_plan_mode", () => {
  const exit = ["exit_plan_mode", { plan: "1. Write **a.txt**" }];
  const write = ["write_file", { path: "a.txt", content: "a\n" }];

  it("shows the plan, and switches the mode only once that is approved", async () => {
    const user = await palyraHome({ config: 'approvals.default_mode = "accept-edits"' });
    const answers = ["reject-once", "allow-once"];
    const client = await user.session({ permission: () => answers.shift() });
    await client.request("session/set_mode", { sessionId: client.sessionId, modeId: "plan" });
    const [refused, denied] = await runCalls(client, user.server, exit, write);
    assert.match(refused, /^The user denied/);
    assert.match(denied, /Plan mode changes nothing/);
    const { toolCall, options } = (await client.permissionRequest()).params;
    assert.deepEqual([toolCall.kind, toolCall.title], ["switch_mode", "Start on this plan, in the mode accept-edits"]);
    assert.deepEqual(options.map(({ optionId }) => optionId).join(), "allow-once,reject-once");
    assert.match(client.text(), /1\. Write \*\*a\.txt\*\*/);

    const [, , again] = await runCalls(client, user.server, exit, write, exit);
    assert.equal(user.project.read("a.txt"), "a\n");
    assert.equal(client.updates("current_mode_update").at(-1).currentModeId, "accept-edits");
    assert.match(again, /not in plan mode/);
  });

  it("tells the model at once that nobody is there, as ask_user does, and the run is done", async () => {
    const { server, cli, project } = await palyraHome();
    const calls = [exit, write].map(([name, input]) => ({ name, input }));
    server.script({ calls: [...WHICH.calls, ...calls] }, { text: "The plan." });
    const { code, stdout } = await cli(["agent", "run", "--mode", "plan", "--prompt", "Plan it."]);
    assert.deepEqual([code, stdout, project.has("a.txt")], [0, "The plan.\n", false]);
    assert.match(toolResults(server)[0], /^Nobody is there to answer/);
    assert.match(toolResults(server)[1], /^Nobody is there to approve/);
  });
});
