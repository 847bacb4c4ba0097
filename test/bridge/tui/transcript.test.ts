import assert from "node:assert/strict";
import { stripVTControlCharacters } from "node:util";
import { visibleWidth } from "@earendil-works/pi-tui";
import fc from "fast-check";
import { addUsage, drawStatus } from "../../../bridge/tui/status.ts";
import { Transcript } from "../../../bridge/tui/transcript/transcript.ts";

const delta = (channel, text) => ({ type: "delta", channel, text });
const command = (text) => ({ type: "tool.proposed", title: text, action: { type: "command", command: text } });
const plain = (lines) => lines.map((line) => stripVTControlCharacters(line).trimEnd()).filter(Boolean);

function transcriptOf(...updates) {
  const transcript = new Transcript("/project");
  for (const [seq, update] of updates.entries()) transcript.show({ ...update, seq, call_id: "1" });
  return transcript;
}

describe("the terminal's transcript", () => {
  it("folds thinking and long output until asked", () => {
    const transcript = transcriptOf(
      delta("thinking", "Hm."),
      { type: "assistant.message" },
      command("seq"),
      delta("output", "1\n2\n3\n4\n5\n0%\r6\n"),
    );
    const tail = ["  │ 2", "  │ 3", "  │ 4", "  │ 5", "  │ 6"];
    assert.deepEqual(plain(transcript.render(60)), [
      "∴ Thinking (Ctrl-O unfolds)",
      "$ seq",
      "  │ … 1 more line (Ctrl-O unfolds)",
      ...tail,
    ]);
    transcript.toggleFolds();
    assert.deepEqual(plain(transcript.render(60)), ["∴ Hm.", "$ seq", "  │ 1", ...tail]);
  });

  it("shows a fetch's URL once, and its failure without the error page", () => {
    const url = "https://docs.test/";
    const call = { title: `Fetch ${url}`, input: { url }, action: { type: "fetch", url }, approval_required: true };
    const failure = { type: "tool.finished", status: "failed", output: "Status 404.\n# Not found" };
    const lines = transcriptOf({ type: "tool.proposed", ...call }, failure).render(60);
    assert.deepEqual(plain(lines), [`• Fetch ${url}`, "  ✗ Status 404."]);
  });

  it("shows the whole input of a call that needs an approval", () => {
    const call = { type: "tool.proposed", title: "send", input: { to: "all" }, approval_required: true };
    assert.deepEqual(plain(transcriptOf(call).render(60)), ["• send", "  {", '    "to": "all"', "  }"]);
  });

  it("names the refs of an undo, which its diff does not show", () => {
    const files = [{ operation: "delete", path: "/project/a", hunks: [] }];
    const edit = (name, title) => ({ type: "tool.proposed", name, title, action: { type: "edit", files } });
    const transcript = transcriptOf(edit("apply_patch", "Delete a"), edit("undo", "Undo (move main back)"));
    assert.deepEqual(plain(transcript.render(60)), ["• delete a", "• Undo (move main back)", "• delete a"]);
  });

  it("shows which of several explorers still run, what each does now, and their calls when unfolded", () => {
    const transcript = new Transcript("/project");
    let seq = 0;
    const show = (...updates) => updates.forEach((update) => transcript.show({ ...update, seq: ++seq }));
    const read = (thread, call_id) => ({ type: "tool.proposed", thread, call_id, title: `Read ${call_id}` });
    for (const call_id of ["A", "B", "C"]) {
      show({ type: "tool.proposed", call_id, title: `Explore: ${call_id}` }, { type: "tool.started", call_id });
      show({ type: "subagent.started", call_id, title: call_id, agent: "explore" });
    }
    show(read("B", "b"), read("A", "a1"), read("C", "c"), read("A", "a2"));
    show({ type: "approval.requested", thread: "B", call_id: "b" }, { type: "notice", thread: "A", text: "Retrying." });
    show({ type: "tool.finished", call_id: "C", status: "completed", output: "Report." });
    assert.deepEqual(plain(transcript.render(60)), [
      "• Explore: A · running",
      "  2 calls · Read a2",
      "• Explore: B · running",
      "  1 call · waits for your answer:",
      "  • Read b",
      "• Explore: C",
      "  1 call (Ctrl-O unfolds)",
      "  A: Retrying.",
    ]);
    transcript.toggleFolds();
    assert.deepEqual(plain(transcript.render(60)).slice(0, 3), [
      "• Explore: A · running",
      "  • Read a1",
      "  • Read a2",
    ]);
  });

  it("takes back a reply that was requested again", () => {
    const discarded = { type: "assistant.message", incomplete: "discarded" };
    const transcript = transcriptOf(delta("text", "Half"), discarded, delta("text", "Whole."));
    assert.deepEqual(plain(transcript.render(60)), ["  Whole."]);
  });

  it("keeps any text inside the terminal's width, and in control of nothing", () => {
    const pieces = [
      "\u001b[2J",
      "\u001b]0;x\u0007",
      "\u009b",
      "&#27;",
      "\r",
      "\n",
      "\t",
      "漢",
      "👩‍👩‍👧",
      "| a ",
      "- ",
      "`",
    ];
    const texts = fc.string({ unit: fc.constantFrom(...pieces, "word "), maxLength: 60, size: "max" });
    const holds = (text, width) => {
      const transcript = transcriptOf(
        { type: "user.message", prompt: [{ type: "text", text }] },
        delta("text", text),
        command(text),
        delta("output", text),
        { type: "tool.finished", status: "failed", output: text },
        { type: "notice", text },
      );
      for (const line of transcript.render(width)) {
        assert.ok(visibleWidth(line) <= width);
        assert.doesNotMatch(line.replace(/\p{Cc}\[[\d;]*m/gu, ""), /\p{Cc}/u);
      }
    };
    fc.assert(fc.property(texts, fc.integer({ min: 12, max: 100 }), holds), { seed: 1, numRuns: 200 });
  });
});

describe("the status line", () => {
  const reply = (cost_usd) => ({ input_tokens: 240, output_tokens: 10, context_window: 1000, cost_usd });
  const after = (...costs) => {
    const usage = costs.map(reply).reduce(addUsage, undefined);
    return plain(drawStatus({ mode: "ask", model: "a/b", usage }, 30)).at(-1);
  };

  it("adds up the cost, and calls it unknown once any part is", () => {
    assert.equal(after(0.25, 0.5), "  context 25% · $0.75");
    assert.equal(after(0.001), "  context 25% · <$0.01");
    assert.equal(after(0.25, null, 0.5), "  context 25% · cost unknown");
  });

  it("shows an answer as plain text when its Markdown is nested too deeply to parse", () => {
    const transcript = new Transcript("/");
    transcript.show({ type: "delta", channel: "text", text: `${">".repeat(10_000)} end` });
    assert.match(transcript.render(80).at(-1), /end$/);
  });

  it("does the same when its Markdown would take minutes to parse", () => {
    const transcript = new Transcript("/");
    transcript.show({ type: "delta", channel: "text", text: `${"*a ".repeat(5000)}end` });
    assert.match(transcript.render(80).at(-1), /end$/);
  });
});
