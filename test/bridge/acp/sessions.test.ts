import assert from "node:assert/strict";
import { renameSync, symlinkSync } from "node:fs";
import { projectName } from "../../../core/base/project.ts";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { until } from "../../support/until.ts";

const CONVERSATION = [
  "user_message_chunk",
  "agent_thought_chunk",
  "agent_message_chunk",
  "tool_call",
  "tool_call_update",
];
const spoken = (request) => request.messages.map((message) => message.text ?? message.parts.at(-1));

describe("ACP sessions", () => {
  for (const format of FORMATS) {
    it(`replays a turn in order before session/load responds, and goes on (${format})`, async () => {
      const { session, acp, server } = await palyraHome({ format, files: { "a.txt": "alpha\n" } });
      const first = await session();
      server.script({ thinking: "Hm.", text: "Looking.", calls: [{ name: "read_file", input: { path: "a.txt" } }] });
      server.script({ text: "It says alpha." }, { text: "Yes." });
      await first.prompt("What is in a.txt?");
      await first.kill();

      const second = await acp();
      await second.load(first.sessionId);
      assert.deepEqual(
        second.updates(...CONVERSATION).map((update) => update.content?.text ?? update.status),
        ["What is in a.txt?", "Hm.", "Looking.", "pending", "in_progress", "completed", "It says alpha."],
      );
      assert.deepEqual(second.toolCalls(), first.toolCalls());
      await second.prompt("Sure?");
      assert.deepEqual(spoken(server.requests[2]), [
        "What is in a.txt?",
        "Looking.",
        "1\talpha",
        "It says alpha.",
        "Sure?",
      ]);
    });

    it(`keeps every character that the client had when it is killed in mid-answer (${format})`, async () => {
      const { session, acp, server } = await palyraHome({ format });
      const first = await session();
      const text = Array.from({ length: 5000 }, (_, index) => `w${index} `);
      server.script({ thinking: "Hm.", text, paceMs: 1 }, { text: "Again." });
      void first.prompt("Count.");
      await until(() => first.text().includes("w40 "));
      await first.kill();

      const second = await acp({ capabilities: { session: { notices: {} } } });
      await second.load(first.sessionId);
      const replayed = second.text();
      assert.equal(replayed.slice(0, first.text().length), first.text());
      assert.match(second.updates("notice")[0].title, /interrupted/);
      assert.deepEqual(await second.prompt("Go on."), { stopReason: "end_turn" });
      assert.deepEqual(spoken(server.requests[1]), ["Count.", replayed, "Go on."]);
    });
  }

  it("lets two processes take turns, and shows each the other's", async () => {
    const { session, acp, server } = await palyraHome();
    const [one, two] = [await session(), await acp()];
    await two.load(one.sessionId);
    server.script({ text: "A1." }, { text: "A2." }, { text: "A3." });
    await one.prompt("Q1");
    await two.prompt("Q2");
    await one.prompt("Q3");
    assert.deepEqual(spoken(server.requests[2]), ["Q1", "A1.", "Q2", "A2.", "Q3"]);
    assert.deepEqual([one.text("user_message_chunk"), one.text()], ["Q2", "A1.A2.A3."]);
    await until(() => two.text() === "A1.A2.A3.");
    assert.equal(two.text("user_message_chunk"), "Q1Q3");
  });

  it("refuses a prompt during another process's run, and takes it once that process is dead", async () => {
    const { session, acp, server } = await palyraHome();
    const [one, two] = [await session(), await acp()];
    server.script({ text: "Working", hang: true }, { text: "Mine." });
    void one.prompt("Q1");
    await until(() => one.text());
    await two.load(one.sessionId);
    assert.equal(two.text(), "Working");
    await assert.rejects(two.prompt("Q2"), { message: /session is busy/ });
    await assert.rejects(one.prompt("Q2"), { message: /session is busy/ });

    await one.kill();
    await until(() => /interrupted/.test(two.text()));
    assert.deepEqual(await two.prompt("Q3"), { stopReason: "end_turn" });
    assert.deepEqual(spoken(server.requests[1]), ["Q1", "Working", "Q3"]);
  });

  it("lists a project's sessions, the latest first, in pages and under any spelling of its folder", async () => {
    const { acp, project, home } = await palyraHome({ format: null });
    const client = await acp();
    await client.newSession({ cwd: home.root });
    const oldest = await client.newSession();
    for (let count = 0; count < 50; count++) await client.newSession();
    client.sessionId = oldest;
    await client.prompt("Fix   the\nbuild");

    symlinkSync(project.root, home.path("link"));
    const first = await client.request("session/list", { cwd: `${home.path("link")}/` });
    const second = await client.request("session/list", { cwd: project.root, cursor: first.nextCursor });
    const { updatedAt, ...latest } = first.sessions[0];
    assert.deepEqual(latest, { sessionId: oldest, cwd: project.root, title: "Fix the build" });
    assert.match(updatedAt, /^\d{4}-.*Z$/);
    assert.equal(new Set([...first.sessions, ...second.sessions].map((session) => session.sessionId)).size, 51);
    assert.equal(second.nextCursor, undefined);
    await assert.rejects(client.request("session/list", { cursor: "nonsense" }), { code: -32602 });
  });

  it("takes a Windows folder in either letter case for one project", () => {
    assert.equal(projectName("C:\\p", "win32"), "c:\\p");
    assert.equal(projectName("c:/P/", "win32"), "c:\\p");
  });

  it("opens a session only in its own folder, unless the project has moved", async () => {
    const { acp } = await palyraHome({ format: null });
    const work = folder({ "old/a.txt": "alpha", "other/a.txt": "beta" });
    const client = await acp();
    const id = await client.newSession({ cwd: work.path("old") });
    await assert.rejects(client.load(id, { cwd: work.path("other") }), { code: -32602, message: /belongs to/ });
    renameSync(work.path("old"), work.path("new"));
    await client.load(id, { cwd: work.path("new") });
    await client.prompt("read a.txt");
    assert.match(client.text(), /1\talpha/);
  });

  describe("binding", () => {
    it("continues the session of a key, and lets _meta win over the flags", async () => {
      const { session } = await palyraHome({ format: null });
      const args = ["--session-key", "main"];
      const [one, two] = [await session({ args }), await session({ args })];
      assert.equal(two.sessionId, one.sessionId);
      assert.notEqual(await two.newSession({ _meta: { sessionKey: "side" } }), one.sessionId);
      assert.notEqual(await two.newSession({ cwd: folder().root }), one.sessionId);
    });

    it("finds a session by its label, and refuses a missing one when it must exist", async () => {
      const client = await (await palyraHome({ format: null })).acp({ args: ["--require-existing"] });
      await assert.rejects(client.newSession({ _meta: { sessionKey: "k" } }), { code: -32002, message: /key "k"/ });
      const id = await client.newSession({ _meta: { sessionKey: "k", sessionLabel: "Docs", requireExisting: false } });
      assert.equal(await client.newSession({ _meta: { sessionLabel: "docs" } }), id);
      await assert.rejects(client.newSession({ _meta: { sessionKey: 7 } }), { code: -32602 });
    });

    it("makes the model forget on a reset", async () => {
      const { session, server } = await palyraHome();
      const client = await session({ args: ["--session-key", "main"] });
      server.script({ text: "A1." }, { text: "A2." });
      await client.prompt("Q1");
      await client.newSession({ _meta: { resetSession: true } });
      await client.prompt("Q2");
      assert.deepEqual(spoken(server.requests[1]), ["Q2"]);
    });
  });
});
