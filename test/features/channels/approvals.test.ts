import assert from "node:assert/strict";
import { PROVIDERS } from "../../../core/schema/chat-platform.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";
import { call, chatHome, shell, write } from "./chat.ts";
import { chatMock } from "./mocks/index.ts";

const labelsOf = ({ buttons }) => buttons.map(({ label }) => label);
const approvals = async (own) => (await own.call("approvals.list", { status: "all" })).items;

for (const provider of PROVIDERS) {
  describe(`an approval on ${provider}`, () => {
    it("shows its command, refuses those who may not answer, and names the presser in the audit", async () => {
      const chat = await chatHome(provider, { settings: ({ bob }) => ({ approvers: [bob.id] }) });
      const { mock, server, project, own, say, asked, shown, logged, ann, bob, eve } = chat;
      server.script(shell("echo `echo once` >> ran.txt"), { text: "It ran." });
      const { conversation } = await say("Run it", { in: mock.group, mention: true });
      const message = await asked(conversation);
      assert.deepEqual(message.code, ["echo `echo once` >> ran.txt"]);

      for (const by of [eve, ann]) {
        assert.equal(await mock.press({ by, message, button: "Allow once" }), "You may not answer approvals here.");
      }
      assert.equal(project.has("ran.txt"), false);
      await mock.press({ by: bob, message, button: "Allow once" });
      await mock.redeliver();
      await logged(1, "done");
      const settled = await shown(/Allowed by/, conversation);
      assert.deepEqual([settled.id, settled.buttons], [message.id, []]);
      assert.match(await mock.press({ by: bob, message, button: "Deny" }), /^Too late\. Allowed by/);

      assert.equal(project.read("ran.txt"), "once\n");
      const { items } = await own.call("approvals.export", {});
      const { principal, surface } = items.findLast(({ event }) => event.startsWith("approval."));
      assert.deepEqual([principal, surface], [`${provider}:${bob.id}`, `channel:${provider}`]);
      assert.deepEqual(await chat.outcomes(), ["done", "refused", "refused", "decided", "refused"]);
    });
  });
}

describe("an approval in a chat", () => {
  it("shows an edit as a diff, and says how it ended when the terminal settles it", async () => {
    const { server, project, own, cli, say, asked, shown, logged } = await chatHome();
    server.script(call("edit_file", { path: "a.txt", old_text: "one", new_text: "two" }), { text: "Then not." });
    say("Change it");
    const message = await asked();
    assert.match(message.code[0], /a\.txt.*\n@@ .*\n-one\n\+two$/);

    const [{ id }] = await approvals(own);
    assert.equal((await cli(["approvals", "decide", id, "--decision", "deny"])).code, 0);
    const settled = await shown(/Denied by .* \(cli\)/);
    assert.deepEqual([settled.id, settled.buttons], [message.id, []]);
    await logged(1, "done");
    assert.equal(project.read("a.txt"), "one\n");
  });

  it("cannot allow a command that is too long to show", async () => {
    const { server, say, asked, texts } = await chatHome("slack");
    server.script(shell(`touch ${"a".repeat(16_000)}; echo hidden`));
    say("Run it");
    assert.deepEqual(
      labelsOf(await asked()).filter((label) => /allow/i.test(label)),
      [],
    );
    assert.doesNotMatch(texts().join(""), /hidden/);
  });

  it("shows a plan once, and a long message to send once", async () => {
    const { mock, server, say, asked, shown, texts, ann } = await chatHome("discord", { settings: { mode: "plan" } });
    const text = `${"Long line. ".repeat(30)}The end.`;
    server.script(call("exit_plan_mode", { plan: "Tell them." }), call("send_message", { text }));
    say("Plan it");
    await mock.press({ by: ann, message: await asked(), button: "Allow once" });
    const question = await shown(/It sends a message/);
    assert.match(question.text, new RegExp(`asks: Send this to discord/${ann.id}\nIt sends a message to a chat\\.\n`));
    assert.deepEqual(question.code, [text]);
    assert.deepEqual(
      texts()
        .join("")
        .match(/Tell them|The end/g),
      ["Tell them", "The end"],
    );
  });

  it("also goes to an approver when it is asked in the direct chat of somebody who is none", async () => {
    const chat = await chatHome("discord", { settings: ({ bob }) => ({ approvers: [bob.id] }) });
    const { mock, server, project, say, asked, shown, bob } = chat;
    server.script(shell("touch ran.txt"), { text: "It ran." });
    say("Run it");
    await mock.press({ by: bob, message: await asked(mock.directOf(bob)), button: "Allow once" });
    await shown(/It ran/);
    assert.equal(project.has("ran.txt"), true);
  });

  it("is forwarded from a routine under its name, to each of two channels, and is settled on both", async () => {
    const chat = await chatHome("discord", { settings: { forward_after_ms: 0 } });
    const { mock, server, json, create, runNow, asked, ann } = chat;
    const other = await chatMock("slack");
    const flags = ["--api-url", other.url, "--allow-from", other.users.ann.id, "--forward-after", "0s"];
    await json(["channels", "add", "--provider", "slack", ...flags], { stdin: `${other.token} ${other.appToken}` });
    const onSlack = () => other.messages(other.directOf(other.users.ann))[0];
    await create({ mode: "ask" });
    server.script(write("b.txt", "new\n"), { text: "Written." });
    const ended = runNow();

    assert.match((await until(onSlack)).text, /^The routine "job" asks: Create b\.txt/);
    await mock.press({ by: ann, message: await asked(), button: "Allow once" });
    assert.equal((await ended).patch.files, 1);
    await until(() => onSlack().text.includes(`Allowed by discord:${ann.id}`));
  });

  it("is forwarded from an editor once it has waited, and a press there answers the editor", async () => {
    const { mock, server, project, own, json, session, asked, texts, ann } = await chatHome("telegram", {
      settings: { forward_after_ms: 3_600_000 },
    });
    const editor = await session();
    server.script(write("b.txt", "new\n"), { text: "Written." });
    const answered = editor.prompt("Write it");
    await editor.permissionRequest();
    await json(["channels", "test"]);
    assert.deepEqual(texts(), ["Palyra can reach you here."]);

    await own.call("channels.update", { forward_after_ms: 100 });
    await mock.press({ by: ann, message: await asked(), button: "Allow once" });
    assert.equal((await answered).stopReason, "end_turn");
    assert.equal(project.read("b.txt"), "new\n");
  });

  it("loses its buttons when the editor that asked is killed", async () => {
    const { server, session, asked, shown } = await chatHome("telegram", { settings: { forward_after_ms: 0 } });
    const editor = await session();
    server.script(write("b.txt", "new\n"));
    void editor.prompt("Write it");
    await asked();
    await editor.kill();
    assert.deepEqual((await shown(/Closed as interrupted/)).buttons, []);
  });
});

describe("a message that the agent wants to send", () => {
  it("is a channel_send approval, even with full access, and goes out only if allowed", async () => {
    const config = "approvals.enable_full_access = true";
    const { mock, server, own, session, texts, ann, bob } = await chatHome("discord", { config });
    const editor = await session();
    await editor.request("session/set_mode", { sessionId: editor.sessionId, modeId: "full-access" });
    const calls = [
      { name: "send_message", input: { text: "For Bob", to: bob.id } },
      { name: "send_message", input: { text: "The build is green." } },
    ];
    server.script({ calls: [calls[0]] }, { calls: [calls[1]] }, { text: "Told." });
    const answered = editor.prompt("Tell us");
    editor.answer(await editor.permissionRequest(0), "reject-once");
    editor.answer(await editor.permissionRequest(1), "allow-once");
    await answered;

    assert.equal(toolResults(server).at(-1), "Sent.");
    assert.deepEqual([texts(), texts(mock.directOf(bob))], [["The build is green."], []]);
    assert.deepEqual(
      (await approvals(own)).map(({ subject_type, summary }) => `${subject_type} ${summary}`),
      [`channel_send discord/${ann.id} "The build is green."`, `channel_send discord/${bob.id} "For Bob"`],
    );
  });
});
