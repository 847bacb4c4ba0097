import assert from "node:assert/strict";
import { PROVIDERS } from "../../../core/schema/chat-platform.ts";
import { folder } from "../../support/folder.ts";
import { until } from "../../support/until.ts";
import { call, chatHome, heldReply, promptOf, shell, write } from "./chat.ts";

for (const provider of PROVIDERS) {
  describe(`a conversation on ${provider}`, () => {
    it("keeps its session, and runs a message once through a redelivery, a 429 and a reconnect", async () => {
      const { mock, server, say, shown, logged, settled, texts, log } = await chatHome(provider);
      server.script({ text: "First answer." }, { text: "Second answer, @everyone: https://example.com" });
      mock.rateLimit();
      say("One");
      await shown(/First answer/);
      await mock.redeliver();
      await mock.drop();
      await mock.connected();
      say("Two");
      await logged(2, "done");
      await settled();

      assert.deepEqual(server.requests.map(promptOf), ["One", "Two"]);
      assert.ok(server.requests[1].messages.some(({ text }) => text === "First answer."));
      assert.equal(new Set((await log()).map(({ session_id }) => session_id)).size, 1);
      assert.equal(texts().length, 2);
      assert.match(texts()[1], /^Second answer/);
      const { pings, unfurls } = await shown(/Second answer/);
      assert.deepEqual({ pings, unfurls }, { pings: false, unfurls: false });
      assert.deepEqual([mock.faultsLeft(), mock.refusals], [0, []]);
    });

    it("hears no stranger and no bot, and in a group only a mention, which it answers in its thread", async () => {
      const chat = await chatHome(provider, { settings: ({ ann, robot }) => ({ allow_from: [ann.id, robot.id] }) });
      const { mock, server, say, eve, robot, logged, log, settled } = chat;
      server.script({ text: "Here." });
      say("Let me in", { from: eve });
      say("Me too", { from: eve, in: mock.group, mention: true });
      say("Beep", { from: robot, in: mock.group, mention: true });
      say("Just chatting", { in: mock.group });
      const place = await say("Anybody?", { in: mock.group, thread: mock.thread, mention: true });
      await logged(5, "done");
      await settled();

      assert.deepEqual(
        (await log()).slice(0, 4).map(({ outcome, reason }) => `${outcome}: ${reason}`),
        [
          "ignored: Its sender is not allowed.",
          "ignored: Its sender is not allowed.",
          "ignored: It is from a bot.",
          "ignored: It is in a group, and does not mention the bot.",
        ],
      );
      assert.deepEqual(server.requests.map(promptOf), ["Anybody?"]);
      assert.deepEqual(
        mock.messages(place.conversation).map(({ text, thread }) => ({ text, thread })),
        [{ text: "Here.", thread: place.thread }],
      );
      assert.deepEqual(mock.messages(mock.directOf(eve)), []);
    });

    it("splits a long answer at the platform's limit, with each part of its code still code", async () => {
      const { mock, server, say, direct, logged, settled } = await chatHome(provider);
      const lines = Array.from(
        { length: Math.ceil(mock.limit / 25) },
        (_, n) => `const line${n} = "<b>&*_${n}_*</b>";`,
      );
      server.script({ text: `Look:\n\n\`\`\`ts\n${lines.join("\n")}\n\`\`\`\n\nThat is all.` });
      say("Show me");
      await logged(1, "done");
      await settled();

      const messages = mock.messages(direct);
      assert.ok(messages.length > 1);
      assert.deepEqual(
        messages
          .flatMap(({ code }) => code)
          .join("\n")
          .split("\n"),
        lines,
      );
      assert.match(messages.at(-1).text, /That is all\.$/);
      assert.deepEqual(mock.refusals, []);
    });
  });
}

describe("a conversation", () => {
  it("streams by editing one message, and tells of a bad end in another", async () => {
    const { server, say, logged, settled, mock, direct, own } = await chatHome("discord");
    server.script({ text: Array(900).fill("a "), paceMs: 50 });
    say("Count");
    await until(() => mock.messages(direct)[0]?.edits > 0);
    await own.call("runs.cancel", { id: (await logged(1, "running")).run_id });
    await logged(1, "cancelled");
    await settled();

    const [counted, ending, ...more] = mock.messages(direct);
    assert.deepEqual([/^[a ]+$/.test(counted.text), more], [true, []]);
    assert.match(ending.text, /cancelled/i);
  });

  it("queues what comes during a run, and stops, forgets and undoes on command", async () => {
    const chat = await chatHome("discord", { settings: { mode: "accept-edits" } });
    const { server, project, say, shown, logged, outcomes } = chat;
    const held = heldReply({ text: "Done with one." });
    server.script(held.reply, write("b.txt", "new\n"), { text: "Written." });
    say("One");
    await held.asked;
    say("Two");
    await shown(/when the run ends/);
    held.release();
    await logged(2, "done");
    assert.equal(project.read("b.txt"), "new\n");
    say("!undo");
    await logged(3, "done");
    assert.equal(project.has("b.txt"), false);
    await chat.settled();
    assert.equal(chat.texts().at(-1), "Undone. Send !redo to bring it back.");

    server.script({ text: "Thinking", hang: true }, { text: "Fresh." });
    say("Three");
    await shown(/Thinking/);
    say("Four");
    say("!STOP");
    await logged(4, "cancelled");
    say("/new");
    say("Five");
    await logged(8, "done");
    assert.deepEqual((await outcomes()).slice(3), ["cancelled", "cancelled", "command", "command", "done"]);
    assert.deepEqual(
      server.requests.at(-1).messages.map(({ parts }) => parts.at(-1)),
      ["Five"],
    );
  });

  it("keeps its order when an answer outgrows its message during a rate limit", async () => {
    const { mock, server, say, logged, settled, texts } = await chatHome("discord");
    const held = heldReply({ text: `${"word ".repeat(500)}END`, ...call("read_file", { path: "a.txt" }) });
    server.script(held.reply, { text: "Last." });
    mock.rateLimit(2);
    say("Go");
    await until(() => mock.faultsLeft() === 0);
    held.release();
    await logged(1, "done");
    await settled();
    assert.deepEqual(
      texts().map((text) => /END|Last/.exec(text)?.[0]),
      [undefined, "END", "Last"],
    );
  });

  it("shows no start of a key in a step that it shortens", async () => {
    const { mock, server, say, logged, settled, texts } = await chatHome("discord");
    server.script(shell(`echo ${"a".repeat(100)} ${mock.token}`), { text: "Said." });
    say("Go");
    await logged(1, "done");
    await settled();
    assert.match(texts()[0], /^• echo a{100} \[key\]$/);
  });

  it("shows no start of a key that is still streaming", async () => {
    const { mock, server, say, shown } = await chatHome("discord");
    server.script({ text: `It is ${mock.token.slice(0, -1)}`, hang: true });
    say("Go");
    assert.equal((await shown(/It is/)).text, "It is");
  });

  it("leaves the mode alone while its session has a run from elsewhere, and says that it is busy", async () => {
    const { own, server, say, shown, logged } = await chatHome("discord", { settings: { mode: "plan" } });
    const held = heldReply();
    server.script({ text: "Hello." }, held.reply);
    say("One");
    const { session_id } = await logged(1, "done");
    await own.startRun({ session_id, prompt: [{ type: "text", text: "From the desk" }] });
    await held.asked;
    await own.call("channels.update", { mode: "accept-edits" });
    say("Two");
    await shown(/could not start.*busy/);
    assert.equal((await own.call("sessions.list", {})).items[0].mode, "plan");
  });

  it("cancels its run when the channel is removed, since nobody could stop it from there", async () => {
    const { own, server, say, asked } = await chatHome("discord");
    server.script(shell("touch ran.txt"));
    say("Run it");
    await asked();
    await own.call("channels.remove", { id: "discord" });
    await until(async () => (await own.call("approvals.list", {})).items[0].status === "cancelled");
  });

  it("does not call an undo done that was denied", async () => {
    const chat = await chatHome("discord", { settings: { mode: "accept-edits" } });
    const { own, server, say, logged, settled, texts } = chat;
    server.script(write("b.txt", "new\n"), { text: "Written." });
    say("Write it");
    await logged(1, "done");
    await own.call("channels.update", { mode: "plan" });
    say("!undo");
    await logged(2, "done");
    await settled();
    assert.equal(texts().at(-1), "• Undo: Create b.txt (denied)");
  });

  it("tells both the sender and the model of an attachment that is not read", async () => {
    const { server, say, shown, logged } = await chatHome();
    server.script({ text: "Please paste it." });
    say("Fix this", { attachment: true });
    await shown(/not the attachment/);
    await logged(1, "done");
    assert.match(server.requests[0].messages[0].parts.join("\n"), /Fix this\n+\[.*attachment.*cannot see/);
  });

  it("says so when the run fails", async () => {
    const { server, say, shown, logged } = await chatHome();
    server.script({ status: 400, error: "No such model." });
    say("Go");
    await shown(/No such model/);
    assert.match((await logged(1, "failed")).reason, /No such model/);
  });

  it("works where the router's rules say, as its preview foretold", async () => {
    const { own, server, say, ann, bob, logged, project } = await chatHome();
    const other = folder();
    const rule = await own.call("channels.rules.add", { sender: bob.id, workspace: other.root, mode: "accept-edits" });
    const preview = async ({ id }) => (await own.call("channels.preview", { sender: id })).route;
    assert.deepEqual(await preview(bob), {
      workspace: other.root,
      mode: "accept-edits",
      model: null,
      rules: [rule.id],
    });
    assert.deepEqual(await preview(ann), { workspace: project.root, mode: "ask", model: null, rules: [] });

    server.script(write("bob.txt", "his\n"), { text: "Written." });
    say("Write it", { from: bob });
    const { reason } = await logged(1, "done");
    assert.equal(reason, `In ${other.root}, mode accept-edits, by the rule ${rule.id.slice(0, 8)}.`);
    assert.equal(other.read("bob.txt"), "his\n");
  });

  it("stops hearing somebody as soon as they are struck off, and all once it is disabled", async () => {
    const { own, say, ann, bob, logged, mock, server, standing } = await chatHome();
    await own.call("channels.update", { allow_from: [ann.id] });
    say("Still me", { from: bob });
    await logged(1, "ignored");
    await own.call("channels.update", { enabled: false });
    assert.equal((await standing()).status, "disabled");
    await own.call("channels.update", { enabled: true });
    await until(async () => (await standing()).status === "connected");
    await mock.connected();
    server.script({ text: "Back." });
    say("Hello");
    await logged(2, "done");
  });
});
