import assert from "node:assert/strict";
import { PROVIDERS } from "../../core/channels/platform.ts";
import { until } from "../support/until.ts";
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
      assert.match(`${queued} ${cut}`, /when the run ends.*interrupted/is);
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
