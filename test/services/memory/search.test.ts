import assert from "node:assert/strict";
import fc from "fast-check";
import { MAX_NOTE_LENGTH } from "../../../core/schema/note.ts";
import { passagesOf } from "../../../core/services/memory/remember.ts";
import { folder } from "../../support/folder.ts";
import { notebook, notesOf } from "./notebook.ts";

/** A file of which each line becomes a note. */
const sections = (lines) => ({ text: lines.map((line, n) => `# ${n}\n${line}`).join("\n\n"), file: "/notes.md" });

describe("searching notes", () => {
  const FOUND_BY = {
    "Staging deploys from the release branch": [
      "deployed",
      "DEPLOYING?",
      '"staging',
      "staging AND NOT release",
      "text:staging*",
    ],
    "Call parseHTTPHeader before MAX_RETRY_COUNT": [
      "http",
      "parsehttpheader",
      "parse_http_header",
      "maxRetryCount",
      "retries",
    ],
    "Never pass --no-verify; see src/hooks.ts": ["--no-verify", "hooks.ts", "NEAR(verify x)", "^hook)"],
    "Příliš žluťoučký kůň at the café": ["zlutoucky", "CAFÉ", "cafe\u0301", "ｃａｆｅ"],
    "Straße in Łódź": ["strasse", "lodz"],
    数据库迁移必须先备份: ["迁移", "怎么备份数据", "库"],
    サーバーはnginxで動く: ["サーバー", "ｻｰﾊﾞｰ", "nginx"],
    "배포는 금요일에 하지 않는다": ["배포", "금요일"],
    "Сборка идёт ночью": ["СБОРКА", "идет"],
    "परीक्षण पहले चलाएँ": ["परीक्षण"],
    "The engine is C++ 🚀": ["c++", "🚀"],
    "The editor is C# on node22": ["c#", "node"],
  };

  it("finds a note however its words are typed", async () => {
    const { find } = await notebook(Object.keys(FOUND_BY));
    for (const [note, queries] of Object.entries(FOUND_BY)) {
      for (const query of queries) assert.equal((await find(query))[0], note, query);
    }
  });

  it("takes any text as a query, and finds any note by its own text", async () => {
    const { add, find } = await notebook();
    const syntax = fc.constantFrom(
      '"',
      "'",
      "*",
      "(",
      ":",
      "-",
      "^",
      "{",
      " OR ",
      " NOT ",
      "$&",
      "\0",
      "\ud800",
      "_",
      "#",
      "ー",
    );
    const piece = fc.oneof(syntax, fc.string({ unit: "binary", maxLength: 4 }), fc.string({ maxLength: 6 }));
    let serial = 0;
    const property = fc.asyncProperty(fc.array(piece), async (pieces) => {
      await find(pieces.join(""));
      const { text } = await add(`${pieces.join("")} n${serial++}x`);
      assert.ok((await find(text, { limit: 1000 })).includes(text));
    });
    await fc.assert(property, { seed: 7, numRuns: 100 });
    assert.deepEqual(await find(" "), []);
  });

  it("ranks the notes that have any of the words, by how many and how rare", async () => {
    const notes = ["the cache is redis", "the queue is redis", "the queue is slow", "the logo is blue", "nothing here"];
    const { find } = await notebook(notes);
    assert.deepEqual(await find("is redis our cache or unicorn"), [notes[0], notes[1], notes[3], notes[2]]);
  });

  it("finds the oldest note by words that are each too common to read in full", async () => {
    const { call, find } = await notebook(["alpha beta"]);
    await call("ingest", sections(Array.from({ length: 21_000 }, (_, n) => (n % 2 ? "alpha" : "beta"))));
    assert.equal((await find("beta alpha"))[0], "alpha beta");
  });

  it("finds the one word that matters at the end of a long query", async () => {
    const { find } = await notebook(["kubernetes runs it"]);
    const log = Array.from({ length: 50_000 }, (_, n) => `at x${n}`).join("\n");
    assert.deepEqual(await find(`${log}\nIs this Kubernetes?`), ["kubernetes runs it"]);
  });

  it("shows a workspace its own notes and the user's, and no other's", async () => {
    const here = await notebook(["port 1 is here"]);
    const there = notesOf(here.gateway, folder({}).root);
    await there.add("port 2 is there");
    await there.add("port 3 is mine", { scope: "User" });
    assert.deepEqual(await here.find("port"), ["port 3 is mine", "port 1 is here"]);
    assert.deepEqual(await here.find("port", { scope: "workspace" }), ["port 1 is here"]);
    assert.deepEqual(await there.all(), ["port 3 is mine", "port 2 is there"]);
    assert.equal((await here.all({ cwd: undefined })).length, 3);
  });
});

describe("cutting a text into notes", () => {
  it("cuts at headings, and keeps a title with the section below it", () => {
    assert.deepEqual(passagesOf("# Guide\n\n## Build\n\nmake\n\n\n## Test\nmake check"), [
      "# Guide\n\n## Build\n\nmake",
      "## Test\nmake check",
    ]);
  });

  it("loses nothing but space, and makes no note too long", () => {
    const run = fc.tuple(fc.constantFrom("a", "😀", "word ", "\n", "\n\n# h", ". "), fc.nat(900));
    const property = fc.property(fc.array(run), (runs) => {
      const text = runs.map(([piece, times]) => piece.repeat(times)).join("");
      const passages = passagesOf(text);
      assert.equal(passages.join("").replace(/\s/g, ""), text.replace(/\s/g, ""));
      assert.ok(passages.every((passage) => passage.length <= MAX_NOTE_LENGTH && passage.isWellFormed()));
    });
    fc.assert(property, { seed: 7 });
  });

  it("says when a query has more words than are searched for", async () => {
    const { call } = await notebook(["We use pnpm"]);
    const wordsOf = (length) => Array.from({ length }, (_, index) => String(100_000 + index)).join(" ");
    assert.deepEqual((await call("search", { query: wordsOf(96) })).warnings, []);
    assert.match((await call("search", { query: `pnpm ${wordsOf(96)}` })).warnings[0], /at most 96 of its words/);
  });
});
