import assert from "node:assert/strict";
import { shell, withServer } from "../app/serving.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";
import { editorWindow } from "./window.ts";

const files = { "a.txt": "a\n", "mine.txt": "old\n" };

async function underGateway(options) {
  const user = await withServer(options);
  return { ...user, env: { ...user.env, PALYRA_GATEWAY: user.url } };
}

/** Runs a command that changes a.txt, during which the user saves mine.txt. Then presses Undo, and allows a.txt's. */
async function undoAfterSave(user, { isReported }) {
  const { project, home, server } = user;
  const window = editorWindow(user);
  const answer = async (choice) => window.inbox.answer((await window.card()).approval.id, choice);
  server.script(shell(`echo A > a.txt; until [ -e ${home.path("go")} ]; do sleep 0.05; done; node -v`), {
    text: "Ran.",
  });
  await window.send("Run");
  await answer("allow-once");
  await until(() => project.read("a.txt") === "A\n");
  project.write("mine.txt", "mine\n");
  if (isReported) await window.agent.connection.call("patches.note_save", { path: project.path("mine.txt") });
  home.write("go", "");
  const { runId } = await until(() => window.items("changes")[0]);
  await window.reaches("ready");
  await window.chat.command(`/undo ${runId}`);
  await answer("allow-once");
  return { ...window, answer, lastNotice: () => window.reaches("ready").then(() => window.items("notice").at(-1)) };
}

describe("the extension's Undo", () => {
  for (const [where, makeUser] of Object.entries({ "in its own agent": palyraHome, "under a gateway": underGateway })) {
    it(`leaves a save that was reported, with no question, ${where}`, async () => {
      const user = await makeUser({ files });
      const { lastNotice } = await undoAfterSave(user, { isReported: true });
      assert.match((await lastNotice()).text, /^Undone\./);
      assert.deepEqual([user.project.read("a.txt"), user.project.read("mine.txt")], ["a\n", "mine\n"]);
    });
  }

  it("asks about a save that was not reported, and does not say Undone after a no", async () => {
    const user = await palyraHome({ files });
    const { card, answer, lastNotice } = await undoAfterSave(user, { isReported: false });
    const { approval, changes } = await card();
    assert.deepEqual([changes.map(({ label }) => label), approval.choices], [["mine.txt"], []]);
    await answer("reject-once");
    const { severity, text } = await lastNotice();
    assert.equal(severity, "warning");
    assert.match(text, /^Partly undone\.[^]*mine\.txt/);
    assert.deepEqual([user.project.read("a.txt"), user.project.read("mine.txt")], ["a\n", "mine\n"]);
  });

  it("has no connection to report to once the agent has stopped", async () => {
    const { agent, reaches } = editorWindow(await palyraHome());
    await reaches("ready");
    await agent.stop();
    assert.equal(agent.connection, undefined);
  });
});
