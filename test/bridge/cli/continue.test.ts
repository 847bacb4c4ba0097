import assert from "node:assert/strict";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

const SCRIPT = ["agent", "run", "--mode", "accept-edits", "--json", "--prompt", "Go."];

async function project() {
  const { cli, server, project, env } = await palyraHome();
  for (let each = 0; each < 3; each++) server.script({ text: "ok" });
  const gateway = gatewayOf({ env });
  const cwd = project.root;
  async function chat(binding) {
    const { id } = await gateway.call("sessions.open", { cwd, ...binding });
    const { cursor } = await gateway.startRun({ session_id: id, prompt: [{ type: "text", text: "Hi." }] });
    await updatesUntil(gateway, id, cursor);
    return id;
  }
  return { cli, chat, latest: () => gateway.call("sessions.latest", { cwd }) };
}

describe("the session that --continue opens", () => {
  it("is the user's chat, in its own mode, though scripts ran since", async () => {
    const { cli, chat, latest } = await project();
    const id = await chat({ mode: "accept-edits" });
    await cli(SCRIPT);
    await cli(["agent", "interactive"], { stdin: "Go.\n" });
    assert.deepEqual(await latest(), { id });
  });

  it("is back in the user's mode if a script ran in that very chat", async () => {
    const { cli, chat, latest } = await project();
    const id = await chat({ key: "main", mode: "plan" });
    await cli([...SCRIPT, "--session-key", "main"]);
    assert.deepEqual(await latest(), { id, mode: "plan" });
  });

  it("is a script's where there is no chat, but in the default mode", async () => {
    const { cli, latest } = await project();
    await assert.rejects(latest(), { kind: "not_found" });
    const { session_id } = (await cli(SCRIPT)).json();
    assert.deepEqual(await latest(), { id: session_id, mode: "ask" });
  });
});
