import assert from "node:assert/strict";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

const files = { ".palyra/commands/review.md": "Review it.", "src/a.ts": "" };
const text = (typed) => [{ type: "text", text: typed }];

async function chat() {
  const user = await palyraHome({ files });
  const gateway = gatewayOf(user);
  const { id: session_id } = await gateway.call("sessions.open", { cwd: user.project.root });
  return { ...user, gateway, session_id, send: (typed) => gateway.startRun({ session_id, prompt: text(typed) }) };
}

describe("an unknown command", () => {
  it("exits 2, and reaches no model", async () => {
    const { cli, server } = await palyraHome();
    const { code, stderr } = await cli(["agent", "run", "--prompt", "/clear"]);
    assert.deepEqual([code, server.requests.length], [2, 0]);
    assert.match(stderr, /^palyra: Unknown command \/clear\. The nearest are \/\w+, \/\w+, \/\w+\./);
  });

  it("fails a piped chat, whose own commands are among the nearest", async () => {
    const { code, stderr } = await (await palyraHome()).cli(["agent", "interactive"], { stdin: "/mdoe plan\n" });
    assert.equal(code, 1);
    assert.match(stderr, /^Unknown command \/mdoe\. The nearest are \/mode,/);
  });

  it("is a message in an editor, where the turn ends normally and the next one works", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    assert.equal((await client.prompt("/clear")).stopReason, "end_turn");
    assert.match(client.text(), /Unknown command \/clear\. The nearest are \/\w+/);
    assert.equal(server.requests.length, 0);
    server.script({ text: "Hello." });
    await client.prompt("Hi.");
    assert.match(client.text(), /Hello\.$/);
  });

  it("is answered with the nearest, the user's own included", async () => {
    const { send } = await chat();
    await assert.rejects(send("/udno"), { kind: "invalid", message: /nearest are \/undo,/ });
    await assert.rejects(send(" /Reveiw a.ts\r\n"), {
      message: /^Unknown command \/reveiw\. The nearest are \/review,/,
    });
  });

  it("is refused during a run too", async () => {
    const { send, server, gateway } = await chat();
    server.script({ hang: true });
    const { run_id } = await send("Go.");
    await assert.rejects(gateway.steer(run_id, text("/clear")), { message: /^Unknown command/ });
    await assert.rejects(gateway.steer(run_id, text("/undo")), { kind: "invalid", message: /^Stop the run before/ });
  });

  for (const typed of ["/etc/hosts is wrong", "/tmp", "/tmp is full", "/src is a mess", "/a.ts fails", "/* why? */"]) {
    it(`is not "${typed}"`, async () => {
      const { send, server, gateway, session_id } = await chat();
      server.script({ text: "ok" });
      await updatesUntil(gateway, session_id, (await send(typed)).cursor);
      assert.equal(server.requests[0].messages[0].parts.at(-1), typed);
    });
  }
});
