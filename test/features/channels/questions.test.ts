import assert from "node:assert/strict";
import { PROVIDERS } from "../../../core/schema/chat-platform.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";
import { call, chatHome } from "./chat.ts";

const ask = (question) => call("ask_user", { question, options: ["Postgres", "SQLite"] });

async function askedInChat(provider, ...questions) {
  const chat = await chatHome(provider, { settings: ({ ann }) => ({ approvers: [ann.id], forward_after_ms: 0 }) });
  chat.server.script(...questions.map(ask), { text: "Done." });
  await chat.create({});
  const { id } = await chat.own.call("routines.run_now", { id: "job" });
  return { ...chat, id };
}

describe("the model's question in a chat", () => {
  for (const provider of PROVIDERS) {
    it(`is answered by a reply on ${provider}`, async () => {
      const { server, say, asked, shown, ended, id } = await askedInChat(provider, "Which?");
      const message = await asked();
      await say("Use files", { replyTo: message });
      assert.equal((await ended(id)).status, "completed");
      assert.deepEqual(toolResults(server), ["Use files"]);
      assert.equal((await shown(/Answered by .*: Use files/)).id, message.id);
    });
  }

  it("is answered by a button or a command, and only by an approver", async () => {
    const { mock, server, say, asked, shown, ended, id, ann, bob } = await askedInChat("telegram", "First?", "Second?");
    const message = await asked();
    await say("!answer 1", { from: bob });
    await shown(/You may not answer questions here/, mock.directOf(bob));
    await mock.press({ by: ann, message, button: "2. SQLite" });
    await shown(/Second\?/);
    await until(async () => (await asked()).id !== message.id);
    await say("1", { replyTo: message });
    await shown(/^Too late\. Answered by .*: SQLite/);
    await say("!answer 1");
    await ended(id);
    assert.deepEqual(toolResults(server), ["SQLite", "Postgres"]);
  });
});
