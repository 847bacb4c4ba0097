import assert from "node:assert/strict";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { findProject } from "../../../core/base/project-folders.ts";
import { movePattern, pathMatcher } from "../../../core/services/policy/path-patterns.ts";
import { folder } from "../../support/folder.ts";
import { agentIn, git, outcomesOf, read, shell, write } from "./agent.ts";

const SETTINGS = ".palyra/config.toml";

/** A repository with the subfolders `app` and `lib`, and a worktree of it. `goTo` opens a session in a folder. */
async function repository(files = {}, options = {}) {
  const names = ["notes.txt", "app/notes.txt", "app/deep/notes.txt", "lib/notes.txt"];
  const agent = await agentIn({
    files: { ...Object.fromEntries(names.map((name) => [name, "x\n"])), ...files },
    ...options,
  });
  const root = agent.cwd;
  const worktrees = folder();
  const worktree = worktrees.path("branch");
  git(root, "init", "-q");
  git(root, "add", "-A");
  git(root, "commit", "-qm", "Start");
  git(root, "worktree", "add", "-q", worktree);
  const { gateway } = agent;
  return Object.assign(agent, {
    root,
    worktree,
    worktrees,
    app: join(root, "app"),
    goTo: async (cwd) => void (agent.sessionId = await agent.open({ cwd })),
    save: (cwd, effect, kind, pattern) => gateway.call("approvals.rules.add", { cwd, effect, kind, pattern }),
    decisions: async (command, ...folders) => {
      const all = folders.map((cwd) => gateway.call("approvals.explain", { cwd, command }));
      return (await Promise.all(all)).map(({ decision }) => decision);
    },
  });
}

describe("a project is its repository", () => {
  it("keeps an answer from a worktree's subfolder for the whole repository", async () => {
    const agent = await repository();
    const { root, app, worktree, decisions } = agent;
    await agent.goTo(join(worktree, "lib"));
    await agent.attempt(shell("touch a"), { decision: "allow", scope: "always" });
    assert.deepEqual(await decisions("touch a", root, app, worktree, folder().root), [
      "allow",
      "allow",
      "allow",
      "ask",
    ]);
    const { items } = await agent.gateway.call("approvals.rules.list", { cwd: app });
    assert.deepEqual(
      items.map(({ project }) => project),
      [root],
    );
  });

  it("reads a relative path from the folder where its rule was saved", async () => {
    const agent = await repository();
    const { root, app, worktree, save } = agent;
    assert.equal((await save(app, "deny", "read", "notes.txt")).pattern, "app/notes.txt");
    await save(root, "deny", "edit", "*.lock");
    await save(app, "allow", "edit", "**");
    for (const top of [root, worktree]) {
      await agent.goTo(top);
      const calls = [read("notes.txt"), read("app/notes.txt"), write("lib/new"), write("app/new")];
      assert.deepEqual(await outcomesOf(agent, ...calls), ["runs", "denied", "asks", "runs"]);
      await agent.goTo(join(top, "app"));
      const inside = [read("notes.txt"), read("deep/notes.txt"), write("deep/a.lock"), write("other")];
      assert.deepEqual(await outcomesOf(agent, ...inside), ["denied", "runs", "denied", "runs"]);
    }
  });

  it("denies a file in both checkouts, however the rule names it", async () => {
    const { root, worktree, save, decisions } = await repository();
    await save(root, "deny", "read", "notes.txt");
    await save(root, "deny", "read", join(root, "lib"));
    for (const file of [join(root, "notes.txt"), "lib/notes.txt"]) {
      assert.deepEqual(await decisions(`cat ${file}`, worktree), ["deny"]);
    }
    assert.deepEqual(await decisions("cat app/notes.txt", worktree), ["allow"]);
  });

  it("does not let a link elsewhere in the repository widen a permission", async () => {
    const agent = await repository();
    const outside = folder({ "private.txt": "x" });
    symlinkSync(outside.root, join(agent.root, "docs"));
    await agent.save(agent.root, "allow", "read", "docs");
    await agent.goTo(agent.app);
    assert.deepEqual(await outcomesOf(agent, read(outside.path("private.txt"))), ["asks"]);
  });

  it("leaves what was stored for a subfolder with that folder", async () => {
    const { root, app, worktree, gateway, decisions } = await repository({ ".gitignore": "/app\n" });
    await gateway.call("approvals.rules.add", { cwd: app, effect: "allow", pattern: "touch *" });
    await gateway.call("approvals.rules.add", { cwd: app, effect: "deny", kind: "read", pattern: "notes.txt" });
    git(root, "rm", "-q", ".gitignore");
    assert.equal(findProject(app).root.main, root);
    assert.deepEqual(await decisions("touch a", app, root, join(root, "lib"), worktree), [
      "allow",
      "ask",
      "ask",
      "ask",
    ]);
    assert.deepEqual(await decisions("cat notes.txt", app, root), ["deny", "allow"]);
  });

  it("gives a nested repository the denials around it, and no permission", async () => {
    const { root, app, save, decisions } = await repository({ [SETTINGS]: '[approvals.deny]\ncommand = ["ls *"]' });
    await save(root, "allow", "command", "touch *");
    await save(root, "deny", "read", "app/notes.txt");
    git(app, "init", "-q");
    const all = await Promise.all(["touch a", "cat notes.txt", "ls ."].map((command) => decisions(command, app)));
    assert.deepEqual(all.flat(), ["ask", "deny", "deny"]);
  });

  it("does not count a repository that ignores the folder, or holds the home folder", async () => {
    const { root, app, cli, project } = await repository({ ".gitignore": "scratch/\r\nout/*\r\n" });
    project.write(".git/info/exclude", "mine\n");
    project.write("app/.gitignore", "*\n");
    for (const name of ["scratch/a", "out", "mine"]) {
      mkdirSync(join(root, name), { recursive: true });
      assert.equal(findProject(join(root, name)).root.main, join(root, name));
    }
    assert.equal(findProject(app).root.main, root);
    const saved = await cli(["approvals", "rules", "add", "allow", "make", "--json"], {
      cwd: app,
      env: { HOME: root },
    });
    assert.equal(saved.json().project, app);
  });

  it("is not joined by a folder that only claims to be its worktree", async () => {
    const { root, worktree } = await repository();
    const claims = [
      folder({ ".git": `gitdir: ${root}/.git\n` }),
      folder({ ".git": `gitdir: ${root}/.git/worktrees/branch\n` }),
      folder({ ".git/commondir": `${root}/.git\n`, ".git/HEAD": "ref: refs/heads/main\n" }),
      folder(),
    ];
    symlinkSync(join(worktree, ".git"), claims[3].path(".git"));
    for (const claim of claims) assert.equal(findProject(claim.root).root.main, claim.root);
  });

  it("trusts a text in every checkout that has it, and a worktree's other text by itself", async () => {
    const allowing = (command) => `[approvals.allow]\ncommand = ["${command} *"]\n`;
    const { root, app, worktree, worktrees, gateway, decisions } = await repository({ [SETTINGS]: allowing("touch") });
    await gateway.call("trust.grant", { cwd: join(worktree, "app") });
    assert.deepEqual(await decisions("touch a", root, app, worktree), ["allow", "allow", "allow"]);
    worktrees.write(`branch/${SETTINGS}`, allowing("mkdir"));
    assert.deepEqual(await decisions("mkdir a", root, worktree), ["ask", "ask"]);
    await gateway.call("trust.grant", { cwd: worktree });
    assert.deepEqual(await decisions("mkdir a", root, worktree), ["ask", "allow"]);
    assert.deepEqual(await decisions("touch a", root, worktree), ["allow", "ask"]);
    await gateway.call("trust.revoke", { cwd: app });
    assert.deepEqual(await decisions("touch a", root), ["ask"]);
  });

  it("applies the root's settings from the root, beside a subfolder's own", async () => {
    const agent = await repository({
      [SETTINGS]: '[approvals.deny]\nread = ["app/notes.txt"]\n[[hooks.run_end]]\ncommand = "touch ended"\n',
      [`app/${SETTINGS}`]: '[approvals.deny]\nread = ["deep"]\n',
    });
    await agent.gateway.call("trust.grant", { cwd: agent.root });
    await agent.goTo(agent.app);
    assert.deepEqual(await outcomesOf(agent, read("notes.txt"), read("deep/notes.txt")), ["denied", "denied"]);
    assert.deepEqual(
      [agent.root, agent.app].map((cwd) => existsSync(join(cwd, "ended"))),
      [true, false],
    );
  });

  it("shares notes and budgets, but lists each folder's own sessions", async () => {
    const agent = await repository();
    const { root, app, worktree, gateway, cli } = agent;
    await cli(["memory", "ingest", "Staging deploys on Fridays"], { cwd: app });
    const { items } = await gateway.call("memory.list", { cwd: worktree });
    assert.deepEqual(
      items.map(({ text, workspace }) => [text, workspace]),
      [["Staging deploys on Fridays", root]],
    );

    await agent.goTo(worktree);
    await agent.attempt(read("notes.txt"));
    const sessions = await gateway.call("sessions.list", { cwd: worktree });
    assert.deepEqual(
      sessions.items.map(({ id }) => id),
      [agent.sessionId],
    );
    await cli(["budgets", "set", "small", "--scope", "workspace", "--metric", "tokens", "--hard", "1"]);
    assert.ok((await cli(["budgets", "list", "--json"])).json().items[0].usage.spent > 0);
    assert.match((await agent.attempt(read("notes.txt"))).result, /^Over budget/);
  });

  it("moves a pattern to another folder without changing what it names", () => {
    const patterns = ["**", "*.md", "./*.md", "a[1]/*.md", "a\\[1\\]/*.md", "../*.md", "{x,y}/b.md", "x", ".", "**/x"];
    const folders = ["/p", "/p/a[1]", "/p/a[1]/x", "/p/~"];
    const paths = folders.flatMap((each) => ["b.md", "x/b.md", "x", "y/z/b.md"].map((name) => `${each}/${name}`));
    const named = (pattern, root) => paths.filter(pathMatcher(pattern, root, "allow"));
    for (const pattern of patterns) {
      for (const [from, to] of folders.flatMap((a) => [...folders, undefined].map((b) => [a, b]))) {
        const moved = movePattern(pattern, from, to);
        assert.deepEqual(named(moved, to ?? "/q"), named(pattern, from), `${pattern} from ${from} to ${to}: ${moved}`);
      }
    }
  });
});
