import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { runCalls, toolResults } from "../../support/tool-results.ts";

const read = (path, id) => ({ name: "read_file", input: { path }, id });
const files = { "a.txt": "alpha\n", "b.txt": "beta\n" };

describe("the agent loop", () => {
  for (const format of FORMATS) {
    it(`answers each bad call with an error, runs nothing for it, and goes on (${format})`, async () => {
      const { session, server, project } = await palyraHome({ format, files });
      const client = await session({ permission: "allow-once" });
      const results = await runCalls(
        client,
        server,
        ["shell", '{"command": "touch made'],
        ["teleport", {}],
        ["read_file", { file: "a.txt" }],
        ["read_file", { path: "a.txt", offset: null }],
      );
      assert.match(results[0], /not valid JSON.*nothing ran/);
      assert.match(results[1], /no tool "teleport".*read_file/);
      assert.match(results[2], /Invalid input for read_file: there is no argument "file"/);
      assert.equal(results[3], "1\talpha");
      assert.equal(project.has("made"), false);
      assert.deepEqual(
        client.toolCalls().map((call) => call.status),
        ["failed", "failed", "failed", "completed"],
      );
    });

    it(`reports a rejected request as an error, and leaves its prompt out of the next (${format})`, async () => {
      const { session, server } = await palyraHome({ format });
      const client = await session();
      server.script({ status: 400, error: "That prompt is not acceptable." }, { text: "Hello." });
      await assert.rejects(client.prompt("Bad."), { code: -32603, message: /not acceptable.*left out/ });
      assert.deepEqual(await client.prompt("Good."), { stopReason: "end_turn" });
      assert.deepEqual(
        server.requests[1].messages.map((message) => message.parts.at(-1)),
        ["Good."],
      );
    });

    it(`keeps the prefix, and tells the model, when AGENTS.md changes in mid-session (${format})`, async () => {
      const { session, server, project } = await palyraHome({ format, files: { ...files, "AGENTS.md": "Use tabs." } });
      const client = await session();
      server.script({ thinking: "Hm.", calls: [read("a.txt")] }, { thinking: "So.", text: "One." }, { text: "Two." });
      await client.prompt("First.");
      project.write("AGENTS.md", "\ufeffUse spaces.\r\n");
      await client.prompt("Second.");
      const [, before, after] = server.requests;
      assert.match(before.system, /AGENTS\.md:\nUse tabs\./);
      assert.equal(after.system, before.system);
      assert.deepEqual(after.messages.slice(0, before.messages.length), before.messages);
      assert.match(after.messages.at(-1).parts[0], /AGENTS\.md:\nUse spaces\.\n/);
    });
  }

  it("makes up ids for calls that have none or repeat one", async () => {
    const { session, server } = await palyraHome({ files });
    const client = await session();
    server.script(
      { calls: [read("a.txt", ""), read("b.txt", "same")] },
      { calls: [read("a.txt", "same")] },
      { text: "ok" },
    );
    await client.prompt("Go.");
    assert.deepEqual(toolResults(server), ["1\talpha", "1\tbeta", "1\talpha"]);
    assert.equal(client.toolCalls().length, 3);
  });

  it("retries a broken stream where the user can see it, and sends the model only the whole reply", async () => {
    const { session, acp, server } = await palyraHome();
    const client = await session();
    server.script({ text: "Hal", cut: true }, { text: "Whole." }, { text: "ok" });
    await client.prompt("Go.");
    assert.match(client.text(), /^Hal\n\n> .*Retrying.*\n\nWhole\.$/);
    const reloaded = await acp();
    await reloaded.load(client.sessionId);
    assert.equal(reloaded.text(), client.text());
    await client.prompt("And?");
    assert.deepEqual(
      server.requests[2].messages.flatMap((message) => message.text ?? []),
      ["Whole."],
    );
  });

  it("withdraws a prompt that is too long, also when its first attempt failed for another reason", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    server.script({ status: 401 }, { status: 400, error: "prompt is too long" }, { text: "Hello." });
    await assert.rejects(client.prompt("Huge."));
    await assert.rejects(client.prompt("hi"), { message: /The last 2 prompts were left out/ });
    await client.prompt("hi");
    assert.deepEqual(
      server.requests[2].messages.map((message) => message.parts.at(-1)),
      ["hi"],
    );
  });

  it("runs none of the calls of a reply that ends in a refusal", async () => {
    const { session, server } = await palyraHome({ format: "anthropic", files });
    const client = await session();
    server.script({ calls: [read("a.txt")], stop: "refusal" }, { text: "ok" });
    assert.deepEqual([await client.prompt("Go."), client.toolCalls()], [{ stopReason: "refusal" }, []]);
    assert.deepEqual(await client.prompt("Other."), { stopReason: "end_turn" });
  });

  it("keeps a prompt that failed for a reason outside it", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    server.script({ status: 401 }, { text: "ok" });
    await assert.rejects(client.prompt("Fix it."), { code: -32000 });
    await client.prompt("Try again.");
    assert.deepEqual(server.requests[1].messages.flatMap((message) => message.parts).slice(-2), [
      "Fix it.",
      "Try again.",
    ]);
  });

  for (const stop of ["max_tokens", "refusal"]) {
    it(`ends with ${stop} when the model does`, async () => {
      const { session, server } = await palyraHome({ format: "anthropic" });
      server.script({ text: "So", stop });
      assert.deepEqual(await (await session()).prompt("Go."), { stopReason: stop });
    });
  }

  it("pauses at its limit of steps, and goes on when asked", async () => {
    const { session, server } = await palyraHome({ config: "max_steps = 5" });
    const client = await session();
    server.script(...Array.from({ length: 5 }, (_, step) => ({ calls: [{ name: `t${step}` }] })), { text: "End." });
    assert.deepEqual(await client.prompt("Go."), { stopReason: "max_turn_requests" });
    assert.equal(server.requests.length, 5);
    assert.match(client.text(), /limit of 5 steps/);
    assert.deepEqual(await client.prompt("continue"), { stopReason: "end_turn" });
  });

  it("warns a model that goes round in a circle, and then stops it", async () => {
    const { session, server } = await palyraHome({ files });
    server.script(...Array.from({ length: 20 }, (_, step) => ({ calls: [read(step % 2 ? "b.txt" : "a.txt")] })));
    await assert.rejects((await session()).prompt("Go."), { message: /Stopped a loop.*read_file call 5 times/ });
    assert.equal(server.requests.length, 10);
    assert.match(toolResults(server).at(-1), /Do something else/);
  });

  it("lets a call repeat while something new happens in between", async () => {
    const { session, server } = await palyraHome({ files });
    for (let step = 0; step < 7; step++) server.script({ calls: [read("a.txt")] }, { calls: [read(`new-${step}`)] });
    server.script({ text: "End." });
    assert.deepEqual(await (await session()).prompt("Go."), { stopReason: "end_turn" });
    assert.doesNotMatch(toolResults(server).join(), /Do something else/);
  });

  it("obeys the AGENTS.md of the user, of the repository, and of a folder once it is touched", async () => {
    const { acp, server, project, home } = await palyraHome({
      files: { ".git/HEAD": "", "AGENTS.md": "Top rule.", "app/ui/AGENTS.md": "UI rule.", "app/ui/a.txt": "alpha" },
    });
    home.write("config/AGENTS.md", "My rule.");
    const client = await acp();
    await client.newSession({ cwd: project.path("app") });
    const [first] = await runCalls(client, server, ["read_file", { path: "ui/a.txt" }]);
    assert.match(server.requests[0].system, /My rule\.[^]*Top rule\.$/);
    assert.match(first, /^1\talpha\n[^]*UI rule\./);
    assert.deepEqual(await runCalls(client, server, ["read_file", { path: "ui/a.txt" }]), ["1\talpha"]);
  });

  it('sends one request of under 15,000 bytes for "hi"', async () => {
    const { session, server } = await palyraHome();
    server.script({ text: "Hello." });
    await (await session()).prompt("hi");
    assert.equal(server.requests.length, 1);
    assert.ok(JSON.stringify(server.requests[0].body).length < 15_000);
  });
});
