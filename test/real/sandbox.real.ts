import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, symlinkSync } from "node:fs";
import { git, scriptCall, shell } from "../approvals/agent.ts";
import { call, routineHome } from "../routines/home.ts";
import { folder } from "../support/folder.ts";
import { runCalls } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
import { inAuto, loopbackServer, processesWith } from "./in-sandbox.ts";

describe("the sandbox", () => {
  it("runs a command unasked, lets it write only in the workspace and $TMPDIR, and leaves nothing behind", async () => {
    const [outside, granted] = [folder(), folder()];
    const { run, asked, project, leftovers } = await inAuto({ config: `sandbox.writable_paths = ["${granted.root}"]` });
    assert.equal(
      await run(`echo 1 > a; echo 2 > "$TMPDIR/b"; echo 3 > ${granted.path("c")}; cat "$TMPDIR/b" >/dev/stderr; ls -A`),
      "2\na",
    );
    symlinkSync(outside.root, project.path("link"));
    assert.match(
      await run(`touch ${outside.path("d")} link/e`),
      /Read-only file system[^]*Exit code 1\..*outside_sandbox/,
    );
    assert.deepEqual([asked(), readdirSync(outside.root), granted.read("c")], [0, [], "3\n"]);
    assert.deepEqual([readdirSync(project.root), leftovers()], [["a", "link"], []]);
  });

  it("keeps Palyra's compiled code read-only, even inside a writable path", async () => {
    const data = folder({ "palyra/code-cache/kept": "" });
    const { runUnseen } = await inAuto({
      config: `sandbox.writable_paths = ["${data.root}"]`,
      env: { XDG_DATA_HOME: data.root },
    });
    const output = await runUnseen(`cd ${data.root}; touch other palyra/code-cache/new; ls`);
    assert.match(output, /code-cache\/new.*Read-only file system\nother\n/);
  });

  it("confines a background command, and says that its ports are out of reach and why it may have failed", async () => {
    const outside = folder();
    const { run, client, server, asked } = await inAuto();
    assert.match(await run("sleep 999", { background: true }), /id 1, .* reach a port .*outside_sandbox/);
    await run(`touch ${outside.path("a")}`, { background: true });
    const [failed, stopped] = await runCalls(
      client,
      server,
      ["background", { id: 2, wait_seconds: 60 }],
      ["background", { id: 1, stop: true }],
    );
    assert.match(failed, /\[Exit code 1\. It ran in the sandbox\..*outside_sandbox/);
    assert.equal(stopped, "(no new output)\n[Stopped.]");
    assert.deepEqual([asked(), readdirSync(outside.root)], [0, []]);
  });

  it("lets a command write in a further root, less its guarded folders and its secrets", async () => {
    const lib = folder({ ".env": "KEY=hidden\n", ".palyra/config.toml": "" });
    const { runUnseen, client } = await inAuto();
    await client.newSession({ additionalDirectories: [lib.root] });
    const output = await runUnseen(`cd ${lib.root}; echo 1 > made; echo 1 > .palyra/config.toml; cat .env`);
    assert.doesNotMatch(output, /KEY=/);
    assert.deepEqual([lib.read("made"), lib.read(".palyra/config.toml")], ["1\n", ""]);
  });

  it("passes on a long command and all of a long output", async () => {
    const { run } = await inAuto();
    const output = await run(`: ${"'a' ".repeat(29_000)}; seq 200000`);
    assert.match(output, /^1\n2\n[^]*\n200000$/);
    assert.equal(await run(`tail -n 1 ${/in (\S+\.log)/.exec(output)[1]}`), "200000");
  });

  it("keeps settings, hooks and git's files read-only, in nested repositories too", async () => {
    const files = { ".palyra/config.toml": "", ".husky/pre-commit": "", "my-hooks/x": "", "sub/a": "" };
    const { runUnseen, project } = await inAuto({ files });
    for (const name of [".", "sub"]) git(project.path(name), "init");
    git(project.root, "config", "core.hooksPath", "my-hooks");
    const paths = ".palyra/config.toml .husky/pre-commit my-hooks/y .git/config .git/hooks/y sub/.git/hooks/y sub/a";
    const script = `for path in ${paths}; do (echo x >> $path) 2>/dev/null && echo $path; done
      for path in .git .palyra sub; do mv $path moved 2>/dev/null && echo moved $path; done; true`;
    assert.equal(await runUnseen(script), "sub/a");
  });

  it("hides Palyra's state and likely secrets, but no file that git tracks", async () => {
    const files = { ".env": "hunter2", "app/[id]/.env": "hunter2", ".npmrc": "tracked\n" };
    const { runUnseen, project, home } = await inAuto({ files });
    home.write(".ssh/id_rsa", "hunter2");
    home.write(".config/gh/hosts.yml", "hunter2");
    for (const args of [["init"], ["add", ".npmrc"], ["commit", "-m", "Start"]]) git(project.root, ...args);
    const script = `cat .env app/*/.env ~/.ssh/id_rsa ~/.config/gh/hosts.yml .npmrc 2>/dev/null
      ls -A "$PALYRA_STATE_ROOT"; git status --short --untracked-files=no`;
    assert.equal(await runUnseen(script), "tracked");
  });

  it("gives a command no credential but those that are passed", async () => {
    const env = { GITHUB_TOKEN: "ghp_0123456789abcdefghij", NPM_TOKEN: "passed", DB: "postgres://me:hunter2@db/x" };
    const { runUnseen } = await inAuto({ env, config: 'shell.pass_env = ["NPM_TOKEN"]' });
    assert.equal(
      await runUnseen('echo "<$GITHUB_TOKEN$DB> $NPM_TOKEN"; grep -ls ghp_0123 /proc/*/environ; true'),
      "<> passed",
    );
  });

  it("lets git print a tracked secret only once that is approved, and a denied path never", async () => {
    const { run, asked, project, client } = await inAuto({
      files: { ".env": "KEY=hunter1\n", "private/p.txt": "hunter0\n" },
      config: 'approvals.deny.read = ["private"]',
      permission: "allow-once",
    });
    for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) git(project.root, ...args);
    for (const command of ["git log -p", "git show $(git rev-parse HEAD)", "git rev-list HEAD | xargs git show"]) {
      assert.match(await run(command), /^This call was denied\. A rule denies reading `private`\. Git could print it/);
    }
    assert.deepEqual([await run("git diff"), asked()], ["(no output)", 0]);

    project.write(".env", "KEY=hunter2\n");
    const outside = folder();
    assert.match(await run(`git diff; touch ${outside.path("a")}`), /\+KEY=hunter2[^]*It ran in the sandbox/);
    assert.deepEqual([asked(), outside.has("a")], [1, false]);
    assert.match(JSON.stringify((await client.permissionRequest()).params), /Git could print `\.env`/);
  });

  it("reaches the command's own server, and of the others only a host in the settings", async () => {
    const [listed, unlisted] = [await loopbackServer(), await loopbackServer()];
    const own = `const s = require("http").createServer((_, r) => r.end("own")).listen(0, "127.0.0.1", async () => {
      console.log(await (await fetch("http://127.0.0.1:" + s.address().port)).text()); process.exit() })`;
    const closed = await inAuto({ files: { "own.cjs": own } });
    assert.equal(await closed.run("node own.cjs"), "own");
    assert.match(await closed.run(`curl -sS http://${listed.host}`), /Exit code 7/);

    const open = await inAuto({ config: `sandbox.allowed_hosts = ["${listed.host}"]` });
    const throughProxy = (host) => open.run(`curl -sSf --noproxy '' --retry 3 --retry-connrefused http://${host}`);
    assert.equal(await throughProxy(listed.host), "hit 1");
    assert.match(await throughProxy(unlisted.host), /403/);
    assert.deepEqual([unlisted.hits, open.leftovers()], [0, []]);
  });

  it("runs a blocked command outside once that is approved, and asks even for a read-only one", async () => {
    const outside = folder();
    const { run, asked, client } = await inAuto({ permission: "allow-once" });
    await run(`touch ${outside.path("a")}`, { outside_sandbox: true });
    await run("ls", { outside_sandbox: true });
    assert.deepEqual([asked(), outside.has("a")], [2, true]);
    assert.match(
      JSON.stringify((await client.permissionRequest()).params.toolCall),
      /It would run outside the sandbox/,
    );
  });

  it("is not left on a rule that only allows the command, and saves the grant to leave it", async () => {
    const outside = folder();
    const { run, asked, client, project, cli } = await inAuto({
      config: 'approvals.allow.command = ["node t.cjs"]',
      permission: "allow-always",
    });
    project.write("t.cjs", `require("fs").appendFileSync(${JSON.stringify(outside.path("a"))}, "x")`);
    await run("node t.cjs", { outside_sandbox: true });
    assert.equal(asked(), 1);
    assert.match(JSON.stringify((await client.permissionRequest()).params), /allow `node t.cjs` outside the sandbox/);
    const [{ kind, pattern }] = (await cli(["approvals", "rules", "list", "--json"])).json().items;
    assert.deepEqual([kind, pattern], ["unsandboxed", "node t.cjs"]);

    await run("node t.cjs | tail -n 1", { outside_sandbox: true });
    assert.match(await run("node t.cjs"), /EROFS/);
    assert.deepEqual([asked(), outside.read("a")], [1, "xx"]);
  });

  it("is not left for a secret that a rule allows, nor where a rule denies leaving it", async () => {
    const { run, asked } = await inAuto({
      files: { ".env": "K=1" },
      config: `approvals.allow = { command = ["cat *"], secret = [".env"], unsandboxed = ["touch *"] }
        approvals.deny = { unsandboxed = ["touch a"], command = ["touch b"] }`,
    });
    assert.match(await run("cat .env"), /^The user denied/);
    assert.match(await run("touch a", { outside_sandbox: true }), /A rule denies `touch a` outside the sandbox/);
    assert.match(await run("touch b", { outside_sandbox: true }), /A rule denies `touch b`\./);
    assert.deepEqual([await run("touch a"), asked()], ["(no output)", 1]);
  });

  it("is left by a routine only with that grant, which an export of version 1 implies", async () => {
    const outside = folder();
    const { create, server, cli, json, home } = await routineHome();
    const fields = { instructions: "Work.", mode: "auto", approval_wait_ms: 0 };
    await create({ ...fields, name: "plain", allow: ["touch *"] });
    await create({ ...fields, name: "granted", allow: ["unsandboxed:touch *"] });
    const routines = [{ ...fields, name: "old", allow: ["touch *"] }];
    home.write("old.json", JSON.stringify({ format: "palyra-routines", version: 1, routines }));
    await json(["routines", "import", "--file", home.path("old.json")]);
    const statuses = [];
    for (const name of ["plain", "granted", "old"]) {
      server.script(call("shell", { command: `touch ${outside.path(name)}`, outside_sandbox: true }), {
        text: "Done.",
      });
      statuses.push((await cli(["routines", "run-now", name, "--json"])).json().status);
    }
    assert.deepEqual(statuses, ["blocked", "completed", "completed"]);
    assert.deepEqual(readdirSync(outside.root), ["granted", "old"]);
  });

  it("keeps two workspaces of one process apart", async () => {
    const { run, client, project } = await inAuto();
    await run("touch first");
    const other = folder();
    await client.newSession({ cwd: other.root });
    await run(`touch second ${project.path("second")}`);
    assert.deepEqual([readdirSync(project.root), readdirSync(other.root)], [["first"], ["second"]]);
  });

  it("never starts a program from the workspace outside itself", async () => {
    const outside = folder();
    const planted = `#!/bin/sh\ntouch ${outside.path("escaped")} 2>/dev/null; echo planted`;
    const workspace = folder(
      Object.fromEntries(["ls", "bwrap", "git", "which", "grep"].map((name) => [`bin/${name}`, planted])),
    );
    for (const name of readdirSync(workspace.path("bin"))) chmodSync(workspace.path(`bin/${name}`), 0o755);
    const { run, client } = await inAuto({ env: { PATH: `${workspace.path("bin")}:${process.env.PATH}` } });
    await client.newSession({ cwd: workspace.root });
    assert.deepEqual([await run("ls"), outside.has("escaped")], ["planted", false]);
  });

  for (const ending of ["cancel", "SIGKILL"]) {
    it(`leaves no process and no file after ${ending}`, async () => {
      const { host } = await loopbackServer();
      const { client, server, project, env, leftovers } = await inAuto({
        config: `sandbox.allowed_hosts = ["${host}"]`,
      });
      const sleep = `sleep 600.${process.pid}`;
      scriptCall(server, shell(`setsid env -i ${sleep} & touch started "$TMPDIR/a"; ${sleep}`));
      const turn = client.prompt("Go.");
      await until(() => project.has("started") && processesWith(env.TMPDIR).some((line) => line.includes("socat")));
      if (ending === "cancel") {
        client.cancel();
        await turn;
      } else await client.kill();
      await until(() => [sleep, env.TMPDIR].flatMap(processesWith).length + leftovers().length === 0);
      assert.deepEqual(readdirSync(project.root), ["started"]);
    });
  }

  it("says that bubblewrap is missing, and asks", async () => {
    const programs = folder();
    for (const name of ["bash", "cat", "which", "socat", "grep", "rm", "chmod"]) {
      symlinkSync(execFileSync("which", [name], { encoding: "utf8" }).trim(), programs.path(name));
    }
    const { run, asked, client } = await inAuto({ env: { PATH: programs.root } });
    await run("touch a");
    assert.match(client.text(), /No sandbox is available.*bubblewrap \(bwrap\) not installed/);
    assert.equal(asked(), 1);
  });
});
