import assert from "node:assert/strict";
import fc from "fast-check";
import { blocksOf } from "../../../core/features/channels/blocks.ts";
import { pagesOf } from "../../../core/features/channels/outbox-sender.ts";

const within = (limit) => (blocks) => blocks.reduce((sum, { text }) => sum + text.length + 2, 0) <= limit;
const visible = (blocks) =>
  blocks.flatMap(({ type, text }) => (text.match(/\S/gu) ?? []).map((char) => `${type} ${char}`));

describe("a model's Markdown as blocks", () => {
  it("tells code from prose, with longer fences, tildes, indents and CRLF", () => {
    const markdown =
      "Intro\r\n````md\r\n```js\r\nx\r\n```\r\n````\r\n- item\r\n  ~~~\r\n  a\r\n    b\r\n  ~~~\r\nUse ```x``` inline";
    assert.deepEqual(blocksOf(markdown), [
      { type: "prose", text: "Intro" },
      { type: "code", text: "```js\nx\n```", language: "md" },
      { type: "prose", text: "- item" },
      { type: "code", text: "a\n  b", language: undefined },
      { type: "prose", text: "Use ```x``` inline" },
    ]);
  });

  it("takes a fence that is still open for code", () => {
    assert.deepEqual(blocksOf("```sh\nls"), [{ type: "code", text: "ls", language: "sh" }]);
  });

  it("says where the rest of an endless answer is", () => {
    const [text, rest] = blocksOf("a".repeat(70_000));
    assert.deepEqual([text.text.length, rest.text.includes("palyra sessions show")], [60_000, true]);
  });
});

describe("a post as pages", () => {
  it("moves code to the next page rather than cut it", () => {
    const blocks = [
      { type: "prose", text: "Some words first." },
      { type: "code", text: "one\ntwo\nthree\nfour" },
    ];
    assert.deepEqual(
      pagesOf({ blocks }, within(30)).map((page) => page.blocks),
      [[blocks[0]], [blocks[1]]],
    );
  });

  it("fits each page, loses no character, parts none, and has the buttons last", () => {
    const text = fc.array(fc.constantFrom("a", "word", " ", "\n", "\n\n", "😀", "x".repeat(40)), { maxLength: 60 });
    const block = fc.record({ type: fc.constantFrom("prose", "code", "plain"), text: text.map((all) => all.join("")) });
    const buttons = [{ label: "Yes", value: "1" }];
    const holds = (blocks, limit) => {
      const pages = pagesOf({ blocks, buttons }, within(limit));
      assert.deepEqual(visible(pages.flatMap((page) => page.blocks)), visible(blocks));
      for (const page of pages) {
        assert.ok(within(limit)(page.blocks));
        assert.equal(page.buttons, page === pages.at(-1) ? buttons : undefined);
      }
    };
    fc.assert(fc.property(fc.array(block, { maxLength: 5 }), fc.integer({ min: 10, max: 200 }), holds), { seed: 10 });
  });
});
