import assert from "node:assert/strict";
import { toToolResult } from "../../../core/agent/tools/mcp-tool.ts";

function outputOf(texts, structuredContent) {
  const content = texts.map((text) => ({ type: "text", text }));
  return toToolResult({ content, structuredContent }).output;
}

describe("an MCP tool's structured result", () => {
  it("reaches the model beside a text that only sums it up", () => {
    assert.equal(outputOf(["Found 2 tickets."], { ids: [7, 9] }), 'Found 2 tickets.\n{"ids":[7,9]}');
    assert.equal(outputOf([], { ids: [7, 9] }), '{"ids":[7,9]}');
  });

  it("is not repeated where the text says the same", () => {
    assert.equal(outputOf(['{ "b": 2, "a": 1 }'], { a: 1, b: 2 }), '{ "b": 2, "a": 1 }');
    assert.equal(outputOf(["line\n"], { content: "line\n" }), "line\n");
    assert.equal(outputOf(["42"], { result: "42" }), "42");
    assert.equal(outputOf(['{"id": 7}', '{"id": 9}'], { result: [{ id: 7 }, { id: 9 }] }), '{"id": 7}\n{"id": 9}');
  });
});
