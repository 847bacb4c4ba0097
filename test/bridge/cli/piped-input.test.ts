import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

const DIFF = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-old\n+new  \n";
const REVIEW = ["agent", "run", "--prompt", "Review this"];
const ATTACHED = ["Review this", `<attachment uri="stdin">\n${DIFF}\n</attachment>`];

async function reviewer() {
  const user = await palyraHome({ files: { "a.txt": "old\n" } });
  user.server.script({ text: "Fine." });
  const begin = (...args) => {
    const child = Object.assign(user.start([...REVIEW, ...args], { cold: true }), { said: "" });
    child.stderr.on("data", (chunk) => (child.said += chunk));
    return child;
  };
  // The first part is Palyra's own context.
  return { ...user, begin, sent: () => user.server.requests[0].messages[0].parts.slice(1) };
}

describe("input that is piped to agent run", () => {
  const encodings = { "UTF-8": DIFF, "UTF-16": Buffer.from(`\ufeff${DIFF}`, "utf16le") };
  for (const [name, stdin] of Object.entries(encodings)) {
    it(`is attached to --prompt, from ${name}`, async () => {
      const { cli, sent } = await reviewer();
      const { code, stderr } = await cli(REVIEW, { stdin, cold: true });
      assert.deepEqual([code, stderr, sent()], [0, "", ATTACHED]);
    });
  }

  it("is not waited for if the pipe stays silent, and a notice says so", async () => {
    const { begin, sent } = await reviewer();
    const child = begin();
    assert.deepEqual([await child.exited, sent()], [[0, null], ["Review this"]]);
    await until(() => /Nothing came on stdin in 3 s.*--prompt-stdin/.test(child.said));
  });

  for (const [name, args, early] of [
    ["with --prompt-stdin", ["--prompt-stdin"], 0],
    ["once it has begun", [], 5],
  ] as const) {
    it(`is waited for ${name}`, async () => {
      const { begin, sent } = await reviewer();
      const child = begin(...args);
      child.stdin.write(DIFF.slice(0, early));
      await until(() => child.said.includes("Waiting for the end of stdin"));
      child.stdin.end(DIFF.slice(early));
      assert.deepEqual([await child.exited, sent()], [[0, null], ATTACHED]);
    });
  }

  it("is refused if it is not text, or is too long", async () => {
    const { cli, server } = await reviewer();
    const binary = await cli(REVIEW, { stdin: Buffer.from([0x89, 0x50, 0, 0]) });
    const long = await cli(REVIEW, { stdin: "a".repeat(8 * 1024 * 1024 + 1) });
    assert.deepEqual([binary.code, long.code, server.requests.length], [2, 2, 0]);
    assert.match(binary.stderr + long.stderr, /is not text[^]*over the limit of 8 MiB/);
  });

  for (const [args, stdin] of [
    [["--prompt", "/patch"], DIFF],
    [["--prompt-stdin"], `/patch\n${DIFF}`],
  ] as const) {
    it(`is the patch of /patch, to its last space, with ${args[0]}`, async () => {
      const { cli, project } = await reviewer();
      const { code } = await cli(["agent", "run", "--mode", "accept-edits", ...args], { stdin });
      assert.deepEqual([code, project.read("a.txt")], [0, "new  \n"]);
    });
  }

  it("is refused as a patch if it is not UTF-8", async () => {
    const { cli, project } = await reviewer();
    const stdin = Buffer.from(DIFF.replace("new", "café"), "latin1");
    const { code } = await cli(["agent", "run", "--mode", "accept-edits", "--prompt", "/patch"], { stdin });
    assert.deepEqual([code, project.read("a.txt")], [2, "old\n"]);
  });
});
