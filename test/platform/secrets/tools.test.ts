import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { call as callMcp, sessionWith, small } from "../../agent/mcp/servers.ts";
import { call, routineHome } from "../../features/routines/home.ts";
import { html, site } from "../../services/web/site.ts";
import { edit, editing, git, patch, read, shell, write } from "../../services/workspace/editing.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls, toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const MASK = "[masked secret]";
const TOKEN = "ghp_0123456789abcdefghij";
const PASSWORD = "hunter2-s3cr3t";
const env = { GITHUB_TOKEN: TOKEN, AWS_SECRET_ACCESS_KEY: "wJalrXUtnFEMI/K7MDENG" };

/** Not even the start of a secret is in the requests to the model, or in any file of the state folder. */
function assertNoLeak({ server, home }) {
  const entries = readdirSync(home.path("state"), { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  const texts = [["requests", JSON.stringify(server.requests)], ...files.map((file) => [file, readFileSync(file)])];
  const leaks = texts.filter(([, text]) => text.includes(TOKEN.slice(0, 8)) || text.includes(PASSWORD.slice(0, 7)));
  assert.deepEqual(
    leaks.map(([name]) => name),
    [],
  );
}

describe("credentials in the environment", () => {
  it("do not reach a routine's script, unless they are passed, and are masked in its setup's output", async () => {
    const { server, create, runNow, own } = await routineHome({
      env: { ...env, NPM_TOKEN: PASSWORD },
      config: 'shell.pass_env = ["NPM_TOKEN"]',
      files: { "show.sh": "env | grep -E 'TOKEN|SECRET'" },
    });
    await create({ allow: ["sh show.sh"], setup: "echo $GITHUB_TOKEN" });
    server.script(call("shell", { command: "sh show.sh" }), { text: "Done." });
    const { id } = await runNow();
    assert.deepEqual(toolResults(server), [`NPM_TOKEN=${MASK}`]);
    assert.equal((await own.call("executions.review", { id })).commands[0].output, MASK);
  });

  it("reach an approved command but no read-only one, whose failure says why", async () => {
    const { run } = await editing({ "show.sh": "echo ${#GITHUB_TOKEN}" }, { env });
    assert.deepEqual(await run(shell("sh show.sh"), shell("printenv GITHUB_TOKEN")), [
      "24",
      "(no output)\n[Withheld from this command: GITHUB_TOKEN. The user can list a credential in shell.pass_env.]\n[Exit code 1.]",
    ]);
  });
});

describe("secrets in tool output", () => {
  it("masks the password of a git remote", async () => {
    const user = await editing({});
    git(user.project.root, "init");
    git(user.project.root, "remote", "add", "origin", `https://me:${PASSWORD}@host/a.git`);
    const origin = `origin\thttps://me:${MASK}@host/a.git`;
    assert.deepEqual(await user.run(shell("git remote -v")), [`${origin} (fetch)\n${origin} (push)`]);
    assertNoLeak(user);
  });

  it("masks the tokens in a project's settings for tools, and keeps them in an edit", async () => {
    const user = await editing({
      ".yarnrc.yml": `\uFEFFnodeLinker: pnp\r\nnpmAuthToken: ${PASSWORD}-a # mine\r\n`,
      "crates/api/.cargo/config.toml": `[registries.own]\ntoken = "Bearer ${PASSWORD}-b"\n`,
      ".mcp.json": `{ "env": { "API_KEY": "${PASSWORD}-c", "TOKEN": "\${input:token}" } }`,
    });
    git(user.project.root, "init");
    git(user.project.root, "config", "http.extraheader", `AUTHORIZATION: basic ${PASSWORD}-d`);
    const [yarn, found, printed] = await user.run(
      read(".yarnrc.yml"),
      ["search", { pattern: "Bearer" }],
      shell("cat .mcp.json .git/config"),
    );
    assert.match(yarn, /npmAuthToken: \[masked secret\] # mine$/);
    assert.match(found, /token = "Bearer \[masked secret\]"/);
    assert.match(printed, /"\[masked secret\]", "TOKEN": "\$\{input:token\}"[^]*basic \[masked secret\]/);
    assert.doesNotMatch(JSON.stringify(user.server.requests), /hunter2/);

    await user.run(edit(".yarnrc.yml", `pnp\nnpmAuthToken: ${MASK} # mine`, `pnpm\nnpmAuthToken: ${MASK} # mine`));
    assert.equal(user.project.read(".yarnrc.yml"), `\uFEFFnodeLinker: pnpm\r\nnpmAuthToken: ${PASSWORD}-a # mine\r\n`);
  });

  it("masks a secret that streams in pieces, and shows what is before it at once", async () => {
    const script = 'printf "It is ${GITHUB_TOKEN:0:10}"; until [ -e go ]; do sleep 0.02; done; echo ${GITHUB_TOKEN:10}';
    const user = await editing({}, { env });
    const results = user.run(shell(script));
    await until(() => user.client.toolCalls()[0]?.content[0].content.text.startsWith("```\nIt is"));
    user.project.write("go", "");
    assert.deepEqual(await results, [`It is ${MASK}`]);
    assertNoLeak(user);
  });

  it("masks a secret that a background command prints between two reads", async () => {
    const command = 'printf "${GITHUB_TOKEN:0:10}"; until [ -e go ]; do sleep 0.02; done; echo ${GITHUB_TOKEN:10}';
    const user = await editing({}, { env });
    await user.run(["shell", { command, background: true }]);
    user.project.write("go", "");
    assert.deepEqual(await user.run(["background", { id: 1, wait_seconds: 20 }]), [`${MASK}\n[Exit code 0.]`]);
    assertNoLeak(user);
  });

  it("masks files, also where a line is cut in a secret, and knows the login shell's credentials", async () => {
    const url = `https://me:${PASSWORD}@host`;
    const files = {
      a: `${TOKEN}\n`,
      cut: `${"x".repeat(1990)}${TOKEN}\n${"y".repeat(230)}${TOKEN}\n${"y".repeat(220)}${url}\n`,
    };
    const user = await editing(files, { env: { SHELL: "/bin/bash" } });
    user.home.write(".bash_profile", `export GITHUB_TOKEN=${TOKEN}`);
    const search = ["search", { pattern: "^[gy]" }];
    const [whole, , found, mismatch] = await user.run(read("a"), read("cut"), search, edit("cut", "yyyyyyz", "z"));
    assert.equal(whole, `1\t${MASK}`);
    assert.match(found, /^a:1:\[masked secret\]\ncut:2:y+ \[\.\.\. /);
    assert.match(mismatch, /3\| y+https:\/\/me:…/);

    user.server.script({ text: "Seen." });
    await user.client.prompt([{ type: "resource_link", name: "a", uri: pathToFileURL(user.project.path("a")).href }]);
    assert.ok(JSON.stringify(user.server.requests.at(-1)).includes(`points at a:\\n1\\t${MASK}`));
    assertNoLeak(user);
  });

  it("masks pages, hooks' output and the files that keep long output", async () => {
    const { url } = await site({ "/": html(`<p>${"word ".repeat(9000)}<code>${TOKEN}</code></p>`) });
    const config = '[[hooks.after_tool]]\ntools = ["shell"]\ncommand = "echo hook $GITHUB_TOKEN; exit 1"';
    const user = await editing({ "long.sh": "seq 9000; echo $GITHUB_TOKEN; seq 9000" }, { env, config });
    const [page, long] = await user.run(["web_fetch", { url }], shell("sh long.sh"));
    assert.ok(page.endsWith(`\`${MASK}\``));
    assert.ok(readFileSync(/is in (\S+):/.exec(long)[1], "utf8").includes(`9000\n${MASK}\n1\n`));
    assert.ok(JSON.stringify(user.server.requests.at(-1)).includes(`hook ${MASK}`));
    assertNoLeak(user);
  });

  it("masks what an MCP server was given", async () => {
    const user = await palyraHome({ env });
    const client = await sessionWith(user, [small("small", { TRACKER_KEY: PASSWORD })], { permission: "allow-once" });
    const [about] = await runCalls(client, user.server, callMcp("small/about"));
    const { GITHUB_TOKEN, TRACKER_KEY, NAME } = JSON.parse(about).env;
    assert.deepEqual([GITHUB_TOKEN, TRACKER_KEY, NAME], [MASK, MASK, "small"]);
    assertNoLeak(user);
  });
});

describe("editing a file with a masked secret", () => {
  const line = (password) => `url = "postgres://me:${password}@db/é"`;
  const source = `${line(PASSWORD)}\r\nport = 1\r\n`;

  it("keeps the secret when an edit, a patch or a whole-file write quotes its line", async () => {
    const { run, project } = await editing({ a: source });
    assert.deepEqual(await run(read("a")), [`1\t${line(MASK)}\n2\tport = 1`]);
    const changes = [
      edit("a", `${MASK}@db/é"\nport = 1`, `${MASK}@db/é"\nport = 2`),
      patch("*** Update File: a", "@@", ` ${line(MASK)}`, "-port = 2", "+port = 3"),
      write("a", `${line(MASK)}\nport = 4\n`),
      write("a", `${line(MASK)}\nport = 5\n`),
    ];
    for (const [index, change] of changes.entries()) {
      assert.deepEqual(await run(change), ["Updated a."]);
      assert.equal(project.read("a"), source.replace("= 1", `= ${index + 2}`));
    }
  });

  it("can replace the secret, or change the text beside it", async () => {
    const { run, project } = await editing({ a: source, b: source });
    await run(edit("a", `me:${MASK}@`, "me:${PASSWORD}@"), edit("b", "@db/", "@other/"));
    assert.equal(project.read("a"), source.replace(PASSWORD, "${PASSWORD}"));
    assert.equal(project.read("b"), source.replace("@db", "@other"));
  });

  it("never writes a mask, guesses a secret or drops one unseen", async () => {
    const twins = `${line(PASSWORD)}\n${line("another-1")}\n`;
    const { run, project, server } = await editing({ a: source, twins });
    await run(read("a"), read("twins"));
    const results = await run(
      write("new", line(MASK)),
      write("a", line(MASK).replace("db", "other")),
      write("twins", `${line(MASK)}\n${line(MASK)}\nmore\n`),
      edit("a", "port = 1", MASK),
      patch("*** Add File: new", `+${line(MASK)}`),
      write("a", "port = 2\n"),
      shell(`echo '${line(MASK)}' > a`),
      edit("a", `me:${MASK}@db/é"\nport = 7`, "x"),
    );
    for (const result of results.slice(0, 5))
      assert.match(result, /^Nothing was changed, as the edit would write a mask/);
    assert.match(results[5], /^a was not replaced: line 1 holds a masked secret, which would be lost/);
    assert.match(results[6], /^Nothing ran: \[masked secret\] only stands for a secret/);
    assert.match(results[7], /^a: the old text does not match/);
    assert.deepEqual([project.read("a"), project.read("twins"), project.has("new")], [source, twins, false]);
    assert.equal(JSON.stringify(server.requests).includes(PASSWORD), false);
  });

  it("edits a file that speaks of the mask", async () => {
    const { run, project } = await editing({ a: `You see ${MASK}.\n` });
    await run(edit("a", `You see ${MASK}.`, `The model sees ${MASK}.`));
    assert.equal(project.read("a"), `The model sees ${MASK}.\n`);
  });
});
