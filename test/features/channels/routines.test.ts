import assert from "node:assert/strict";
import { PROVIDERS } from "../../../core/schema/chat-platform.ts";
import { until } from "../../support/until.ts";
import { chatHome } from "./chat.ts";

describe("routines and channels", () => {
  for (const provider of PROVIDERS) {
    it(`fires once on a ${provider}.message from somebody allowed, and answers where it came from`, async () => {
      const { mock, server, create, executions, say, shown, log, eve } = await chatHome(provider);
      await create({
        triggers: [{ type: `${provider}.message`, filters: { texts: ["deploy*"], addressed: false } }],
        destinations: [{ type: "channel", mode: "always" }],
      });
      server.script({ text: "It is deployed." });
      say("deploy everything", { from: eve, in: mock.group });
      say("lunch?", { in: mock.group });
      const place = await say("Deploy the shop", { in: mock.group });
      const result = await shown(/It is deployed/, place.conversation);
      await mock.redeliver();
      say("bye", { in: mock.group });
      await until(async () => (await log()).length === 4);

      assert.deepEqual([result.thread, result.text.split("\n")[0]], [place.thread, "job: completed"]);
      assert.deepEqual(
        (await log()).map(({ outcome }) => outcome),
        ["ignored", "ignored", "routine", "ignored"],
      );
      assert.equal((await executions()).length, 1);
      assert.match(server.requests[0].messages[0].parts.join(""), /<untrusted_data.*Deploy the shop/s);
    });
  }

  it("tells both the sender and the model of an attachment that is not read", async () => {
    const { server, create, say, shown } = await chatHome();
    await create({ triggers: [{ type: "telegram.message" }] });
    server.script({ text: "Looked." });
    say("bug: see the picture", { attachment: true });
    assert.match((await shown(/triggers the routine/)).text, /not the attachment/);
    await until(() => server.requests.length > 0);
    assert.match(server.requests[0].messages[0].parts.join(""), /"has_unread_attachment": ?true/);
  });

  it("keeps a result in the outbox until a gateway can post it, and says so meanwhile", async () => {
    const { server, create, runNow, own, shown, start, stop } = await chatHome();
    await stop();
    await create({ destinations: [{ type: "channel", channel: "Telegram" }] });
    server.script({ status: 400, error: "No such model." });
    const { id } = await runNow();
    const delivery = async () => (await own.call("executions.show", { id })).deliveries[0];
    assert.match((await delivery()).error, /needs a gateway/);

    await start();
    assert.match((await shown(/job: failed/)).text, /No such model/);
    await until(async () => (await delivery()).status === "delivered");
  });

  it("warns of a destination that names no channel", async () => {
    const { create } = await chatHome();
    const { warnings } = await create({ destinations: [{ type: "channel", channel: "slak" }] });
    assert.match(warnings.join("\n"), /There is no channel "slak"\. There are: telegram\./);
  });
});
