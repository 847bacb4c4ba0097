import assert from "node:assert/strict";
import { FORMATS } from "../../support/model-server/index.ts";
import { isSummary, lines, prose, read, smallSession, textOf } from "./small-window.ts";

const files = { "small.txt": lines(600), "huge.txt": lines(2000) };
const TASK = "Rename `parse` to `read` — but NOT in  legacy/.\r\nThen stop.";
const hasTask = (request) => request.messages.some(({ parts }) => parts?.includes(TASK));

describe("automatic compaction", () => {
  for (const format of FORMATS) {
    // Only the requests differ by format, and a turn takes longer the more have come before it.
    const turns = format === "chat" ? 500 : 150;
    it(`takes ${turns} turns through an 8k window, with no request refused (${format}) [stress]`, async function () {
      this.timeout(120_000);
      const { ask, model, last, server } = await smallSession({ format, files });
      for (let turn = 1; turn <= turns; turn++) {
        if (turn % 10 === 0) model.replies.push({ thinking: "Look.", calls: [read("small.txt", { limit: 100 })] });
        model.replies.push({ thinking: "So.", text: `Answer ${turn}. ${prose(40)}` });
        assert.equal((await ask(`Question ${turn}.`)).status, "done");
        assert.equal(
          last()
            .messages.findLast(({ role }) => role === "user")
            .parts.at(-1),
          `Question ${turn}.`,
        );
      }
      assert.equal(model.refused, 0);
      assert.ok(model.summaries > turns / 100 && model.summaries < turns / 10, `${model.summaries} summaries`);
      assert.match(last().messages[0].parts.join(), new RegExp(`SUMMARY ${model.summaries}\n`));
      assert.match(textOf(server.requests.findLast(isSummary)), new RegExp(`SUMMARY ${model.summaries - 1}\n`));
    });

    it(`keeps the request word for word all through one long run (${format})`, async () => {
      const { ask, chat, model, server } = await smallSession({ format, files });
      await chat(1);
      for (let step = 1; step <= 40; step++) {
        const calls = [read("small.txt", { offset: step, limit: 20 }), read("huge.txt", { offset: step, limit: 20 })];
        model.replies.push({ thinking: "Next.", text: prose(150), calls });
      }
      assert.equal((await ask(TASK)).status, "done");
      const steps = server.requests.slice(1).filter((request) => !isSummary(request));
      assert.deepEqual([steps.length, steps.every(hasTask), model.refused], [41, true, 0]);
      assert.ok(model.summaries >= 2);
      assert.match(textOf(steps.at(-1)), /The mode is ask/);
      assert.doesNotMatch(textOf(steps.at(-1)), /Question 1/);
    });

    it(`fits a history of 30k, with one huge result, to a model with 8k (${format})`, async () => {
      const { ask, chat, model, tell, last, server } = await smallSession({ format, files, window: 128_000 });
      await chat(6, 3000);
      model.replies.push({ calls: [read("huge.txt")] });
      await ask("Read it.");
      tell((model.window = 8192));
      const { status, compactions } = await ask(TASK);
      assert.deepEqual([status, compactions.length, model.refused], ["done", 1, 0]);
      assert.ok(compactions[0].tokens_before > 30_000);
      assert.equal(last().messages.at(-1).parts.at(-1), TASK);
      const pieces = server.requests.filter(isSummary).map(textOf);
      assert.ok(pieces.length > 3);
      for (let turn = 1; turn <= 6; turn++) assert.ok(pieces.join().includes(`Question ${turn}.`));
      assert.match(pieces[1], /\[Earlier summary\] SUMMARY 1\n/);
    });

    it(`recovers when the window is far smaller than it is said to be (${format})`, async () => {
      const { ask, chat, model, last } = await smallSession({ format, window: 128_000 });
      await chat(10, 3000);
      model.window = 8192;
      const { status, compactions } = await ask(TASK);
      assert.deepEqual([status, compactions[0].trigger, hasTask(last())], ["done", "overflow", true]);
    });
  }

  it("shortens old tool output first, and asks for no summary while that is enough", async () => {
    const { ask, model, last, gateway, id } = await smallSession({ files });
    for (let step = 0; step < 10; step++)
      model.replies.push({ calls: [read("small.txt", { offset: step + 1, limit: 100 })] });
    const { compactions } = await ask(TASK);
    assert.deepEqual([compactions.length > 0, model.summaries], [true, 0]);
    const results = last().messages.filter(({ role }) => role === "tool");
    assert.deepEqual([results.length, results.at(-1).text.includes("line 60 of")], [10, true]);
    assert.match(results[0].text, /^1\tline 1 [^]*Old output[^]*offset=101\.\]$/);
    const { events } = await gateway.call("sessions.export", { id });
    assert.match(events.find(({ type }) => type === "tool.finished").output, /line 50 of/);
  });

  for (const told of [8192, 128_000]) {
    it(`cuts a single result that is larger than the window, said to be ${told}`, async () => {
      const { ask, model, last } = await smallSession({ files, told });
      model.replies.push({ calls: [read("huge.txt")] });
      assert.equal((await ask(TASK)).status, "done");
      assert.match(last().messages.at(-1).text, /^1\tline 1 [^]*Cut to fit the context window[^]*Go on with offset/);
      assert.deepEqual([model.summaries, model.refused > 0], [0, told > 8192]);
    });
  }

  it("goes by the server's count where that is far above its own estimate", async () => {
    const { ask, chat, model } = await smallSession({ window: 200_000 });
    await chat(2);
    model.replies.push({ text: "Big.", usage: { input: 195_000, cached: 190_000 } });
    await ask("More.");
    assert.deepEqual([(await ask(TASK)).compactions.length, (await ask("Next.")).compactions.length], [1, 0]);
  });

  it("sets aside a reply that ran into the end of the window, and asks again", async () => {
    const { ask, chat, model, last } = await smallSession({ format: "anthropic" });
    await chat(3);
    model.replies.push({ text: "Half a th", stop: "model_context_window_exceeded" });
    const { status, events } = await ask(TASK);
    const replies = events.filter(({ type }) => type === "assistant.message");
    assert.deepEqual([status, ...replies.map(({ incomplete }) => incomplete)], ["done", "discarded", undefined]);
    assert.doesNotMatch(textOf(last()), /Half a th/);
  });

  it("keeps the request behind a bare 'continue', and the AGENTS.md of a folder", async () => {
    const nested = { "lib/AGENTS.md": "Use tabs in lib.", "lib/a.txt": lines(50) };
    const { ask, model, last } = await smallSession({ files: nested, config: "max_steps = 15" });
    model.replies.push({ calls: [read("lib/a.txt")] });
    for (let step = 1; step < 28; step++) model.replies.push({ text: prose(500), calls: [read(`missing-${step}`)] });
    assert.equal((await ask(TASK)).limit, "max_steps");
    assert.ok((await ask("continue")).compactions.some(({ summary }) => summary));
    assert.ok(hasTask(last()));
    assert.match(textOf(last()), /Use tabs in lib/);
  });

  it("withdraws a prompt that alone is larger than the window, and summarises nothing for it", async () => {
    const { ask, chat, model, last } = await smallSession();
    await chat(3);
    assert.match((await ask(prose(9000))).error.message, /no longer fits.*left out/);
    assert.deepEqual([(await ask(TASK)).status, model.summaries], ["done", 0]);
    assert.match(textOf(last()), /Question 1/);
  });

  it("holds a summary that rambles to its share of the window", async () => {
    const { chat, model } = await smallSession();
    model.summarise = () => ({ text: prose(20_000) });
    await chat(12, 800);
    assert.deepEqual([model.summaries > 1, model.refused], [true, 0]);
  });

  it("leaves it to the user with compaction.auto = false", async () => {
    const { ask, chat, model } = await smallSession({ config: "compaction.auto = false" });
    await chat(4, 2000);
    assert.deepEqual([(await ask(TASK)).status, model.summaries], ["failed", 0]);
    await ask("/compact");
    assert.equal((await ask(TASK)).status, "done");
  });

  describe("when the summary fails", () => {
    it("goes on while there is room, without a try at each step, and falls back on excerpts when there is none", async () => {
      const { ask, model, last } = await smallSession();
      model.summarise = () => ({ status: 400, error: "No summaries here." });
      for (let step = 1; step <= 40; step++) model.replies.push({ text: prose(150), calls: [read(`missing-${step}`)] });
      const { status, events, compactions } = await ask(TASK);
      assert.deepEqual([status, model.summaries <= 3], ["done", true]);
      assert.match(events.find(({ type }) => type === "compaction.abandoned").error, /No summaries here/);
      assert.equal(compactions.at(-1).summary.source, "excerpts");
      assert.match(textOf(last()), /\[Call\] read_file \{"path":"missing-1"\}/);
    });

    it("drops nothing for an outage, not even the prompt", async () => {
      const { ask, chat, model, tell, last } = await smallSession({ window: 128_000 });
      await chat(4, 3000);
      tell((model.window = 8192));
      model.summarise = () => ({ status: 503 });
      const { error, compactions, events } = await ask(TASK);
      assert.match(error.message, /could not be summarised, and is as it was.*overloaded/);
      assert.deepEqual([error.kind, compactions, events.at(-2).type], ["connectivity", [], "compaction.abandoned"]);
      model.summarise = () => ({ text: "Back." });
      assert.deepEqual([(await ask("continue")).status, hasTask(last())], ["done", true]);
    });

    it("keeps nothing of an attempt that broke off", async () => {
      const { ask, chat, model } = await smallSession();
      await chat(3);
      model.summarise = () =>
        model.summaries === 1 ? { text: "Torn", cut: true } : { thinking: "Hm.", text: "Whole." };
      assert.equal((await ask("/compact")).compactions[0].summary.text, "Whole.");
    });
  });
});
