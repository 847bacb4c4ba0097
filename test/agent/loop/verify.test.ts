import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { call, edit, routineHome, write } from "../../features/routines/home.ts";
import { until } from "../../support/until.ts";
import { withoutSandbox } from "../../support/without-sandbox.ts";

const CHECK = "sh check.sh";
const FILES = {
  "a.txt": "one\n",
  "check.sh": "grep two a.txt || { echo not two; exit 3; }\n",
  ".gitignore": "*.tmp\n",
};
/** With this rule, the checks also run on a machine that has no sandbox. */
const ALLOWED = 'approvals.allow.command = ["sh *"]\napprovals.default_mode = "accept-edits"';
const FIX = edit("a.txt", "one", "two");
const DONE = { text: "All green." };

async function verifyHome({ files = {}, config = "", ...options } = {}) {
  const user = await routineHome({ files: { ...FILES, ...files }, config: `${ALLOWED}\n${config}`, ...options });
  return {
    ...user,
    run: (...more) => user.cli(["agent", "run", "--prompt", "Fix it", "--verify", CHECK, ...more]),
    copies: () =>
      existsSync(user.clones) ? readdirSync(user.clones).filter((name) => name.startsWith("checks-")) : [],
    lastSaid: () => JSON.stringify(user.server.requests.at(-1).messages.at(-1)),
  };
}

describe("agent run --verify", () => {
  it("gives a failure to the model, verifies its fix, and can be replayed", async () => {
    const { server, run, copies, cli, home } = await verifyHome();
    server.script(write("b.txt", "b"), DONE, FIX, DONE);
    const result = await run("--json");
    assert.equal(result.code, 0, result.stderr);
    const { status, verification } = result.json();
    assert.deepEqual([status, verification.status, verification.red_before], ["done", "verified", true]);
    assert.match(JSON.stringify(server.requests[2].messages.at(-1)), /exit code 3.*not two/);
    assert.match(result.stderr, /Verified: red before, green after/);
    assert.deepEqual(copies(), []);

    assert.equal((await cli(["case", "save", "last", "--out", home.path("case.json")])).code, 0);
    const replay = await cli(["case", "run", home.path("case.json")]);
    assert.equal(replay.code, 0, replay.stdout + replay.stderr);
  });

  it("fails after three rounds with a model that only says so", async () => {
    const { server, run } = await verifyHome();
    server.script(DONE, DONE, DONE, DONE);
    const { code, stdout } = await run("--ndjson");
    const { kind, verification } = JSON.parse(stdout.trim().split("\n").at(-1));
    assert.deepEqual([code, kind, verification.status, server.requests.length], [1, "failed", "failed", 4]);
  });

  it("runs the checks in a gateway too", async () => {
    const { server, run, serve, own, project } = await verifyHome();
    await own.call("gateway.workspaces.add", { path: project.root });
    const { grpc_url } = await serve();
    server.script(FIX, DONE);
    const result = await run("--json", "--gateway", grpc_url);
    assert.equal(result.code, 0, result.stderr);
    assert.equal(result.json().verification.status, "verified");
  });

  it("counts the steps of all rounds against the run's limit", async () => {
    const { server, run } = await verifyHome({ config: "max_steps = 2" });
    server.script(DONE, DONE);
    const result = await run("--json");
    const { limit, verification } = result.json();
    assert.deepEqual([result.code, limit, verification.status, server.requests.length], [1, "max_steps", "failed", 2]);
  });

  it("leaves an ignored file out of the copy", async () => {
    const { server, run } = await verifyHome({
      files: { "check.sh": "test -f made.tmp" },
      config: "verify.rounds = 0",
    });
    server.script(write("made.tmp", "x"), FIX, DONE);
    assert.equal((await run("--json")).json().verification.status, "failed");
  });

  it("checks with the dependencies as they were before the model ran", async () => {
    const files = {
      "check.sh": "grep two node_modules/x/index.js",
      ".gitignore": "node_modules\n",
      "node_modules/x/index.js": "one",
    };
    const { server, run, project } = await verifyHome({ files, config: "verify.rounds = 0" });
    server.script(edit("node_modules/x/index.js", "one", "two"), FIX, DONE);
    const { runs } = (await run("--json")).json().verification;
    assert.equal(project.read("node_modules/x/index.js"), "two");
    assert.deepEqual(
      runs.map(({ checks }) => checks[0].exit_code),
      [1, 1],
    );
  });

  it("does not verify a change to the check, and does not fail either", async () => {
    const { server, run } = await verifyHome();
    server.script(edit("check.sh", "exit 3", "exit 0"), DONE);
    const result = await run("--json");
    assert.deepEqual([result.code, result.json().verification.status], [0, "checks_changed"]);
  });

  it("is blocked where there is no sandbox and nobody to ask", async function () {
    if (process.platform !== "linux") this.skip();
    const { server, cli, home } = await verifyHome({ env: withoutSandbox() });
    server.script(FIX, DONE);
    const result = await cli(["agent", "run", "--prompt", "Fix", "--verify", `touch ${home.path("ran")}`, "--json"]);
    assert.deepEqual([result.code, result.json().verification.status, home.has("ran")], [6, "none", false]);
  });
});

describe("/verify", () => {
  it("checks the session's changes on top of the user's own, without the model", async () => {
    const files = { "check.sh": "grep two a.txt && test -f mine.txt" };
    const { server, session, project, copies } = await verifyHome({ files, config: `verify.commands = ["${CHECK}"]` });
    const client = await session();
    server.script(FIX, DONE, DONE);
    await client.prompt("Fix it");
    project.write("mine.txt", "");
    await client.prompt("/verify");
    assert.match(client.text(), /```\nVerified: red before, green after\.\n/);
    assert.deepEqual([server.requests.length, copies()], [2, []]);
    await client.prompt("Thanks");
    assert.doesNotMatch(JSON.stringify(server.requests[2].messages), /verify/);
  });

  it("gives a failure to the model, and checks again", async () => {
    const { server, session, lastSaid } = await verifyHome();
    const client = await session();
    server.script(write("b.txt", "b"), DONE);
    await client.prompt("Work");
    server.script(() => (assert.match(lastSaid(), /not two/), FIX), DONE);
    assert.equal((await client.prompt(`/verify ${CHECK}`)).stopReason, "end_turn");
    assert.match(client.text(), /Verification failed: sh check\.sh ended with exit code 3.*Verified: red before/s);
  });

  it("waits for the user after the model's question", async () => {
    const { server, session } = await verifyHome();
    server.script(call("ask_user", { question: "Which?" }));
    await (await session()).prompt(`/verify ${CHECK}`);
    assert.equal(server.requests.length, 1);
  });

  it("suggests checks where the project has none", async () => {
    const { session } = await verifyHome({ files: { Makefile: "test:\n" } });
    const client = await session();
    await client.prompt("/verify");
    assert.match(client.text(), /Nothing was checked.*palyra init --verify "make test"/);
  });

  it("asks once where there is no sandbox", async function () {
    if (process.platform !== "linux") this.skip();
    const { server, session } = await verifyHome({ env: withoutSandbox() });
    const client = await session({ permission: "allow-once" });
    server.script(FIX, DONE);
    await client.prompt("Fix it");
    await client.prompt("/verify grep two a.txt");
    const asked = client.received("session/request_permission");
    assert.equal(asked.length, 1);
    assert.match(JSON.stringify(asked[0].params.toolCall), /There is no sandbox.*\$ grep two a\.txt/);
    assert.match(client.text(), /Verified: red before.*outside the sandbox/s);
  });

  it("leaves no copy after a cancel, and the next run removes those of a killed process", async () => {
    const { server, session, copies } = await verifyHome({ files: { "check.sh": "sleep 20" } });
    const client = await session();
    const isChecking = () => copies().length > 0 && /on the base/.test(JSON.stringify(client.toolCalls().at(-1)));
    const prompted = client.prompt(`/verify ${CHECK}`);
    await until(isChecking);
    client.cancel();
    assert.equal((await prompted).stopReason, "cancelled");
    assert.deepEqual(copies(), []);

    client.prompt(`/verify ${CHECK}`).catch(() => {});
    await until(() => client.toolCalls().length === 2 && isChecking());
    await client.kill();
    assert.equal(copies().length, 1);
    server.script(DONE);
    await (await session()).prompt("Hello");
    assert.deepEqual(copies(), []);
  });
});
