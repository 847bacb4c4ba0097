import assert from "node:assert/strict";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { isRunning } from "../../support/processes.ts";
import { runCalls } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

async function withShell(options = {}, permission = "allow-once") {
  const user = await palyraHome(options);
  const client = await user.session({ permission });
  const run = async (command, more) => (await runCalls(client, user.server, ["shell", { command, ...more }]))[0];
  return { ...user, client, run };
}

describe("shell", () => {
  it("asks with the command, and runs it in the workspace", async () => {
    const { run, client, project } = await withShell();
    const command = "touch made; pwd; echo warning > /dev/stderr; exit 3";
    assert.equal(await run(command), `${project.root}\nwarning\n[Exit code 3.]`);
    const { title, kind, content } = (await client.permissionRequest()).params.toolCall;
    assert.deepEqual([title, kind, content[0].content.text], [command, "execute", `\`\`\`sh\n${command}\n\`\`\``]);
    assert.equal(client.toolCalls()[0].status, "failed");
  });

  const refusals = {
    "a denial": "reject-once",
    "an option that was not offered": "yes-please",
    "an error from the client": () => Promise.reject(new Error("no window")),
  };
  for (const [name, permission] of Object.entries(refusals)) {
    it(`runs nothing after ${name}, and the model goes on`, async () => {
      const { run, client, project } = await withShell({}, permission);
      assert.match(await run("touch made"), /denied/);
      assert.equal(project.has("made"), false);
      assert.equal(client.text(), "Done.");
    });
  }

  it("streams output while the command runs", async () => {
    const { run, client, project } = await withShell();
    const result = run("echo early; until [ -e go ]; do sleep 0.02; done; echo late");
    await until(() => client.toolCalls()[0]?.content[0].content.text === "```\nearly\n```");
    project.write("go", "");
    assert.equal(await result, "early\nlate");
  });

  it("returns from commands that would wait for input, a pager or their background jobs", async () => {
    const { run } = await withShell();
    assert.equal(await run("cat; echo $GIT_PAGER"), "cat");
    const pids = await run("sleep 99 & echo $!; (trap '' TERM; exec sleep 99) & echo $!");
    assert.deepEqual(pids.split("\n").map(isRunning), [false, false]);
  });

  it("ends endless output at the timeout, and says that it was cut", async () => {
    const { run } = await withShell();
    const result = await run("yes", { timeout_seconds: 0.5 });
    assert.ok(result.length < 31_000);
    assert.match(result, /characters cut\.[^]*\[Timed out after 0\.5 s\. Raise timeout_seconds/);
  });

  it("keeps cut output in a file that the model may read without asking", async () => {
    const { run, client, server } = await withShell();
    const result = await run("seq 20000");
    assert.match(result, /^1\n2\n[^]*\n20000$/);
    const [, path] = /All the output is in (\S+):/.exec(result);
    const asked = client.received("session/request_permission").length;
    const [line] = await runCalls(client, server, ["read_file", { path, offset: 10_000, limit: 1 }]);
    assert.match(line, /^10000\t10000\n/);
    assert.equal(client.received("session/request_permission").length, asked);
  });

  it("keeps output inside its code block, without escape codes", async () => {
    const { run, client } = await withShell();
    await run("printf '\\033[31m```\\n![x](y)\\033[0m\\n'");
    assert.equal(client.toolCalls()[0].content[0].content.text, "````\n```\n![x](y)\n````");
  });

  it("keeps the PATH order of the terminal that started it", async () => {
    const PATH = `/new:/old:${process.env.PATH}`;
    const { run, home } = await withShell({ env: { SHELL: "/bin/bash", TERM: "xterm", PATH } });
    home.write(".bash_profile", "export PATH=/old:/new:/login:$PATH");
    assert.match(await run("echo $PATH"), /^\/new:\/old:.*:\/login/);
  });

  it("has the login shell's environment, without model keys unless they are passed", async () => {
    const tools = folder();
    const { run, home } = await withShell({
      config: 'shell.pass_env = ["ANTHROPIC_AUTH_TOKEN"]',
      env: {
        SHELL: "/bin/bash",
        MINE: "kept",
        OPENAI_API_KEY: "sk-test-0123456789",
        ANTHROPIC_AUTH_TOKEN: "passed",
        ELECTRON_RUN_AS_NODE: "1",
      },
    });
    home.write(
      ".bash_profile",
      `echo Welcome; export PATH=${tools.root}:$PATH FROM_LOGIN=yes ANTHROPIC_API_KEY=sk-login`,
    );
    const withheld = "$OPENAI_API_KEY$ANTHROPIC_API_KEY$ELECTRON_RUN_AS_NODE";
    assert.equal(await run(`echo "$MINE $FROM_LOGIN $ANTHROPIC_AUTH_TOKEN <${withheld}>"`), "kept yes passed <>");
    assert.ok((await run("echo $PATH")).split(":").includes(tools.root));
  });
});
