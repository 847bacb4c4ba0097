import assert from "node:assert/strict";
import { chmodSync, statSync, symlinkSync } from "node:fs";
import { Engine } from "../../../core/app/engine.ts";
import { systemClock } from "../../../core/base/clock.ts";
import { listNodes } from "../../../core/features/devices/devices.ts";
import { invokeNode } from "../../../core/features/devices/invoke.ts";
import { Capabilities } from "../../../core/features/devices/node/capabilities.ts";
import { smallTable } from "../../agent/mcp/servers.ts";
import { afterTest } from "../../support/cleanup.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { fleet, hello, isRunning, rawLine } from "./fleet.ts";

const LINGER = { command: "echo started >> count; sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; wait" };

function servicesOf({ env }) {
  const engine = new Engine(env, systemClock);
  afterTest(() => engine.close());
  return engine.services();
}

/** The process that LINGER left running. */
async function lingering({ project }) {
  await until(() => project.has("pid"));
  return Number(project.read("pid"));
}

describe("calling a node", () => {
  it("offers only system.health unless its owner enables more", async () => {
    const { hub, paired, audit } = await fleet();
    await paired("box");
    const [{ name, connected, capabilities }] = listNodes(servicesOf(hub));
    assert.deepEqual([name, connected, capabilities.map((each) => each.name)], ["box", true, ["system.health"]]);
    const { output } = (await hub.cli(["nodes", "invoke", "box", "system.health", "--json"])).json();
    assert.equal(output.platform, process.platform);
    assert.equal((await audit()).at(-1).subject, "system.health on box");

    const refused = await hub.cli(["nodes", "invoke", "box", "shell.run", "--input-json", '{"command": "true"}']);
    assert.match(refused.stderr, /box does not offer "shell.run". It offers system.health\./);
    assert.equal(refused.code, 8);
    assert.equal((await hub.cli(["nodes", "invoke", "box", "system.health", "--input-json", "{"])).code, 2);
  });

  it("refuses on the node what is not enabled, whatever a gateway asks", async () => {
    const home = await palyraHome({ format: null });
    const capabilities = new Capabilities(servicesOf(home), { files: [home.project.root] }, home.project.root);
    await capabilities.start();
    for (const name of ["shell.run", "files.write"]) {
      const { failure } = await capabilities.call(name, {}, new AbortController().signal);
      assert.deepEqual(failure, { kind: "denied", message: `"${name}" is not enabled on this node.` });
    }
  });

  it("lists, reads and writes files", async () => {
    const { hub, machine, paired, invoke } = await fleet({ files: { "out/run.sh": "old", "a.txt": "é\r\n" } });
    chmodSync(machine.project.path("out/run.sh"), 0o777);
    await paired("box", "--files", ".", "--writable-files", "out");
    assert.deepEqual((await invoke("files.list")).entries, [
      { name: "a.txt", type: "file", bytes: 4 },
      { name: "out", type: "folder" },
    ]);
    assert.equal((await invoke("files.read", { path: "a.txt" })).content, "é\r\n");
    const stdin = JSON.stringify({ path: "out/new/b.txt", content: "b" });
    assert.equal((await hub.cli(["nodes", "invoke", "box", "files.write", "--input-stdin"], { stdin })).code, 0);
    assert.equal(machine.project.read("out/new/b.txt"), "b");
    await invoke("files.write", { path: "out/run.sh", content: "new" });
    assert.equal(statSync(machine.project.path("out/run.sh")).mode & 0o777, 0o777);
    await assert.rejects(invoke("files.read", { file: "a.txt" }), { kind: "invalid" });
    await assert.rejects(invoke("files.read", { path: "a\0b" }), { kind: "invalid" });
    await assert.rejects(invoke("files.read", { path: "none" }), { kind: "not_found" });
  });

  it("keeps files to the lent folders, and away from secrets, git and its own state", async () => {
    const files = {
      "lent/.env": "KEY=1",
      "lent/.git": "gitdir: repository\n",
      "lent/big": "x".repeat(2 ** 20 + 1),
      "lent/bin": "\0",
      "lent-not/a": "",
      "ro/a": "",
    };
    const { machine, paired, invoke } = await fleet({ files });
    const { project, home } = machine;
    symlinkSync(project.path("lent-not"), project.path("lent/out"));
    symlinkSync(project.path("lent-not/new"), project.path("lent/dangling"));
    symlinkSync(".env", project.path("lent/plain"));
    await paired("box", "--files", "lent", "ro", "--writable-files", "lent", home.root);
    for (const [capability, path, reason] of [
      ["read", "../lent-not/a", /leads outside/],
      ["read", "out/a", /leads outside/],
      ["list", "out", /leads outside/],
      ["write", "out/new", /leads outside/],
      ["write", "../ro/a", /leads outside the folders that this node may write/],
      ["write", "dangling", /not a regular file/],
      ["read", "plain", /likely a secret/],
      ["write", "sub/.git/hooks/pre-commit", /belongs to git/],
      ["write", "repository/hooks/pre-commit", /belongs to git/],
      ["read", home.path("state/nodes/box.json"), /own state/],
      ["write", home.path("config/config.toml"), /own state or settings/],
      ["read", "big", /at most 1 MiB/],
      ["read", "bin", /not UTF-8/],
    ]) {
      const input = capability === "write" ? { path, content: "x" } : { path };
      await assert.rejects(invoke(`files.${capability}`, input), reason, path);
    }
    assert.equal(project.has("lent-not/new"), false);
  });

  it("runs a command within its limits, without the model's key, and masks secrets", async () => {
    const { paired, invoke } = await fleet({ env: { OPENAI_API_KEY: "sk-secret", GITHUB_TOKEN: "hunter2-s3cr3t" } });
    await paired("box", "--shell");
    assert.equal((await invoke("shell.run", { command: "echo $GITHUB_TOKEN" })).output, "[masked secret]\n");
    assert.deepEqual(await invoke("shell.run", { command: 'echo "key:$OPENAI_API_KEY" >&2; exit 4' }), {
      exit_code: 4,
      signal: null,
      timed_out: false,
      truncated: false,
      output: "key:\n",
    });
    const long = await invoke("shell.run", { command: "seq 100000" });
    assert.deepEqual([long.truncated, long.output.length, long.output.slice(-7)], [true, 100_000, "100000\n"]);
    assert.equal((await invoke("shell.run", { command: "sleep 600", timeout_seconds: 0.1 })).timed_out, true);
  });

  it("answers each of more calls than it runs at once", async () => {
    const { paired, invoke } = await fleet();
    await paired("box", "--shell");
    const numbers = Array.from({ length: 20 }, (_, index) => `${index}`);
    const results = await Promise.all(numbers.map((number) => invoke("shell.run", { command: `printf ${number}` })));
    assert.deepEqual(
      results.map(({ output }) => output),
      numbers,
    );
  });

  it("calls the tools of the MCP servers that were named, and restarts one that crashed", async () => {
    const { paired, invoke } = await fleet({ config: smallTable("small") + smallTable("private") });
    await paired("box", "--mcp", "small");
    await assert.rejects(invoke("mcp.private.fail"), /does not offer/);
    await assert.rejects(invoke("mcp.small.crash"), /may or may not have taken effect/);
    assert.deepEqual(await invoke("mcp.small.fail"), {
      is_error: true,
      content: [{ type: "text", text: "No such ticket." }],
    });
  });

  it("ends a command's processes when the call is cancelled", async () => {
    const { hub, machine, paired } = await fleet();
    await paired("box", "--shell");
    const cancel = new AbortController();
    const called = invokeNode(
      servicesOf(hub),
      { device: "box", capability: "shell.run", input: LINGER },
      cancel.signal,
    );
    const pid = await lingering(machine);
    cancel.abort();
    await assert.rejects(called, { name: "AbortError" });
    await until(() => !isRunning(pid));
  });

  it("cancels the call of a caller that was killed", async () => {
    const { hub, machine, paired } = await fleet();
    await paired("box", "--shell");
    const caller = hub.start(["nodes", "invoke", "box", "shell.run", "--input-json", JSON.stringify(LINGER)]);
    const pid = await lingering(machine);
    caller.kill("SIGKILL");
    await until(() => !isRunning(pid));
  });

  it("cancels the call of a caller that was interrupted under --gateway", async () => {
    const { hub, machine, paired } = await fleet();
    await paired("box", "--shell");
    const input = ["--input-json", JSON.stringify(LINGER)];
    const caller = hub.start(["nodes", "invoke", "box", "shell.run", ...input, "--gateway", hub.url]);
    const pid = await lingering(machine);
    caller.kill("SIGINT");
    await until(() => !isRunning(pid));
  });

  it("prints the output of a command or a tool that failed, and exits with 1", async () => {
    const { hub, paired } = await fleet({ config: smallTable("small") });
    await paired("box", "--shell", "--mcp", "small");
    const invoke = async (capability, input) => {
      const args = ["nodes", "invoke", "box", capability, "--input-json", JSON.stringify(input)];
      const { code, stdout, stderr } = await hub.cli(args);
      return [code, JSON.parse(stdout).output, stderr];
    };
    assert.deepEqual(await invoke("shell.run", { command: "echo fine" }), [0, "fine\n", ""]);
    assert.deepEqual(await invoke("shell.run", { command: "echo broken; exit 4" }), [
      1,
      "broken\n",
      "palyra: box: The command ended with exit code 4.\n",
    ]);
    const lingering = { command: "trap 'exit 0' TERM; sleep 600 & wait", timeout_seconds: 0.3 };
    assert.deepEqual(await invoke("shell.run", lingering), [1, "", "palyra: box: The command timed out.\n"]);
    assert.deepEqual(await invoke("mcp.small.fail", {}), [1, undefined, "palyra: box: The tool reported an error.\n"]);
  });

  it("stops what a revoked node was doing", async () => {
    const { machine, paired, invoke, call } = await fleet();
    await paired("box", "--shell");
    const failed = assert.rejects(invoke("shell.run", LINGER), /outcome is unknown/);
    const pid = await lingering(machine);
    await call("devices.revoke", { id: "box" });
    await failed;
    await until(() => !isRunning(pid));
  });

  it("reports a call that lost its gateway as of unknown outcome, and does not repeat it", async () => {
    const { machine, paired, invoke, kill, restart } = await fleet();
    const { seen } = await paired("box", "--shell");
    const failed = assert.rejects(invoke("shell.run", LINGER), /ended during the call. The outcome is unknown/);
    await lingering(machine);
    await kill();
    await restart();
    await Promise.all([failed, seen("connected", 2)]);
    assert.equal((await invoke("shell.run", { command: "cat count" })).output, "started\n");
  });

  it("bounds what a node sends, and keeps its text from driving the terminal", async () => {
    const { hub, offline, identity } = await fleet();
    await offline("box");
    const offering = async (changes) => {
      const line = await rawLine("connect", identity("box"));
      line.send(hello([{ name: "odd", description: "", input_schema: {}, ...changes }]));
      return { line, answer: await line.next() };
    };
    const deep = JSON.parse(`${'{"a":'.repeat(100)}1${"}".repeat(100)}`);
    for (const changes of [{ name: "a b" }, { description: "x".repeat(2001) }, { input_schema: deep }]) {
      assert.equal((await offering(changes)).answer.type, "refused");
    }

    const { line } = await offering({ description: "a\u001b[2Jb" });
    assert.match((await hub.cli(["nodes", "describe", "box"])).stdout, /odd \{\}\n {2}a\\u001b\[2Jb/);
    const invoked = hub.cli(["nodes", "invoke", "box", "odd"]);
    line.send({ type: "result", id: (await line.next()).id, outcome: { output: { text: "\u009b2J" } } });
    assert.equal((await invoked).stdout, '{\n  "text": "\\u009b2J"\n}\n');
  });

  it("takes a result only from the node that was asked", async () => {
    const { offline, identity, invoke } = await fleet();
    await Promise.all([offline("box"), offline("other")]);
    const [asked, other] = [await rawLine("connect", identity("box")), await rawLine("connect", identity("other"))];
    for (const line of [asked, other]) {
      line.send(hello([{ name: "say", description: "", input_schema: {} }]));
      await line.next();
    }
    const invoked = invoke("say");
    const { id } = await asked.next();
    other.send({ type: "result", id, outcome: { output: { from: "other" } } });
    // Its refusal shows that the gateway has read the message before it.
    other.send({});
    await other.next();
    let isAnswered = false;
    void invoked.then(() => (isAnswered = true));
    const second = invoke("say");
    asked.send({ type: "result", id: (await asked.next()).id, outcome: { output: {} } });
    await second;
    assert.equal(isAnswered, false);
    asked.send({ type: "result", id, outcome: { output: { from: "box" } } });
    assert.deepEqual(await invoked, { from: "box" });
  });
});
