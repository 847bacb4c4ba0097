import assert from "node:assert/strict";
import fc from "fast-check";
import { toMarkdown, toTerminalText } from "../../bridge/cli/sessions/passages.ts";
import { ChatReply } from "../../core/features/chat/reply.ts";
import { SANDBOX_HINT, withAdvice } from "../../core/schema/approval.ts";
import { diffLines } from "../../core/schema/file-preview.ts";
import { isOpen, replay, threadMark, toItems, TranscriptReducer } from "../../core/schema/transcript.ts";
import { journals, updatesOf } from "./journals.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const stored = (...events) => events.map((event, index) => ({ ...event, seq: index + 1, run_id: "run", at: "" }));
const propose = (call_id, action) => ({ type: "tool.proposed", call_id, title: call_id, action });
const start = (call_id, action) => [propose(call_id, action), { type: "tool.started", call_id }];
const finish = (call_id, status, output = "") => ({ type: "tool.finished", call_id, status, output });
const say = (text) => ({ type: "assistant.message", parts: [{ channel: "text", text }], calls: [] });
const print = (call_id, text) => ({ channel: "output", call_id, text });
const outline = (items) => items.map(({ id, parent, status, text }) => [id, parent, status, text]);
/** Only a watcher's events have a cursor. */
const comparable = (items) => JSON.stringify(items, (key, value) => (key === "cursor" ? undefined : value));

function watch(updates) {
  const reducer = new TranscriptReducer();
  return updates.flatMap((update) => reducer.apply(update) ?? []);
}

const itemsSeen = (updates) => watch(updates).flatMap(({ item, isNew }) => (isNew ? item : []));

const DELEGATION = stored(
  ...start("task", { type: "delegate" }),
  { type: "subagent.started", call_id: "task", title: "Look" },
  ...[
    say("Inside."),
    ...start("make", { type: "command", command: "make" }),
    propose("host", { type: "connect" }),
    { type: "approval.requested", call_id: "host" },
    finish("host", "completed"),
    finish("make", "completed"),
  ].map((event) => ({ ...event, thread: "task" })),
  { type: "subagent.finished", call_id: "task", status: "done", limit: "max_steps" },
  finish("task", "failed", "It stopped."),
  say("Outside."),
);

describe("the transcript reducer", () => {
  it("leaves out the hint about the sandbox, which is for the model", () => {
    const events = stored(...start("a"), finish("a", "failed", `no\n[Exit code 1. ${SANDBOX_HINT}]`));
    assert.equal(toItems(events)[0].result, "no\n[Exit code 1.]");
    assert.doesNotMatch(toMarkdown({ title: "", id: "", cwd: "/", created_at: "" }, events), /sandbox/);
  });

  it("tells explorers apart whose tasks begin alike, or are the same", () => {
    const titles = ["parser", "cache", "cache"].map((part) => `Find out where dates are formatted in the ${part}`);
    const events = titles.flatMap((title, index) => [
      { type: "subagent.started", call_id: `${index}`, title, agent: "explore" },
      { ...propose(`read ${index}`), thread: `${index}` },
    ]);
    assert.deepEqual(
      toItems(stored(...events))
        .map(threadMark)
        .filter(Boolean),
      [
        "↳ [Find out where dat…tted in the parser] ",
        "↳ [Find out where dat…atted in the cache] ",
        "↳ [Find out where dat…atted in the cache #2] ",
      ],
    );
  });

  it("gives a watcher the items of a replay, however the text is cut and wherever the journal ends", () => {
    const holds = (events, size, end) => {
      const before = events.slice(0, end);
      assert.equal(comparable(itemsSeen(updatesOf(before, size))), comparable(toItems(before)));
    };
    fc.assert(fc.property(journals, fc.integer({ min: 1, max: 6 }), fc.nat(60), holds), SEEDED);
  });

  it("gives a reader that opens in mid-stream the items that a watcher has by then", () => {
    const holds = (events, end) => {
      const updates = updatesOf(events, 2).slice(0, end);
      const storedEnd = updates.findLastIndex(({ type }) => type !== "delta") + 1;
      const before = updates.filter(({ type }) => type !== "delta");
      assert.equal(comparable(toItems(before, updates.slice(storedEnd))), comparable(itemsSeen(updates)));
    };
    fc.assert(fc.property(journals, fc.nat(80), holds), SEEDED);
  });

  it("gives each item its own id and an earlier parent, and leaves none open", () => {
    const holds = (events) => {
      const ids = new Set([undefined]);
      for (const item of toItems(events)) {
        assert.deepEqual([ids.has(item.id), ids.has(item.parent), isOpen(item)], [false, true, false]);
        ids.add(item.id);
      }
    };
    fc.assert(fc.property(journals, holds), SEEDED);
  });

  it("gives a reply the same id for a watcher that starts just before it", () => {
    const updates = updatesOf(stored({ type: "run.started" }, say("Hello.")));
    assert.deepEqual([itemsSeen(updates)[0].id, itemsSeen(updates.slice(1))[0].id], ["reply_1", "reply_1"]);
  });

  it("puts a subagent under its call, its work under it, and a question about a host under its command", () => {
    assert.deepEqual(outline(toItems(DELEGATION.slice(0, 8))), [
      ["call_1", undefined, "running", "task"],
      ["subagent_3", "call_1", "running", "Look"],
      ["reply_3", "subagent_3", "completed", "Inside."],
      ["call_5", "subagent_3", "running", "make"],
      ["call_7", "call_5", "waiting", "host"],
    ]);
    assert.deepEqual(outline(toItems(DELEGATION)).at(-1), ["reply_12", undefined, "completed", "Outside."]);
  });

  it("keeps calls apart that are open at once, and end in any order", () => {
    const events = stored(...start("a"), ...start("b"), ...start("c"), finish("a", "failed"));
    const items = toItems(events, [print("c", "1"), print("b", "2"), print("c", "3")]);
    assert.deepEqual(
      items.map(({ status, output }) => [status, output]),
      [
        ["failed", ""],
        ["running", "2"],
        ["running", "13"],
      ],
    );
  });

  it("does not take the words of a subagent whose start it has not seen for its parent's", () => {
    assert.deepEqual(toItems(stored({ ...say("Inside."), thread: "task" })), []);
  });

  it("ignores the end of a call whose start it has not seen", () => {
    assert.deepEqual([...replay(stored(finish("a", "completed")), [print("b", "x")])], []);
  });

  it("takes only the model's advice off a denial", () => {
    const shown = (output) => toItems(stored(propose("a"), finish("a", "denied", output)))[0].result;
    assert.equal(shown(withAdvice("Denied.\nReason: no", "Go on.")), "Denied.\nReason: no");
    assert.equal(shown("Denied.\nReason: no"), "Denied.\nReason: no");
    assert.equal(shown(withAdvice("Denied.", "")), "Denied.");
    assert.equal(shown("Denied."), "Denied.");
  });
});

describe("the transcript's readers", () => {
  it("mark in a chat the call that failed, and not its subagent's last step", () => {
    const reply = new ChatReply();
    for (const update of updatesOf(DELEGATION.filter(({ call_id }) => call_id !== "host"))) reply.take(update);
    assert.deepEqual(reply.changes()[0], [0, { blocks: [{ type: "plain", text: "• task (failed)\n↳ make" }] }]);
  });

  it("print the title of an undo, also where it changes no file", () => {
    const undo = (files) => ({ ...propose("Undo (move main back)", { type: "edit", files }), name: "undo" });
    const events = stored(undo([{ operation: "delete", path: "/app/a", hunks: [] }]), undo([]));
    assert.equal(toTerminalText(events, "/app"), "* Undo (move main back)\ndelete a\n* Undo (move main back)");
  });

  it("export a denial without the model's advice", () => {
    const events = stored(propose("a"), finish("a", "denied", withAdvice("Denied.", "Go on.")));
    assert.match(toMarkdown({ title: "A" }, events), /```text\nDenied\.\n```$/);
  });
});

describe("a diff's lines", () => {
  const hunks = [{ old_start: 3, old_lines: 2, new_start: 7, new_lines: 2, lines: [" a", "-b\r", "+c"] }];
  const heading = (path, root) => diffLines({ operation: "create", path, hunks: [] }, root)[0].text;

  it("name both ends of a move, and number both sides", () => {
    assert.deepEqual(diffLines({ operation: "move", moved_from: "/app/a", path: "/app/b", hunks }, "/app"), [
      { kind: "heading", text: "move a -> b" },
      { kind: "range", text: "@@ -3,2 +7,2 @@" },
      { kind: "context", text: " a" },
      { kind: "removed", text: "-b" },
      { kind: "added", text: "+c" },
    ]);
  });

  it("shorten only the paths that are inside the root", () => {
    assert.equal(heading("/a/app-lib/x", "/a/app"), "create /a/app-lib/x");
    assert.equal(heading("/a/app\\x", "/a/app"), "create /a/app\\x");
    assert.equal(heading("/x", "/"), "create x");
    assert.equal(heading("C:\\app\\src\\x", "C:\\app"), "create src\\x");
  });
});
