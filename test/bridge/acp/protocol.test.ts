import assert from "node:assert/strict";
import { statSync, symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

describe("palyra acp", () => {
  it("answers any protocol version with 1, and offers an auth method that succeeds", async () => {
    const client = await (await palyraHome()).acp();
    const agent = await client.request("initialize", { protocolVersion: 65535 });
    assert.equal(agent.protocolVersion, 1);
    assert.equal(agent.agentInfo.name, "palyra");
    assert.equal(agent.agentCapabilities.loadSession, true);
    assert.deepEqual(await client.request("authenticate", { methodId: agent.authMethods[0].id }), {});
    await assert.rejects(client.request("authenticate", { methodId: "other" }), { code: -32602 });
  });

  it("asks for authentication when the chosen model has no key", async () => {
    const { session } = await palyraHome({ format: null, env: { PALYRA_MODEL: "anthropic/claude-haiku-5-5" } });
    const client = await session();
    await assert.rejects(client.prompt("hi"), { code: -32000, message: /ANTHROPIC_API_KEY/ });
    await assert.rejects(client.request("authenticate", { methodId: "api-key" }), { code: -32000 });
  });

  it("keeps stdout for the protocol on a first start, when a dependency logs", async () => {
    const noisy = folder({ "noisy.cjs": 'process.on("SIGUSR2", () => console.log("noise"));' });
    const { session, home } = await palyraHome({ format: null });
    const client = await session({ env: { NODE_OPTIONS: `--require ${noisy.path("noisy.cjs")}` } });
    client.child.kill("SIGUSR2");
    await until(() => client.stderr);
    assert.equal(client.stderr, "noise\n");
    assert.equal(statSync(home.path("state")).mode & 0o777, 0o700);
  });

  it("names the limit for a 50 MB line, and goes on", async () => {
    const client = await (await palyraHome({ format: null, cold: true })).session();
    await assert.rejects(client.prompt("x".repeat(50_000_000)), { code: -32600, message: /limit of 32 MiB/ });
    assert.deepEqual(await client.prompt("hi"), { stopReason: "end_turn" });
  });

  it("gives each kind of bad request its code", async () => {
    const client = await (await palyraHome({ format: null })).session();
    await assert.rejects(client.prompt("  "), { code: -32602, message: /it is empty/ });
    await assert.rejects(client.prompt([{ type: "audio", data: "", mimeType: "audio/wav" }]), { code: -32602 });
    await assert.rejects(client.newSession({ cwd: "relative" }), { code: -32602, message: /absolute/ });
    await assert.rejects(client.newSession({ cwd: `${client.cwd}/gone` }), { code: -32602, message: /does not exist/ });
    await assert.rejects(client.request("_palyra/nothing", {}), { code: -32601 });
    await assert.rejects(client.load("unknown"), { code: -32002 });
    await assert.rejects(client.prompt("hi"), { code: -32002 });
  });

  it("names the line of a broken config file, and uses the fixed one without a restart", async () => {
    const { session, home } = await palyraHome({ format: null });
    const client = await session();
    home.write("config/config.toml", "# mine\nmodel = \n");
    await assert.rejects(client.prompt("hi"), { message: /config\.toml:2:/ });
    home.write("config/config.toml", '\ufeff# mine\r\nmodel = "deterministic"\r\n');
    assert.deepEqual(await client.prompt("hi"), { stopReason: "end_turn" });
  });

  it("exits when stdin closes", async () => {
    const client = await (await palyraHome({ cold: true })).session();
    client.child.stdin.end();
    assert.deepEqual(await client.child.exited, [0, null]);
  });

  it("sends the response last, also to a client that is not reading", async () => {
    const { session, server } = await palyraHome({ cold: true });
    const client = await session();
    const deltas = Array.from({ length: 500 }, (_, index) => `${index} ${"x".repeat(2000)}\n`);
    server.script({ text: deltas });
    client.child.stdout.pause();
    const response = client.prompt("hi");
    await (
      await until(() => server.requests[0])
    ).closed;
    client.child.stdout.resume();
    await response;
    assert.equal(client.text(), deltas.join(""));
    assert.deepEqual(client.frames.at(-1).result, { stopReason: "end_turn" });
  });

  it("never sends half of an emoji", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    server.script({ text: ["a\ud83d", "\ude00b"], paceMs: 40 });
    await client.prompt("hi");
    assert.equal(client.text(), "a😀b");
  });

  describe("attachments", () => {
    const files = { "src/a b.ts": "one\ntwo\nthree\nfour\n" };

    async function sentFor(blocks) {
      const { session, server, project } = await palyraHome({ files });
      server.script({ text: "ok" });
      await (await session()).prompt([...blocks(project), { type: "text", text: "Explain." }]);
      return server.requests[0].messages[0].parts.join("\n");
    }

    it("passes on an embedded resource", async () => {
      const sent = await sentFor(() => [
        { type: "resource", resource: { uri: "zed:///draft", text: "unsaved words" } },
      ]);
      assert.match(sent, /zed:\/\/\/draft">\nunsaved words\n/);
    });

    for (const range of ["#L2:3", "#L2-L3"]) {
      it(`reads the lines of a link that ends in ${range}`, async () => {
        const link = (project) => ({
          type: "resource_link",
          name: "a",
          uri: pathToFileURL(project.path("src/a b.ts")).href + range,
        });
        assert.match(await sentFor((project) => [link(project)]), /src\/a b\.ts:\n2\ttwo\n3\tthree\n\[Cut/);
      });
    }

    it("does not read a link that leads out of the workspace", async () => {
      const outside = folder({ "x.txt": "private" });
      const sent = await sentFor((project) => {
        symlinkSync(outside.path("x.txt"), project.path("x.txt"));
        return [{ type: "resource_link", name: "x.txt", uri: pathToFileURL(project.path("x.txt")).href }];
      });
      assert.match(sent, /\[x\.txt\]\(file:/);
      assert.doesNotMatch(sent, /private/);
    });
  });
});
