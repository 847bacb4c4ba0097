import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { listening } from "../app/serving.ts";
import { filesAt, patchFrom } from "../soak/project.ts";
import { assertWhole } from "../soak/promises.ts";
import { words } from "../soak/scenes.ts";
import { palyraHome } from "../support/home.ts";
import { toolResults } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
import { readOnly, smallDisk } from "./small-disk.ts";

const FULL =
  /Cannot use \S+state\S*: (database or disk is full|the disk is full|no space left on device)\. Free some space on its disk, and try again\./;
const READ_ONLY =
  /Cannot use \S+state\S*: .*read-?only.*\. Make it writable, or set PALYRA_STATE_ROOT to another folder\./;
const RUN = ["agent", "run", "--session-key", "main", "--prompt"];
const SERVE = ["gateway", "run", "--port", "0", "--http-port", "0"];
const capabilities = { session: { notices: {} } };
const ENDLESS = { text: words("word", 5000), paceMs: 5 };
const PATCH = { calls: [{ name: "apply_patch", input: { patch: patchFrom(0, 10) } }] };

/** The same user, with each Palyra started under `under`. */
function confined(user, under) {
  return {
    ...user,
    start: (args, options) => user.start(args, { under, ...options }),
    cli: (args, options) => user.cli(args, { under, ...options }),
    acp: (options) => user.acp({ under, capabilities, ...options }),
    session: (options) => user.session({ under, capabilities, ...options }),
  };
}

async function withSmallState(options) {
  const user = await palyraHome({ files: filesAt(0, 10), ...options });
  const disk = await smallDisk(user.env.PALYRA_STATE_ROOT);
  return { ...confined(user, disk.under(user.project.root)), disk };
}

async function assertAnswers({ server }, client) {
  server.script({ text: "Back." });
  assert.deepEqual(await client.prompt("Again."), { stopReason: "end_turn" });
  assert.match(client.text(), /Back\.$/);
}

async function assertSound({ cli }) {
  const { items } = (await cli(["doctor", "--json"])).json();
  assert.equal(items.find(({ id }) => id === "store").status, "ok");
}

async function replayOf(user, sessionId, options) {
  const client = await user.acp(options);
  await client.load(sessionId);
  return client;
}

describe("a full disk under the store", () => {
  it("stops the CLI, an editor and the gateway at their start, and all work once there is space", async () => {
    const user = await withSmallState();
    user.server.script({ text: "Kept." });
    await user.cli([...RUN, "One."]);
    user.disk.fill();
    for (const args of [[...RUN, "Two."], ["sessions", "list"], ["doctor"], SERVE]) {
      const { code, stdout, stderr } = await user.cli(args);
      assert.match(stdout + stderr, FULL, args.join(" "));
      assert.notEqual(code, 0);
    }
    const client = await user.acp({ args: ["--session-key", "main"] });
    await assert.rejects(client.newSession(), { message: FULL });

    user.disk.free();
    await client.newSession();
    await assertAnswers(user, client);
    assert.equal(user.server.requests[1].messages[1].text, "Kept.");
  });

  it("does not leave the gateway with half a token", async () => {
    const user = await withSmallState();
    // An editor holds the store open, so the token is the first thing that needs space.
    await user.session();
    user.disk.fill();
    assert.match((await user.cli(SERVE)).stderr, FULL);
    user.disk.free();
    assert.equal((await listening(user, SERVE)).status, "serving");
  });

  it("leaves no half-made store, however little space its first start had", async () => {
    for (const spare of [0, 4096, 40_960, 204_800]) {
      const user = await withSmallState();
      user.disk.fill(spare);
      assert.match((await user.cli(["sessions", "list"])).stderr, FULL, `${spare} bytes`);
      user.disk.free();
      await assertSound(user);
    }
  });

  it("ends an editor's stream, keeps what it showed, and frees the session for others once there is space", async () => {
    const user = await withSmallState();
    const client = await user.session();
    user.server.script(ENDLESS);
    const response = client.prompt("Go.");
    await until(() => client.text());
    user.disk.fill();
    await assert.rejects(response, { message: FULL });
    await assert.rejects(client.prompt("And now?"), { message: FULL });
    const shown = client.text();

    user.disk.free();
    const other = await replayOf(user, client.sessionId);
    assert.equal(other.text().slice(0, shown.length), shown);
    assert.match((await until(() => other.updates("notice")[0])).title, FULL);
    await assertAnswers(user, other);
    await assertAnswers(user, client);
    await assertSound(user);
  });

  it("ends the CLI's stream, and the next run has what was printed", async () => {
    const user = await withSmallState();
    user.server.script(ENDLESS, { text: "Back." });
    const child = user.start([...RUN, "Go.", "--ndjson"]);
    const printed = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (printed[name] += text));
    child.stdin.end();
    await until(() => printed.stdout.includes("word.0"));
    user.disk.fill();
    await until(() => child.stdout.closed && child.stderr.closed);
    assert.match(printed.stderr, FULL);
    assert.equal((await child.exited)[0], 1);

    user.disk.free();
    assert.equal((await user.cli([...RUN, "Again."])).stdout, "Back.\n");
    const wordsIn = (text) => text.match(/word\.\d+/g);
    assert.deepEqual(wordsIn(user.server.requests[1].messages[1].text), wordsIn(printed.stdout));
  });

  it("ends a gateway's stream, and the gateway goes on once there is space", async () => {
    const user = await withSmallState();
    await user.cli(["gateway", "workspaces", "add", user.project.root]);
    const served = await listening(user, SERVE);
    const args = ["--gateway", served.grpc_url];
    const client = await user.session({ args });
    user.server.script(ENDLESS);
    const response = client.prompt("Go.");
    await until(() => client.text());
    user.disk.fill();
    await assert.rejects(response, { message: FULL });
    const shown = client.text();

    user.disk.free();
    await assertAnswers(user, client);
    assert.equal((await replayOf(user, client.sessionId, { args })).text().slice(0, shown.length), shown);
    assert.equal(served.child.exitCode, null);
  });

  it("runs no command whose approval cannot be stored", async () => {
    const user = await withSmallState();
    const client = await user.session({ permission: () => (user.disk.fill(), "allow-once") });
    user.server.script({ calls: [{ name: "shell", input: { command: "touch ran" } }] });
    await assert.rejects(client.prompt("Go."), { message: FULL });
    user.disk.free();
    await assertAnswers(user, client);
    assert.deepEqual(
      [user.project.has("ran"), toolResults(user.server)],
      [false, ["Interrupted before it started. It had no effect."]],
    );
  });

  it("takes back a patch whose end cannot be stored, and says so", async () => {
    const user = await withSmallState();
    const gate = user.home.path("gate");
    const NODE_OPTIONS = `--import=${new URL("../services/workspace/faults.mjs", import.meta.url)}`;
    const env = { NODE_OPTIONS, FAULT: "wait:3", FAULT_ROOT: user.project.root, FAULT_GATE: gate };
    const applying = user.cli(["patch", "apply", "--stdin"], { env, stdin: patchFrom(0, 10) });
    await until(() => existsSync(gate));
    user.disk.fill();
    rmSync(gate);
    const { code, stderr } = await applying;
    assert.match(stderr, new RegExp(`${FULL.source} Nothing was changed\\.\n$`));
    assert.equal(code, 1);
    assertWhole(user.project.root, 10, [0]);

    user.disk.free();
    assert.equal((await user.cli(["patch", "apply", "--stdin"], { stdin: patchFrom(0, 10) })).code, 0);
    assertWhole(user.project.root, 10, [1]);
  });
});

describe("a full disk under the project", () => {
  it("fails a patch whole, tells the model, and takes the patch once there is space", async () => {
    const user = await palyraHome({ files: filesAt(0, 10) });
    const disk = await smallDisk(user.home.path("disk"));
    const [cwd, project] = [user.home.path("disk/project"), `${disk.path}/project`];
    spawnSync("cp", ["-R", user.project.root, project]);
    const client = await user.acp({ under: disk.under(cwd), permission: "allow-once" });
    await client.newSession({ cwd });
    disk.fill(5 * 4096);
    user.server.script(PATCH, { text: "No room." }, PATCH, { text: "Done." });
    await client.prompt("Go.");
    assert.match(toolResults(user.server)[0], /^Cannot write \S+: no space left on device\. Nothing was changed\.$/);
    assertWhole(project, 10, [0]);

    disk.free();
    await client.prompt("Again.");
    assertWhole(project, 10, [1]);
  });
});

describe("a read-only store", () => {
  const histories = {
    "that was closed": (client) => client.kill("SIGTERM"),
    "whose log holds the latest writes": (client) => client.kill("SIGKILL"),
  };
  for (const [name, end] of Object.entries(histories)) {
    it(`${name} refuses the CLI, an editor and the gateway, and is whole afterwards`, async () => {
      const user = await palyraHome({ files: filesAt(0, 10) });
      const first = await user.session();
      await assertAnswers(user, first);
      await end(first);

      const stuck = confined(user, readOnly(user.env.PALYRA_STATE_ROOT));
      for (const args of [[...RUN, "Two."], ["patch", "apply", "--stdin"], ["doctor"], SERVE]) {
        const { code, stdout, stderr } = await stuck.cli(args, { stdin: args[0] === "patch" ? patchFrom(0, 10) : "" });
        assert.match(stdout + stderr, READ_ONLY, args.join(" "));
        assert.notEqual(code, 0);
      }
      await assert.rejects(stuck.session(), { message: READ_ONLY });
      assertWhole(user.project.root, 10, [0]);
      assert.equal((await replayOf(user, first.sessionId)).text(), "Back.");
    });
  }

  it("is named as the cause where its folder cannot be made", async () => {
    const { cli, home } = await palyraHome();
    assert.match((await cli(["sessions", "list"], { under: readOnly(home.root) })).stderr, READ_ONLY);
  });
});
