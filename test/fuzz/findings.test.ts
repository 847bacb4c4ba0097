import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { readSchedule } from "../../core/features/routines/schedule/read.ts";
import { parsePatch } from "../../core/services/workspace/patch/parse.ts";
import { workspace } from "../services/approvals/shell/workspace.ts";
import { BOM, bytes, patch, unified } from "../services/workspace/patch/patching.ts";
import { palyraHome } from "../support/home.ts";

describe("a patch", () => {
  it("is not taken as applied where only a BOM shows that it is not", () => {
    assert.equal(patch(`${BOM}a\na\r\n`, unified("@@ -1,2 +1,1 @@", `-${BOM}a`, "-a\r", "+a")), "a\n");
    assert.equal(patch("a\na\n", unified("@@ -1 +1,2 @@", `+${BOM}a`, " a")), `${BOM}a\na\na\n`);
  });

  it("is told that its lines end in CR, whatever it starts with", () => {
    for (const text of ["diff --git a/f b/f\r--- a/f\r+++ b/f\r@@\r-a\r", "*** Delete File: f\r*** End Patch\r"]) {
      assert.throws(() => parsePatch(bytes(text)), { message: /^The patch's lines end in CR alone/ });
    }
  });
});

describe("a schedule", () => {
  const read = (phrase) => readSchedule(phrase, "America/Santiago", Date.UTC(2027, 0));

  it("may start with @ for at", () => {
    for (const phrase of ["@ 8:11 p.m. every day", "@8:11pm daily"])
      assert.equal(read(phrase).expression, "11 20 * * *");
  });

  it("is refused if it could not be stored, as its year in UTC has five digits", () => {
    for (const phrase of ["9999-12-31T23:59:59-05:00", "dec 31, 9999 at 23:59"]) {
      assert.throws(() => read(phrase), { kind: "invalid", message: "That time is outside the years 0 to 9999." });
    }
  });

  it("is refused without a word of NaN", () => {
    assert.throws(() => read("* * */ * *"), { message: /: Syntax error, illegal stepping$/ });
  });
});

describe("a command that would be slow to analyse", () => {
  const causes = {
    "it has over 1000 substitutions": "cat <(".repeat(1001),
    "it has over 5000 here-documents": `cat ${"<<a ".repeat(5001)}`,
    "it is nested too deeply": `echo $[${"1<".repeat(45_000)}1]`,
    "it expands to too many words": `a=${"b".repeat(40_000)}; echo ${"$a ".repeat(101)}`,
  };
  for (const [cause, command] of Object.entries(causes)) {
    it(`asks, as ${cause}`, () => {
      assert.equal(workspace().analyze(command).parts.at(-1).reason, `It cannot be analysed: ${cause}.`);
    });
  }
});

describe("a path in a command", () => {
  it("is followed through a link after it comes back from a folder that is not there", () => {
    const { analyze, names } = workspace();
    assert.deepEqual(names(analyze("cat none/more/../../links/settings").secrets), [".env"]);
  });
});

describe("an editor that answers with the wrong shape", () => {
  it("has the disk read in place of its buffer, and is told what its permission lacks", async () => {
    const home = await palyraHome({ files: { "a.txt": "one\n" } });
    const edit = { name: "edit_file", input: { path: "a.txt", old_text: "one", new_text: "two" } };
    home.server.script({ calls: [{ name: "read_file", input: { path: "a.txt" } }, edit] }, { text: "Done." });
    const child = home.start(["acp", "shim"]);
    const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    send({
      id: "hello",
      method: "initialize",
      params: { protocolVersion: 1, clientCapabilities: { fs: { readTextFile: true } } },
    });
    send({ id: "new", method: "session/new", params: { cwd: home.project.root, mcpServers: [] } });
    for await (const line of createInterface({ input: child.stdout })) {
      const { id, method, result } = JSON.parse(line);
      if (id === "go") break;
      if (id === "new")
        send({ id: "go", method: "session/prompt", params: { ...result, prompt: [{ type: "text", text: "Go." }] } });
      else if (method && id !== undefined) send({ id, result: { content: null } });
    }
    const [read, edited] = home.server.requests[1].messages
      .filter(({ role }) => role === "tool")
      .map(({ text }) => text);
    assert.equal(read, "1\tone");
    assert.match(edited, /could not ask the user: its answer: outcome: /);
  });
});
