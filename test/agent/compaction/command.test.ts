import assert from "node:assert/strict";
import { updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { prose, smallSession, smallWindow, textOf } from "./small-window.ts";

async function compacted(options = {}) {
  const session = await smallSession(options);
  await session.chat(4);
  return { ...session, compaction: await session.ask("/compact") };
}

describe("/compact", () => {
  it("passes on the focus, keeps the last request, and is not itself sent to the model", async () => {
    const { ask, chat, last } = await smallSession();
    await chat(4);
    await ask("/Compact  the API's error codes\r\n");
    assert.match(textOf(last()), /Question 1\.[^]*attend to: the API's error codes\n/);
    await ask("Next.");
    assert.match(textOf(last()), /SUMMARY 1[^]*\nQuestion 4\.\nAnswer 4\.[^]*\nNext\.$/);
    assert.doesNotMatch(textOf(last()), /Question 1|\/compact/i);
  });

  it("is undone one at a time, with no stale thinking sent", async () => {
    const { ask, chat, last } = await compacted({ format: "anthropic" });
    await chat(2);
    await ask("/compact");
    await ask("/compact --undo");
    await chat(1);
    assert.match(textOf(last()), /SUMMARY 1/);
    await ask("/compact —UNDO");
    await ask("Next.");
    assert.doesNotMatch(textOf(last()), /SUMMARY/);
    assert.equal(textOf(last()).match(/Answer \d/g).length, 7);
    assert.deepEqual((await ask("/compact --undo")).notices, ["There is no compaction to undo."]);
  });

  it("sends nothing for a preview, a mistyped flag or a conversation that is too short", async () => {
    const { ask, chat, model } = await smallSession();
    assert.deepEqual((await ask("/compact")).notices, ["There is too little to compact."]);
    await chat(4);
    assert.match((await ask("/compact --preview")).notices[0], /summarise 6 messages, keep 2,[^]*"Question 4\."/);
    assert.match((await ask("/compact --prevue")).error.message, /or --preview, or --undo/);
    assert.equal(model.summaries, 0);
  });

  it("changes nothing if the model writes no summary, or only part of one", async () => {
    const { ask, chat, model } = await smallSession();
    await chat(4);
    for (const reply of [
      { text: "No.", stop: "refusal" },
      { text: "Facts:", stop: "max_tokens" },
    ]) {
      model.summarise = () => reply;
      const { status, compactions } = await ask("/compact");
      assert.deepEqual([status, compactions], ["failed", []]);
    }
  });

  it("refuses to be steered, since it would not answer", async () => {
    const { ask, chat, model, gateway, id, last } = await smallSession();
    await chat(4);
    let release;
    model.summarise = () => new Promise((resolve) => (release = () => resolve({ text: "Short." })));
    const { run_id, cursor } = await gateway.startRun({ session_id: id, prompt: [{ type: "text", text: "/compact" }] });
    await until(() => release);
    await assert.rejects(gateway.steer(run_id, [{ type: "text", text: "Also this." }]), { kind: "precondition" });
    release();
    await updatesUntil(gateway, id, cursor);
    await ask("Next.");
    assert.match(textOf(last()), /^(?![^]*Also this)[^]*Short\.[^]*\nNext\.$/);
  });

  it("is taken back by a rewind to before it, and not by one to after it", async () => {
    const { ask, gateway, id, last, compaction } = await compacted();
    await ask("Wrong turn.");
    await gateway.call("sessions.retry", { id });
    await ask("Next.");
    assert.match(textOf(last()), /SUMMARY 1/);
    assert.doesNotMatch(textOf(last()), /Wrong turn/);
    await gateway.call("sessions.rewind", { id, to: compaction.run_id });
    await ask("Next.");
    assert.match(textOf(last()), /^(?![^]*SUMMARY)[^]*Question 1/);
  });

  it("holds in a branch, and in a branch of that, where it can be undone alone", async () => {
    const { ask, gateway, id, last } = await compacted();
    const first = await gateway.call("sessions.branch", { id });
    const second = await gateway.call("sessions.branch", { id: first.id });
    await ask("Next.", second.id);
    const inBranch = last().messages;
    await ask("/compact --undo", second.id);
    await ask("More.", second.id);
    assert.match(textOf(last()), /Question 1/);
    await ask("Next.");
    assert.deepEqual(last().messages, inBranch);
    const { items } = await gateway.call("runs.list", { session: first.id });
    assert.ok(items.every(({ title }) => title.startsWith("Question")));
  });
});

describe("compaction in a client", () => {
  async function chatted(capabilities) {
    const user = await smallWindow();
    const client = await user.session({ capabilities });
    user.model.reply = () => ({ text: prose(500) });
    for (const prompt of ["First.", "Second.", "Third."]) await client.prompt(prompt);
    return { ...user, client };
  }

  it("is ACP's own update where that is offered, and a card elsewhere, and lowers the meter", async () => {
    const { client, acp } = await chatted({ session: { compaction: {} } });
    await client.prompt("/compact");
    const [started, finished] = client.updates("compaction_update");
    assert.deepEqual([started.status, finished.status], ["in_progress", "completed"]);
    assert.deepEqual(
      [finished.compactionId, finished.summary[0].text],
      [started.compactionId, "```text\nSUMMARY 1\n```"],
    );
    const [before, after] = client.updates("usage_update").slice(-2);
    assert.ok(after.used < before.used);

    const other = await acp();
    await other.load(client.sessionId);
    const [card] = other.toolCalls();
    assert.match(
      `${card.status} ${card.title} ${card.content[0].content.text}`,
      /^completed Compacted the[^]*SUMMARY 1/,
    );
    assert.equal(other.updates("usage_update").at(-1).used, after.used);
  });

  it("leaves the conversation whole after a cancel or a kill", async () => {
    const { client, model, acp, last } = await chatted({ session: { compaction: {} } });
    model.summarise = () => ({ text: "Half", hang: true });
    const cancelled = client.prompt("/compact");
    await until(() => model.summaries === 1);
    client.cancel();
    assert.deepEqual(await cancelled, { stopReason: "cancelled" });
    assert.equal(client.updates("compaction_update").at(-1).status, "cancelled");

    void client.prompt("/compact");
    await until(() => model.summaries === 2);
    await client.kill();
    const next = await acp();
    await next.load(client.sessionId);
    await next.prompt("Fourth.");
    assert.deepEqual(
      next.toolCalls().map(({ status }) => status),
      ["failed", "failed"],
    );
    assert.match(textOf(last()), /^(?![^]*(Half|compact))[^]*First\.[^]*Fourth\.$/);
  });

  it("is previewed, done, shown and undone by sessions compact", async () => {
    const { chat, cli, model, last } = await smallSession();
    await chat(4);
    const { preview } = (await cli(["sessions", "compact", "main", "--preview", "--json"])).json();
    assert.deepEqual([preview.messages_summarised, preview.prompts_kept, model.summaries], [6, ["Question 4."], 0]);

    model.summarise = () => ({ text: "Short.\u001b[2J" });
    const done = await cli(["sessions", "compact", "main", "--focus", "the tests"]);
    assert.match(done.stdout, /^Short\..*\n\nCompacted the conversation: from about [\d,]+ tokens to [\d,]+\.\n$/);
    assert.match(textOf(last()), /attend to: the tests/);
    const shown = await cli(["sessions", "show", "main"]);
    assert.match(shown.stdout, /Question 1[^]*Compacted the conversation[^]*Short\./);
    assert.ok(!(done.stdout + shown.stdout).includes("\u001b"));
    assert.equal((await cli(["sessions", "compact", "main", "--undo", "--json"])).json().status, "undone");
  });

  it("is a status line of --ndjson, and no part of the answer", async () => {
    const { chat, cli, tell } = await smallSession({ window: 128_000 });
    await chat(3, 2000);
    tell(8192);
    const { stdout } = await cli(["agent", "run", "--session-key", "main", "--prompt", "Go.", "--ndjson"]);
    const events = stdout.trim().split("\n").map(JSON.parse);
    assert.ok(events.some(({ message }) => message?.startsWith("Compacted the conversation")));
    assert.equal(events.map(({ token }) => token).join(""), "Done.");
  });

  it("quotes instead of summarising where no model is set up", async () => {
    const client = await (await palyraHome({ format: null })).session();
    for (const prompt of ["First.", "Second.", "/compact"]) await client.prompt(prompt);
    const [{ title, content }] = client.toolCalls();
    assert.match(`${title} ${content[0].content.text}`, /to excerpts[^]*\[User\] First\./);
  });
});
