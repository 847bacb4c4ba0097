import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { agentIn, git, outcomesOf, shell } from "./agent.ts";

const files = { "private/p.txt": "word 1\n", "src/a.txt": "word 2\n", "src/b.log": "word 3\n" };

async function assertDecisions(agent, expected, commands) {
  for (const command of commands) {
    assert.deepEqual([command, (await agent.explain(command)).decision], [command, expected]);
  }
}

describe("a rule that denies reading", () => {
  it("keeps its files out of a search and a listing", async () => {
    const agent = await agentIn({ files, config: 'approvals.deny.read = ["*.LOG"]' });
    await agent.addRule("deny", "read", "private");
    assert.equal((await agent.attempt(["search", { pattern: "word" }])).result, "src/a.txt:1:word 2");
    assert.equal((await agent.attempt(["list_files", {}])).result, "src/a.txt");
    assert.deepEqual(await outcomesOf(agent, shell("cat private/p.txt")), ["denied"]);
  });

  it("denies a command that reaches the path, whatever allows it", async () => {
    const agent = await agentIn({ files });
    git(agent.cwd, "init");
    symlinkSync("../private", agent.project.path("src/alias"));
    await agent.addRule("deny", "read", "private");
    for (const pattern of ["cat *", "grep *", "python3 *"]) await agent.addRule("allow", "command", pattern);
    await assertDecisions(agent, "deny", [
      "cat private/p.txt",
      "cat */p.txt",
      "cat src/alias/p.txt",
      "cd src && head ../private/p.txt",
      "{ cat; } < private/p.txt",
      "bash -c 'cat private/p.txt'",
      "python3 show.py private/p.txt",
      "ls private",
      "grep -r word .",
      "grep -R word src",
      "rg word",
      "git grep word",
      "git show HEAD:private/p.txt",
      "cp -r . ../copy",
      "mv private open",
    ]);
    await assertDecisions(agent, "allow", [
      "ls",
      "git status",
      "cat src/a.txt",
      "grep private src/a.txt",
      "grep -r word src",
      "grep -r word . --exclude-dir=private",
      "rg word -g '!private'",
      "git grep word src",
    ]);
  });

  it("denies a search by a glob only if it would open such a file", async () => {
    const agent = await agentIn({ files, config: 'approvals.deny.read = ["*.log"]' });
    await assertDecisions(agent, "deny", ["grep -r word src", "tail src/*"]);
    await assertDecisions(agent, "allow", ["grep -r word private", "grep -r word . --include=*.txt"]);
  });
});

describe("Palyra's state", () => {
  it("is read by no command or search unasked, whatever the rules allow", async () => {
    const agent = await agentIn({ files });
    const state = agent.env.PALYRA_STATE_ROOT;
    symlinkSync(state, agent.project.path("alias"));
    for (const pattern of ["cat *", "grep *", "base64 *"]) await agent.addRule("allow", "command", pattern);
    await agent.addRule("allow", "read", dirname(state));
    for (const call of [
      shell(`cat ${state}/*`),
      shell("cat alias/x"),
      shell(`base64 ${state}/*`),
      shell(`grep -r word ${dirname(state)}`),
      ["search", { pattern: "word", path: dirname(state) }],
    ]) {
      const { asked } = await agent.attempt(call);
      assert.deepEqual(
        [call, asked?.cause, asked?.offers.allow],
        [call, "It reads Palyra's own state, which always asks.", []],
      );
    }
    await assertDecisions(agent, "allow", [`cat ${dirname(state)}/other`]);
  });
});
