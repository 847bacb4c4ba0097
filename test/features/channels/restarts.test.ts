import assert from "node:assert/strict";
import { Store } from "../../../core/platform/store/store.ts";
import { PROVIDERS } from "../../../core/schema/chat-platform.ts";
import { until } from "../../support/until.ts";
import { chatHome, promptOf, shell } from "./chat.ts";

describe("a gateway that restarts", () => {
  for (const provider of PROVIDERS) {
    it(`on ${provider} says that a run was cut, runs what was queued, and repeats nothing`, async () => {
      const { mock, server, say, shown, logged, settled, texts, outcomes, standing, start, stop } =
        await chatHome(provider);
      server.script({ text: "Half an answer", hang: true }, { text: "Second answer." });
      say("One");
      await shown(/Half an answer/);
      say("Two");
      await shown(/when the run ends/);
      // The platform has the post by now, but the gateway may not have stored that.
      await until(async () => (await standing()).unsent === 0);
      await stop();
      await start();
      await mock.redeliver();
      await logged(2, "done");
      await settled();

      assert.deepEqual(await outcomes(), ["interrupted", "done"]);
      assert.deepEqual(server.requests.map(promptOf), ["One", "Two"]);
      const [half, queued, cut, second, ...more] = texts();
      assert.deepEqual([half, second, more], ["Half an answer", "Second answer.", []]);
      assert.match(`${queued} ${cut}`, /when the run ends.*interrupted.*!continue/is);
    });
  }

  for (const provider of ["discord", "slack"]) {
    it(`on ${provider} runs what it has just missed, and tells the sender once of what is older`, async () => {
      const { mock, server, say, eve, env, shown, logged, settled, texts, outcomes, start, stop } =
        await chatHome(provider);
      const inThread = { in: mock.group, thread: mock.thread };
      server.script({ text: "First answer." }, { text: "Second answer." }, { text: "Third answer." });
      say("Heard", { ...inThread, mention: true });
      await logged(1, "done");
      await settled();
      await stop();
      const hoursAgo = (hours) => Date.now() - hours * 3_600_000;
      const store = new Store(env.PALYRA_STATE_ROOT);
      store.run("UPDATE channels SET link = json_set(link, '$.checked_at', ?)", hoursAgo(9));
      store.close();
      say("From before the channel", { missedAt: hoursAgo(10) });
      say("Deploy the shop", { missedAt: hoursAgo(8) });
      say("!undo", { missedAt: hoursAgo(7) });
      say("Let me in", { ...inThread, from: eve, mention: true, missedAt: hoursAgo(6) });
      say("Just chatting", { ...inThread, missedAt: hoursAgo(6) });
      say("And here?", { ...inThread, mention: true, missedAt: hoursAgo(5) });
      say("Just now", { missedAt: Date.now() });
      await start();
      await shown(/Second answer/);
      const { thread } = await shown(/not connected.*And here/s, mock.group);
      await settled();
      await stop();
      await start();
      say("Again");
      await shown(/Third answer/);

      assert.deepEqual(server.requests.map(promptOf), ["Heard", "Just now", "Again"]);
      assert.deepEqual(texts().slice(0, -2), [
        "I was not connected when this was written, and have not acted on it. Send again what you still want:\n• Deploy the shop\n• !undo",
      ]);
      assert.deepEqual([thread, texts(mock.group).length, mock.refusals], [mock.thread, 2, []]);
      assert.equal((await outcomes()).filter((outcome) => outcome === "refused").length, 3);
    });
  }

  it("sends a post that the platform failed to take before the kill", async () => {
    const { mock, server, say, logged, settled, texts, standing, start, stop } = await chatHome();
    server.script({ text: "The answer." });
    mock.failNext();
    say("Go");
    await logged(1, "done");
    await until(async () => (await standing()).delivery_error);
    await stop();
    await start();
    await settled();
    assert.deepEqual([texts(), server.requests.length], [["The answer."], 1]);
  });

  it("takes the buttons from an approval that its stop ends, before it goes", async () => {
    const { server, say, asked, mock, direct, stop } = await chatHome("slack", { args: ["--drain", "0s"] });
    server.script(shell("touch ran.txt"));
    say("Run it");
    const { id } = await asked();
    await stop("SIGTERM");
    const question = mock.messages(direct).find((message) => message.id === id);
    assert.deepEqual(question.buttons, []);
    assert.match(question.text, /Closed as/);
  });
});
