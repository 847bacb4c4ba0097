import assert from "node:assert/strict";
import fc from "fast-check";
import { clip } from "../../../core/base/clip.ts";
import { toMessages } from "../../../core/services/sessions/history.ts";
import { conversation } from "../../services/models/conversation.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { lines, read, smallSession, textOf } from "./small-window.ts";

describe("a compacted history", () => {
  for (const format of FORMATS) {
    it(`is accepted wherever it is cut (${format})`, async () => {
      const { ask, model, gateway, id, server, env, last } = await smallSession({ format, files: { a: lines(30) } });
      model.replies.push(
        { thinking: "One.", text: "Reading.", calls: [read("a"), read("missing")] },
        { text: "Torn", cut: true },
        { thinking: "Two.", text: "X is done." },
        // Its calls never run, so they have no results.
        { calls: [read("a"), read("b")], stop: "refusal" },
        { status: 401 },
        { thinking: "Three.", calls: [read("a", { limit: 20 })] },
        { thinking: "Four.", calls: [read("a"), read("a", { offset: 2 })] },
      );
      for (const prompt of ["Do X.", "Do the forbidden.", "Unanswered.", "Do Y."]) await ask(prompt);
      const { events } = await gateway.call("sessions.export", { id });
      const { system, body } = last();
      const prefix = events.find(({ type }) => type === "session.prefix");
      const history = events.slice(0, events.findLastIndex(({ type }) => type === "tool.finished") + 1);

      for (let messages = 0; messages <= 12; messages++) {
        for (const prompts of [1, 2]) {
          const summary = { text: "So far.", source: "model", kept: { messages, prompts } };
          const marker = { type: "compaction.finished", summary, pruning: { recent_outputs: 1, max_bytes: 400 } };
          const talk = conversation({ config: server.config, env }, toMessages([...history, marker]));
          await Object.assign(talk, { system, tools: prefix.tools }).step();
          assert.match(textOf(last()), /So far\.[^]*\nDo Y\./);
        }
      }
      assert.deepEqual([server.rejections, last().body.tools], [[], body.tools]);
      // Only Anthropic's thinking is bound to what came before it.
      assert.equal(JSON.stringify(last().body).includes("Four."), format !== "anthropic");
    });
  }

  it("has text cut within its limit, between characters, and only once", () => {
    const texts = fc.string({ unit: "binary", maxLength: 400, size: "max" });
    const holds = fc.property(texts, fc.integer({ min: 80, max: 600 }), (text, maxBytes) => {
      const clipped = clip(text, maxBytes);
      assert.ok(clipped.isWellFormed() && Buffer.byteLength(clipped) <= maxBytes);
      assert.equal(clip(clipped, maxBytes), clipped);
      const [start, end = ""] = clipped.split(/\n\[Cut to fit.*\]\n/);
      assert.ok(text.startsWith(start) && text.endsWith(end));
    });
    fc.assert(holds, { seed: 7 });
  });
});
