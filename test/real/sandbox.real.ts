import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { call, routineHome } from "../features/routines/home.ts";
import { git, read, scriptCall, shell, write } from "../services/approvals/agent.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { runCalls } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
import { inAuto, loopbackServer, processesWith } from "./in-sandbox.ts";

describe("the sandbox", () => {
  it("runs a command unasked, lets it write only in the workspace and $TMPDIR, and leaves nothing behind", async () => {
    const [outside, granted] = [folder(), folder()];
    const { run, asked, project, leftovers, client } = await inAuto({
      config: `sandbox.writable_paths = ["${granted.root}"]`,
    });
    assert.equal(
      await run(`echo 1 > a; echo 2 > "$TMPDIR/b"; echo 3 > ${granted.path("c")}; cat "$TMPDIR/b" >/dev/stderr; ls -A`),
      "2\na",
    );
    symlinkSync(outside.root, project.path("link"));
    assert.match(await run(`touch ${outside.path("d")} link/e`), /No such file[^]*Exit code 1\..*outside_sandbox/);
    assert.deepEqual([asked(), readdirSync(outside.root), granted.read("c")], [0, [], "3\n"]);
    await client.request("session/close", { sessionId: client.sessionId });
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

  it("confines a background command, and says why it may have failed", async () => {
    const outside = folder();
    const { run, client, server, asked } = await inAuto();
    await run("sleep 999", { background: true });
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

  it("lets a command write in an additional directory, less its guarded folders and its secrets", async () => {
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
    const paths = ".palyra/config.toml .husky/pre-commit my-hooks/y .git/hooks/y sub/.git/hooks/y sub/a";
    const script = `for path in ${paths}; do (echo x >> $path) 2>/dev/null && echo $path; done
      for path in .git .palyra sub; do mv $path moved 2>/dev/null && echo moved $path; done; true`;
    assert.equal(await runUnseen(script), "sub/a");
    const settings = project.read(".git/config");
    assert.match(
      await runUnseen("git config core.pager ./x"),
      /core\.pager was not saved, because git's settings are locked/,
    );
    assert.equal(project.read(".git/config"), settings);
  });

  it("gives a command no credential but those that are passed", async () => {
    const env = { GITHUB_TOKEN: "ghp_0123456789abcdefghij", NPM_TOKEN: "passed", DB: "postgres://me:hunter2@db/x" };
    const { runUnseen } = await inAuto({ env, config: 'shell.pass_env = ["NPM_TOKEN"]' });
    assert.equal(
      await runUnseen('echo "<$GITHUB_TOKEN$DB> $NPM_TOKEN"; grep -ls ghp_0123 /proc/*/environ; true'),
      "<> passed",
    );
  });

  it("gives git the settings of the environment, less those with a credential", async () => {
    const settings = [
      ["http.extraheader", "Authorization: Bearer hunter2"],
      ["url.https://me:hunter2@host/.insteadOf", "https://host/"],
      ["own.name", "kept"],
    ];
    const env = { GIT_CONFIG_COUNT: "3" };
    for (const [at, [key, value]] of settings.entries()) {
      Object.assign(env, { [`GIT_CONFIG_KEY_${at}`]: key, [`GIT_CONFIG_VALUE_${at}`]: value });
    }
    const { runUnseen } = await inAuto({ env });
    assert.equal(await runUnseen("env | grep -c hunter2; git config own.name"), "0\nkept");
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
    assert.match(await run("node t.cjs"), /ENOENT/);
    assert.deepEqual([asked(), outside.read("a")], [1, "xx"]);
  });

  it("is left for a change to hooks or git's settings only by that change, not by the programs beside it", async () => {
    const { run, asked, project } = await inAuto({ files: { "t.cjs": "" }, permission: "allow-once" });
    git(project.root, "init");
    for (const command of ["git config own.name Me && node t.cjs", "node t.cjs > .git/hooks/x"]) {
      assert.match(
        await run(command),
        /^This call was denied\..*`node t\.cjs.* a command of its own.*\nNothing was done\.$/,
      );
    }
    await run("git config own.name Me && mkdir .husky && echo true > .husky/x && chmod +x .husky/x && ls");
    await run("git config own.name You && node t.cjs", { outside_sandbox: true });
    assert.deepEqual(
      [asked(), project.read(".husky/x"), git(project.root, "config", "own.name")],
      [2, "true\n", "You\n"],
    );
  });

  it("is not left where a rule denies leaving it", async () => {
    const { run, asked } = await inAuto({
      config: `approvals.allow = { unsandboxed = ["touch *"] }
        approvals.deny = { unsandboxed = ["touch a"], command = ["touch b"] }`,
    });
    assert.match(await run("touch a", { outside_sandbox: true }), /A rule denies `touch a` outside the sandbox/);
    assert.match(await run("touch b", { outside_sandbox: true }), /A rule denies `touch b`\./);
    assert.deepEqual([await run("touch a"), asked()], ["(no output)", 0]);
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
    it(`leaves no process of a command after ${ending}, and no file once Palyra has ended`, async () => {
      const { client, server, project, leftovers } = await inAuto();
      const sleep = `sleep 600.${process.pid}`;
      scriptCall(server, shell(`setsid env -i ${sleep} & touch started "$TMPDIR/a" /tmp/b; ${sleep}`));
      const turn = client.prompt("Go.");
      await until(() => project.has("started"));
      const sandbox = descendantsOf(client.child.pid);
      assert.ok(sandbox.some((pid) => readFileSync(`/proc/${pid}/comm`, "utf8") === "socat\n"));
      if (ending === "cancel") {
        client.cancel();
        await turn;
        await until(() => processesWith(sleep).length === 0);
      }
      await client.kill();
      await until(() => !sandbox.some(isRunning) && leftovers().length === 0);
      assert.deepEqual(readdirSync(project.root), ["started"]);
    });
  }
});

describe("a session's sandbox", () => {
  const SERVER = `const [, , host, socket] = process.argv;
    require("http").createServer((request, response) => request.pipe(response)).listen(3000, host);
    require("net").createServer((client) => client.end("by a Unix socket")).listen(socket);`;
  const CLIENT = `require("net").connect(process.argv[2]).on("error", () => console.log("refused")).pipe(process.stdout)`;

  for (const host of ["127.0.0.1", "::1"]) {
    it(`lets later commands and the user's browser reach a background server on ${host}`, async () => {
      const { run, client, asked } = await inAuto({ files: { "server.cjs": SERVER, "client.cjs": CLIENT } });
      await run(`node server.cjs ${host} own.sock`, { background: true });
      const url = `http://${host.replace("::1", "[::1]")}:3000`;
      assert.equal(await run(`until curl -s -d echoed '${url}'; do sleep 0.1; done`), "echoed");
      assert.equal(await run("node client.cjs own.sock"), "by a Unix socket");

      const [, address] = /Port 3000 of the sandbox .* (http:\S+)/.exec(client.text());
      const body = "x".repeat(3_000_000);
      assert.equal(await (await fetch(address, { method: "POST", body })).text(), body);

      await client.newSession();
      assert.match(await run(`curl -sS '${url}'`), /Exit code 7/);
      assert.equal(asked(), 0);
    });
  }

  it("hides the host's sockets and servers, also a socket in the workspace", async () => {
    const [elsewhere, web] = [folder(), await loopbackServer()];
    const { runUnseen, project, home } = await inAuto({ files: { "client.cjs": CLIENT, "node_modules/a": "" } });
    const paths = [elsewhere.path("a.sock"), home.path("b.sock"), project.path("c"), project.path("node_modules/d")];
    for (const path of paths) {
      const server = createServer((client) => client.end("reached")).listen(path);
      afterTest(() => server.close());
      await once(server, "listening");
    }
    const script = `for path in ${paths.join(" ")}; do node client.cjs $path; done; curl -s http://${web.host}; echo $?`;
    assert.deepEqual([await runUnseen(script), web.hits], ["refused\n".repeat(4) + "7", 0]);
  });

  it("shares its temporary folder among commands and file tools, and tells the model of it up front", async () => {
    const { run, client, server, asked, cli } = await inAuto();
    await runCalls(client, server, ["list_files", {}]);
    const [, temporary] = /\$TMPDIR \((\S+)\)/.exec(JSON.stringify(server.requests[0].messages));
    await runCalls(client, server, write(`${temporary}/a.txt`, "from a tool\n"));
    assert.equal(await run('cat "$TMPDIR/a.txt"; echo made > "$TMPDIR/b.txt"; echo kept > /tmp/c'), "from a tool");
    assert.equal(await run("cat /tmp/c"), "kept");
    assert.match((await runCalls(client, server, read(`${temporary}/b.txt`)))[0], /made/);
    assert.deepEqual([asked(), (await cli(["patch", "list", "--json"])).json().items], [0, []]);

    const outside = folder({ "private.txt": "hunter2" });
    await run(`ln -s ${outside.root} "$TMPDIR/link"`);
    const through = [read(`${temporary}/link/private.txt`), write(`${temporary}/link/new.txt`)];
    assert.doesNotMatch((await runCalls(client, server, ...through)).join(), /hunter2/);
    assert.deepEqual([asked(), outside.has("new.txt")], [1, false]);
  });

  it("starts again after its holder was killed", async () => {
    const { run, client } = await inAuto();
    await run("true");
    const holder = descendantsOf(client.child.pid).find(
      (pid) => readFileSync(`/proc/${pid}/comm`, "utf8") === "socat\n",
    );
    const before = descendantsOf(client.child.pid);
    process.kill(holder, "SIGKILL");
    await until(() => !before.some(isRunning));
    assert.equal(await run("echo again"), "again");
  });
});

describe("what a sandboxed command sees", () => {
  /** Prints each path that a script can read. */
  const readable = (paths) => `for path in ${paths}; do grep -qs . "$path" && echo "$path"; done; true`;

  it("hides Palyra's state, the home folder, other projects and likely secrets, also one that appears later", async () => {
    const files = { ".env": "hunter2", "app/[id]/.env": "hunter2", "shared.txt": "hunter2", "a.txt": "plain" };
    const [{ runUnseen, project, home }, other] = [await inAuto({ files }), folder({ "a.txt": "hunter2" })];
    for (const name of [".ssh/id_rsa", "Documents/tax.txt", ".bash_history"]) home.write(name, "hunter2");
    symlinkSync("shared.txt", project.path(".env.local"));
    const own = '"$PALYRA_CONFIG" "$PALYRA_STATE_ROOT/palyra.db" /etc/shadow';
    const paths = `.env* app/*/.env *.txt ~/.ssh/id_rsa ~/Documents/tax.txt ~/.bash_history ${other.path("a.txt")} ${own}`;
    assert.equal(await runUnseen(readable(paths)), "a.txt");

    project.write("app/deep/server.key", "hunter2");
    assert.equal(await runUnseen(readable("app/deep/server.key a.txt")), "a.txt");
  });

  it("hides the secrets beside the user's skills, and the diff that `git commit -v` leaves behind", async () => {
    const { runUnseen, project, home } = await inAuto();
    git(project.root, "init");
    project.write(".git/COMMIT_EDITMSG", "Start\n+KEY=hunter2\n");
    for (const name of ["run.sh", ".env"]) home.write(`.claude/skills/a/${name}`, "text");
    const output = await runUnseen(readable(".git/COMMIT_EDITMSG ~/.claude/skills/a/{run.sh,.env}"));
    assert.equal(output, home.path(".claude/skills/a/run.sh"));
  });

  it("cannot get at a secret by moving, linking or closing what is around it", async () => {
    const files = { "config/.env": "hunter2", "config/a.txt": "a", "deep/down/private.txt": "hunter2" };
    const { runUnseen, project } = await inAuto({ files, config: 'approvals.deny.read = ["deep/down/private.txt"]' });
    const tries = `mv config/.env b; ln config/.env c; ln -s .env config/.env.example; mv deep moved; mv deep/down moved
      umount config/.env; node -e 'fs.renameSync("config/a.txt", "a.txt")'; chmod 000 config`;
    await runUnseen(tries);
    const output = await runUnseen("chmod 755 config; grep -rs hunter2 --exclude=script.sh .; cat config/.env a.txt");
    chmodSync(project.path("config"), 0o755);
    assert.doesNotMatch(output, /hunter2/);
    assert.deepEqual(readdirSync(project.root), ["a.txt", "config", "deep", "script.sh"]);
  });

  it("shows a secret that a rule or a person allows, a copy of a template, and an .npmrc without its token", async () => {
    const npmrc = "registry=https://registry.example/\r\n//registry.example/:_authToken=hunter2\r\n";
    const { run, runUnseen, asked, project } = await inAuto({
      files: { ".env": "KEY=real", "test/a.key": "fixture", ".npmrc": npmrc, "web/.env.example": "KEY=" },
      config: 'approvals.allow.secret = ["test"]',
      permission: "allow-once",
    });
    await runUnseen("cp web/.env.example web/.env");
    assert.equal(await runUnseen(readable(".env test/a.key web/.env")), "test/a.key\nweb/.env");
    assert.equal(await runUnseen("cat .npmrc"), "registry=https://registry.example/");
    assert.deepEqual([asked(), project.read(".npmrc")], [0, npmrc]);

    assert.match(await run("cat .env; touch /usr/a"), /^KEY=real.*Read-only file system/);
    project.write("web/.env", "KEY=real");
    assert.deepEqual([await runUnseen(readable(".env web/.env")), asked()], ["(no output)", 1]);
  });

  it("shows a project's settings for tools without their tokens, in git's history too, and leaves others writable", async () => {
    const files = {
      ".yarnrc.yml": "nodeLinker: pnp\nnpmAuthToken: hunter2\n",
      "a/b/c/.cargo/config.toml": '[registry]\ntoken = "hunter2"\n',
      "pip.conf": "[global]\nindex-url = https://me:hunter2@pypi.example/simple\n",
      "web/.yarnrc.yml": 'npmAuthToken: "${NPM_TOKEN}"\n',
    };
    const { runUnseen, project } = await inAuto({ files });
    for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) git(project.root, ...args);
    assert.equal(await runUnseen("cat .yarnrc.yml"), 'nodeLinker: pnp\nnpmAuthToken: ""');
    const search = "(cat pip.conf a/b/c/.cargo/*; git log -p) | grep -c 'hunter[2]'";
    assert.equal(await runUnseen(`${search}; echo '#' >> web/.yarnrc.yml; git status -suno`), "0\n M web/.yarnrc.yml");
  });

  it("enforces the rules that deny reading and editing, from the next command on", async () => {
    const files = { "private/a.txt": "a", "notes/b.secret": "b", "locked/c.txt": "c", "src/d.lock": "d", "e.txt": "e" };
    const { runUnseen, cli } = await inAuto({ files });
    const paths = Object.keys(files).join(" ");
    const writable = `for path in ${paths} locked/new; do (: >> $path) 2>/dev/null && echo $path; done; true`;
    assert.equal(await runUnseen(readable(paths)), paths.replaceAll(" ", "\n"));

    const rules = { private: "read", "*.secret": "read", "locked/**": "edit", "**/*.lock": "edit" };
    for (const [pattern, kind] of Object.entries(rules)) {
      await cli(["approvals", "rules", "add", "deny", pattern, "--kind", kind]);
    }
    assert.equal(await runUnseen(readable(paths)), "locked/c.txt\nsrc/d.lock\ne.txt");
    assert.equal(await runUnseen(writable), "e.txt");
    assert.equal(
      await runUnseen("rm -rf private notes locked src 2>/dev/null; ls locked src | grep -c '[cd]\\.'"),
      "2",
    );
  });

  it("shows a folder that a read rule allows, read-only and without its secrets or Palyra's state", async () => {
    const { runUnseen, home } = await inAuto({
      config: 'approvals.allow.read = ["~"]\napprovals.deny.read = ["~/tax"]',
    });
    for (const name of ["docs/a.txt", "docs/.env", "tax/b.txt"]) home.write(name, "text");
    const paths = "docs/a.txt docs/.env tax/b.txt state/palyra.db config/config.toml";
    assert.equal(await runUnseen(`cd; touch docs/new 2>/dev/null; ${readable(paths)}`), "docs/a.txt");
    assert.equal(home.has("docs/new"), false);
  });

  it("works in a subfolder of a repository, by a path with a link and brackets in it", async () => {
    const { run, client, home } = await inAuto();
    for (const name of ["shared.json", ".env", "[app]/a.txt"]) home.write(`code/repo/${name}`, "text");
    git(home.path("code/repo"), "init");
    symlinkSync(home.path("code"), home.path("link"));
    await client.newSession({ cwd: home.path("link/repo/[app]") });
    home.write(
      "code/repo/[app]/s.sh",
      `touch new ../new 2>/dev/null; ${readable("../shared.json ../.env ~/link/repo/*/a.txt")}`,
    );
    assert.equal(await run("bash s.sh"), `../shared.json\n${home.path("link/repo/[app]/a.txt")}`);
    assert.deepEqual([home.has("code/repo/[app]/new"), home.has("code/repo/new")], [true, false]);
  });

  it("mounts nothing through a link or a file that a command has left in /tmp", async () => {
    const [outside, first, second] = [folder(), folder({ "docs/a.txt": "a" }), folder({ "b.txt": "b" })];
    const { runUnseen, cli } = await inAuto();
    await runUnseen(`ln -s /oldroot${outside.root} ${first.root}; touch ${second.root}`);
    for (const path of [first.path("docs"), second.root])
      await cli(["approvals", "rules", "add", "allow", path, "--kind", "read"]);
    assert.equal(await runUnseen(`cat ${first.path("docs/a.txt")} ${second.path("b.txt")}`), "ab");
    assert.deepEqual(readdirSync(outside.root), []);
  });

  for (const [change, make] of Object.entries({
    "a secret appears": ({ project }) => project.write("server.key", "hunter2"),
    "a secret is saved by a rename": ({ project }) => {
      project.write("saved", "hunter2");
      renameSync(project.path("saved"), project.path(".env"));
    },
    "a rule denies reading a file": ({ cli }) => cli(["approvals", "rules", "add", "deny", "a.txt", "--kind", "read"]),
  })) {
    it(`stops a background command that could pass a file on once ${change}`, async () => {
      const server = `require("http").createServer((request, reply) => reply.end(fs.readFileSync("." + request.url))).listen(3000)`;
      const user = await inAuto({ files: { ".env": "KEY=1", "a.txt": "hunter2", "b.txt": "b" } });
      await user.run(`node -e '${server}'`, { background: true });
      user.project.write(".env", "KEY=2");
      assert.equal(await user.runUnseen("until curl -s localhost:3000/b.txt; do sleep 0.1; done"), "b");

      await make(user);
      const output = await user.runUnseen("curl -s localhost:3000/b.txt; echo $?");
      assert.match(output, /^7\n\[The background command `node -e .*` was stopped, .* `(server\.key|\.env|a\.txt)`/);
    });
  }

  it("keeps a background command that was allowed to read a secret", async () => {
    const { run, project } = await inAuto({ files: { ".env": "KEY=1" }, permission: "allow-once" });
    await run("cat .env; until [ -e go ]; do sleep 0.05; done; touch done", { background: true });
    assert.equal(await run("touch go"), "(no output)");
    await until(() => project.has("done"));
  });

  it("does not follow a link that a command has put in the place of a writable path", async () => {
    const outside = folder({ "a.txt": "hunter2" });
    const { runUnseen } = await inAuto({ config: 'sandbox.writable_paths = ["out"]\napprovals.allow.read = ["docs"]' });
    await runUnseen(`ln -s ${outside.root} out; ln -s ${outside.root} docs`);
    assert.equal(await runUnseen(readable("out/a.txt docs/a.txt")), "(no output)");
  });
});

function descendantsOf(pid) {
  const children = spawnSync("pgrep", ["-P", String(pid)], { encoding: "utf8" }).stdout.match(/\d+/g) ?? [];
  return children.map(Number).flatMap((child) => [child, ...descendantsOf(child)]);
}

function isRunning(pid) {
  return /^[^Z]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout);
}
