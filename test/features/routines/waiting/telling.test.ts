import assert from "node:assert/strict";
import { Engine } from "../../../../core/app/engine.ts";
import { DAY_MS, systemClock } from "../../../../core/base/clock.ts";
import { finishExecution } from "../../../../core/features/routines/executions/finish.ts";
import { toTerminalText } from "../../../../bridge/cli/sessions/passages.ts";
import { afterTest } from "../../../support/cleanup.ts";
import { until } from "../../../support/until.ts";
import { chatHome } from "../../channels/chat.ts";
import { call, clockAt, write } from "../home.ts";
import { httpReceiver } from "../receivers.ts";
import { waitingHome } from "./home.ts";

describe("the news that an execution waits", () => {
  it("reaches each destination once for each wait, and not for a restart", async () => {
    const [user, { url, requests }] = await Promise.all([waitingHome(), httpReceiver()]);
    user.server.script(write("b.txt", "b\n"));
    const destinations = [
      { type: "webhook", url },
      { type: "webhook", url, mode: "always" },
      { type: "slack", url: `${url}/slack` },
    ];
    const { id, wait } = await user.start({ destinations });
    const told = (path) => requests.filter((request) => request.path === path).map(({ json }) => json);
    const [{ type, timestamp, data }] = told("/");
    assert.deepEqual([type, timestamp, data.wait], ["execution.waiting", wait.since, wait]);
    assert.match(
      told("/slack")[0].blocks[1].text.text,
      new RegExp(`approval: Create b.txt.*expires.*approvals decide ${wait.approval_id.slice(0, 8)}`, "s"),
    );

    const engine = new Engine(user.env, systemClock);
    afterTest(() => engine.close());
    const outage = { kind: "model", reason: "No network.", since: wait.since };
    const probes = ["2999-01-01T00:00:00.000Z", "2999-01-02T00:00:00.000Z"].map((time) => ({ ...outage, until: time }));
    for (const again of [wait, ...probes, { ...outage, kind: "restart" }]) {
      finishExecution(engine.services(), id, { status: "waiting", wait: again });
      await user.tick();
    }
    assert.deepEqual(
      told("/").map((message) => message.data.wait.kind),
      ["approval", "model"],
    );
  });

  it("is not sent after the result, if its first try failed", async () => {
    const clock = clockAt();
    const [user, { url, requests }] = await Promise.all([waitingHome({ clock }), httpReceiver(503)]);
    user.server.script(write("b.txt", "b\n"), { text: "Written." });
    await user.start({ destinations: [{ type: "webhook", url }] });
    await user.decide("allow");
    clock.advance(DAY_MS);
    await user.tick();
    assert.deepEqual(
      requests.map(({ json }) => json.type),
      ["execution.waiting", "execution.completed"],
    );
  });

  it("is one question in an approver's chat, whose button works after a restart, and plain text in a group", async () => {
    const chat = await chatHome("telegram", { settings: { forward_after_ms: 0 } });
    const { mock, server, create, runNow, asked, shown, texts, ann } = chat;
    await create({ mode: "ask", destinations: [{ type: "channel" }, { type: "channel", to: mock.group }] });
    server.script(write("b.txt", "secret\n"), { text: "Written." });
    const ended = runNow();
    const message = await asked();
    const notice = await shown(/palyra approvals decide/, mock.group);
    assert.deepEqual([notice.buttons, /secret/.test(notice.text)], [[], false]);
    await chat.settled();
    await chat.stop();
    await chat.start();
    assert.equal(texts().length, 1);

    await mock.press({ by: ann, message, button: "Allow once" });
    assert.equal((await ended).patch.files, 1);
    await until(() => /Allowed by/.test(texts()[0]));
  });
});

describe("a request that expires", () => {
  it("reads as unanswered to the model and in each view, also where it is stored as a denial", async () => {
    const clock = clockAt();
    const user = await waitingHome({ clock });
    user.server.script(call("shell", { command: "touch b" }), { text: "I could not." });
    const { id, run_id } = await user.start();
    clock.advance(4 * DAY_MS);
    await user.tick();
    const { status, reason, commands } = await user.own.call("executions.review", { id });
    assert.deepEqual([status, commands[0].status], ["blocked", "unanswered"]);
    const { events } = await user.own.call("runs.inspect", { id: run_id });
    const older = events.map((event) => (event.type === "tool.finished" ? { ...event, output: "Denied." } : event));
    const toModel = JSON.stringify(user.server.requests[1].messages.at(-1));
    const listed = (await user.cli(["approvals", "list"])).stdout;
    for (const text of [reason, toModel, toTerminalText(events, "/"), toTerminalText(older, "/"), listed]) {
      assert.match(text, /nobody answered/i);
      assert.doesNotMatch(text, /denied/i);
    }
  });
});
