import assert from "node:assert/strict";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { folder } from "../../support/folder.ts";
import { updatesUntil } from "../../support/gateway.ts";
import { agentIn, git, outcomesOf, read, shell, write } from "./agent.ts";

const FULL_ACCESS = "approvals.enable_full_access = true";
const HOUR = 3_600_000;

describe("modes", () => {
  const expected = {
    ask: ["runs", "runs", "asks", "asks", "asks", "asks", "asks"],
    "accept-edits": ["runs", "runs", "runs", "asks", "asks", "asks", "asks"],
    plan: ["runs", "runs", "denied", "denied", "asks", "asks", "denied"],
    "full-access": ["runs", "runs", "runs", "runs", "runs", "runs", "runs"],
  };
  for (const [mode, outcomes] of Object.entries(expected)) {
    it(`${mode}: a read, ls, an edit, a command, a secret, an outside file and a hook: ${outcomes.join(" ")}`, async () => {
      const agent = await agentIn({ mode, config: FULL_ACCESS, files: { a: "1", ".env": "K=1" } });
      const outside = read(folder({ b: "2" }).path("b"));
      const calls = [read("a"), shell("ls"), write("c"), shell("touch d"), read(".env"), outside, write(".husky/x")];
      assert.deepEqual(await outcomesOf(agent, ...calls), outcomes);
      assert.deepEqual(
        [agent.project.has("c"), agent.project.has("d")],
        [outcomes[2] === "runs", outcomes[3] === "runs"],
      );
    });
  }

  it("changes nothing in plan mode, whatever rules are saved", async () => {
    const agent = await agentIn({ mode: "plan" });
    await agent.addRule("allow", "command", "touch *");
    await agent.addRule("allow", "edit", "**");
    assert.deepEqual(await outcomesOf(agent, shell("touch a"), write("a")), ["denied", "denied"]);
  });

  it("refuses a call that is allowed after a switch to plan mode, and tells the model the mode", async () => {
    const agent = await agentIn();
    const { asked, finish } = await agent.start(write("a"));
    await agent.gateway.call("modes.set", { session_id: agent.sessionId, mode: "plan" });
    await agent.gateway.call("approvals.decide", { id: asked.approval_id, decision: "allow" });
    assert.match(await finish(), /Plan mode changes nothing[^]*<context>\nThe mode is plan\./);
    const [first, second] = agent.server.requests;
    assert.match(first.messages[0].parts[0], /The mode is ask\./);
    assert.doesNotMatch(first.system, /The mode is/);
    assert.deepEqual([second.system, agent.project.has("a")], [first.system, false]);
  });

  it("has full access only while the user's settings enable it", async () => {
    const agent = await agentIn({ mode: "full-access", config: FULL_ACCESS });
    agent.home.write("config/config.toml", agent.server.config);
    assert.deepEqual(await outcomesOf(agent, shell("touch a")), ["asks"]);
    await assert.rejects(agent.open(), { kind: "denied", message: /enable_full_access = true/ });
  });

  it("starts a session in the default mode, however that is spelled", async () => {
    const agent = await agentIn({ config: 'approvals.default_mode = "Accept_Edits"' });
    assert.deepEqual(await outcomesOf(agent, write("a")), ["runs"]);
  });

  it("says once that auto has no sandbox, and asks for commands only", async () => {
    const agent = await agentIn({ mode: "auto" });
    agent.sessionId = await agent.open({ cwd: agent.home.root });
    const { outcome, notices } = await agent.attempt(shell("touch a"));
    assert.equal(outcome, "asks");
    assert.match(notices.join(), /^No sandbox is available, so auto asks before commands\./);
    const edit = await agent.attempt(write("a"));
    assert.deepEqual([edit.outcome, edit.notices], ["runs", []]);
  });
});

describe("rules", () => {
  it("lets deny beat allow, full access and a read-only command", async () => {
    const config = `${FULL_ACCESS}\napprovals.allow.command = ["git *"]\napprovals.deny.command = ["git push", "ls"]`;
    const agent = await agentIn({ config });
    for (const mode of ["ask", "full-access"]) {
      const decisions = [];
      for (const command of ["git fetch", "git fetch && env git push origin", "ls -l"]) {
        decisions.push((await agent.explain(command, mode)).decision);
      }
      assert.deepEqual(decisions, ["allow", "deny", "deny"]);
    }
    assert.match((await agent.attempt(shell("ls"))).result, /^This call was denied\. A rule denies `ls`\./);
  });

  it("takes leave to run outside the sandbox as leave to run where there is none", async () => {
    const config = 'approvals.allow.unsandboxed = ["touch *"]\napprovals.deny.unsandboxed = ["touch b"]';
    const agent = await agentIn({ config });
    assert.deepEqual(await outcomesOf(agent, shell("touch a"), shell("touch b")), ["runs", "denied"]);
    await assert.rejects(agent.addRule("allow", "unsandboxed", "*"), { kind: "invalid", message: /every command/ });
  });

  it("matches edits by folder and glob, and follows links only to deny", async () => {
    const agent = await agentIn({ files: { "db/migrations/1.sql": "", "lib/a": "" } });
    symlinkSync("lib", agent.project.path("docs"));
    for (const pattern of ["src/", "*.md", "docs", "db/**"]) await agent.addRule("allow", "edit", pattern);
    await agent.addRule("deny", "edit", "db/migrations/*.sql");
    const allowed = [write("src/a/.b"), write("x/y.md"), write("db/seed.sql")];
    assert.deepEqual(await outcomesOf(agent, ...allowed), ["runs", "runs", "runs"]);
    assert.deepEqual(await outcomesOf(agent, write("src2/a"), write("docs/b")), ["asks", "asks"]);
    const denied = [write("db/migrations/2.SQL"), shell("echo > db/migrations/1.sql"), shell("rm -r db")];
    assert.deepEqual(await outcomesOf(agent, ...denied), ["denied", "denied", "denied"]);
  });

  it("can name a log file in /tmp, unless that is a link", async () => {
    const agent = await agentIn();
    const log = `/tmp/palyra-${agent.sessionId}.log`;
    const command = `npm test > ${log}`;
    assert.deepEqual((await agent.explain(command)).offers.allow, [{ kind: "command", pattern: command }]);
    await agent.addRule("allow", "command", command);
    assert.equal((await agent.explain(`${command} 2>&1`)).decision, "allow");
    symlinkSync(agent.home.path("profile"), log);
    const { decision } = await agent.explain(command).finally(() => rmSync(log));
    assert.equal(decision, "ask");
  });

  it("saves a denial for just that file, also if its name looks like a glob", async () => {
    const agent = await agentIn();
    await agent.attempt(write("app/[id]/(a).ts"), { decision: "deny", scope: "always" });
    assert.deepEqual(await outcomesOf(agent, write("app/[id]/(a).ts"), write("app/i/a.ts")), ["denied", "asks"]);
  });

  it("allows the folder of an outside file, but not the secrets in it", async () => {
    const agent = await agentIn();
    const library = folder({ a: "1", "sub/b": "2", ".env": "K=1" });
    const { asked } = await agent.attempt(read(library.path("a")), { decision: "allow", scope: "always" });
    assert.deepEqual(asked.offers.allow, [{ kind: "read", pattern: library.root }]);
    assert.deepEqual(await outcomesOf(agent, read(library.path("sub/b")), read(library.path(".env"))), [
      "runs",
      "asks",
    ]);
  });

  it("ends a timeboxed rule on time, and keeps a session's rule to that session and to a day", async () => {
    let now = Date.UTC(2027, 0, 1);
    const agent = await agentIn({ clock: { now: () => now } });
    const first = agent.sessionId;
    const both = [shell("touch a"), shell("touch b")];
    await agent.attempt(both[0], { decision: "allow", scope: "timeboxed", ttl_ms: HOUR });
    await agent.attempt(both[1], { decision: "allow", scope: "session" });
    agent.sessionId = await agent.open();
    now += HOUR - 1;
    assert.deepEqual(await outcomesOf(agent, ...both), ["runs", "asks"]);
    agent.sessionId = first;
    now += 1;
    assert.deepEqual(await outcomesOf(agent, ...both), ["asks", "runs"]);
    now += 23 * HOUR;
    assert.deepEqual(await outcomesOf(agent, both[1]), ["asks"]);
    assert.deepEqual((await agent.gateway.call("approvals.rules.list", {})).items, []);
  });

  it("refuses a pattern that cannot work, in a command and in the settings", async () => {
    const agent = await agentIn({ config: 'approvals.deny.command = ["a && b"]' });
    await assert.rejects(agent.addRule("allow", "command", "*"), { kind: "invalid", message: /every command/ });
    await assert.rejects(agent.addRule("allow", "edit", "!src"), { kind: "invalid", message: /negated/ });
    await assert.rejects(agent.explain("ls"), /approvals\.deny\.command in config\.toml.*not one simple command/);
  });
});

describe("settings and git hooks", () => {
  it("always ask, by any name, and offer no rule", async () => {
    const agent = await agentIn({ mode: "accept-edits", files: { "tools/check.sh": "", ".palyra/config.toml": "" } });
    git(agent.cwd, "init");
    git(agent.cwd, "config", "core.hooksPath", "my-hooks");
    git(agent.cwd, "config", "include.path", "../team");
    mkdirSync(agent.project.path("my-hooks"));
    symlinkSync("../tools/check.sh", agent.project.path("my-hooks/pre-push"));
    symlinkSync(".palyra", agent.project.path("alias"));
    await agent.addRule("allow", "edit", "**");
    for (const pattern of ["tee *", "rm *"]) await agent.addRule("allow", "command", pattern);
    const paths = [".palyra/config.toml", "alias/x", "a/.Husky/x", ".githooks/x", "my-hooks/x", "tools/check.sh"];
    const commands = ["tee .git/hooks/x", "tee team", `tee ${agent.env.PALYRA_CONFIG}`, "rm -r tools"];
    for (const call of [...paths.map((path) => write(path)), ...commands.map((command) => shell(command))]) {
      const { asked } = await agent.attempt(call);
      assert.deepEqual([call, asked?.offers.allow], [call, []]);
    }
    assert.deepEqual(await outcomesOf(agent, write("tools/other.sh"), shell("tee x")), ["runs", "runs"]);
  });

  it("are changed by no `git config` unasked, while a rule still allows its queries", async () => {
    const agent = await agentIn({ config: 'approvals.allow.command = ["git *", "bash *"]' });
    const writes = ["core.hooksPath x", "core.hooksPath --local", "--global a.b c", "--unset a.b", "set a.b c", "edit"];
    const wrapped = ["git -C . config a.b c", "bash -c 'git config a.b c'"];
    for (const command of [...writes.map((args) => `git config ${args}`), ...wrapped]) {
      const { decision, offers } = await agent.explain(command);
      assert.deepEqual([command, decision, offers.allow], [command, "ask", []]);
    }
    for (const args of ["a.b", "--list --show-origin", "--get a.b c", "get a.b", "-f .gitmodules --get-regexp path"]) {
      assert.deepEqual([args, (await agent.explain(`git config ${args}`)).decision], [args, "allow"]);
    }
  });

  it("make a git query ask where the repository would have it run a program", async () => {
    const agent = await agentIn({ files: { "sub/deep/a": "" } });
    const decide = async (command, mode) => (await agent.explain(command, mode)).decision;
    for (const name of [".", "sub", "sub/deep"]) git(agent.project.path(name), "init");
    git(agent.cwd, "config", "core.fsmonitor", "true");
    git(agent.cwd, "config", "filter.lfs.clean", "git-lfs clean -- %f");
    for (const name of ["core.fsmonitor", "diff.external", "diff.A.textconv", "filter.lfs.clean", "gpg.program"]) {
      git(agent.project.path("sub"), "config", name, "./program");
      assert.deepEqual([name, await decide("git -C sub diff")], [name, "ask"]);
      git(agent.project.path("sub"), "config", "--unset", name);
    }
    agent.project.write("sub/.git/hooks/post-index-change", "");
    assert.equal(await decide("git status"), "allow");
    assert.equal(await decide("cd sub/deep && cd .. && git status"), "ask");
    assert.equal(await decide("cd sub && git status", "plan"), "deny");
  });
});

describe("secrets", () => {
  const files = { ".env": "TOKEN=hunter2\n", ".ssh/deploy": "TOKEN=hunter2\n", ".env.example": "TOKEN=\n" };

  it("ask as secret_access by every tool, and through a link, a glob or a move", async () => {
    const agent = await agentIn({ mode: "accept-edits", files });
    symlinkSync(".env", agent.project.path("notes.txt"));
    await agent.addRule("allow", "command", "cat *");
    for (const call of [
      read(".env"),
      read("notes.txt"),
      ["search", { pattern: "TOKEN", path: ".env" }],
      shell("cat .e*"),
      ["edit_file", { path: "notes.txt", old_text: "TOKEN", new_text: "KEY" }],
      ["apply_patch", { patch: "diff --git a/.env b/plain\nrename from .env\nrename to plain\n" }],
    ]) {
      assert.deepEqual([call, (await agent.attempt(call)).asked?.subject_type], [call, "secret_access"]);
    }
    assert.doesNotMatch(JSON.stringify(agent.server.requests.at(-1).body), /hunter2/);
  });

  it("are not shown by an edit's error, and not copied by a patch", async () => {
    const agent = await agentIn({ mode: "accept-edits", files });
    symlinkSync(".env", agent.project.path("notes.txt"));
    const edit = (old_text, new_text) => agent.attempt(["edit_file", { path: "notes.txt", old_text, new_text }]);
    const { result } = await edit("TOKEN=hunter3", "TOKEN=x");
    assert.match(result, /^Nothing was changed\. The cause is withheld/);
    assert.equal((await agent.attempt(write("notes.txt", files[".env"]))).result, result);
    await agent.attempt(["apply_patch", { patch: "diff --git a/.env b/plain\ncopy from .env\ncopy to plain\n" }]);
    assert.equal(agent.project.has("plain"), false);
  });

  it("are skipped by search, also from inside their folder", async () => {
    const agent = await agentIn({ files });
    assert.equal((await agent.attempt(["search", { pattern: "TOKEN" }])).result, ".env.example:1:TOKEN=");
    assert.equal((await agent.attempt(["search", { pattern: "TOKEN", path: ".ssh" }])).result, "No matches.");
  });

  it("are not inlined by a link in the prompt or by an AGENTS.md that leads to one", async () => {
    const { gateway, project, server, sessionId: session_id } = await agentIn({ files });
    for (const name of ["AGENTS.md", "notes.txt"]) symlinkSync(".env", project.path(name));
    const link = (name) => ({ type: "link", name, uri: pathToFileURL(project.path(name)).href });
    server.script({ text: "Done." });
    const { cursor } = await gateway.startRun({ session_id, prompt: [".env", "notes.txt", ".env.example"].map(link) });
    await updatesUntil(gateway, session_id, cursor);
    assert.deepEqual(JSON.stringify(server.requests[0].body).match(/TOKEN=\w*/g), ["TOKEN="]);
  });
});
