import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { palyraHome } from "../../support/home.ts";
import { API_KEY, modelServer } from "../../support/model-server/index.ts";

describe("authentication over ACP", () => {
  it("offers a terminal only in the forms that the client knows, and never first", async () => {
    const client = await (await palyraHome({ format: null })).acp();
    const offeredTo = async (clientCapabilities) => {
      const { authMethods } = await client.request("initialize", { protocolVersion: 1, clientCapabilities });
      return authMethods.map(({ id, type, args, _meta }) =>
        [id, type, args, _meta && Object.keys(_meta)].join(" ").trim(),
      );
    };
    const [stable, older] = [{ auth: { terminal: true } }, { _meta: { "terminal-auth": true } }];
    assert.deepEqual(await offeredTo({ terminal: true }), ["api-key"]);
    assert.deepEqual(await offeredTo(stable), ["api-key", "login terminal --login"]);
    assert.deepEqual(await offeredTo(older), ["api-key", "login   terminal-auth"]);
    assert.deepEqual(await offeredTo({ ...stable, ...older }), ["api-key", "login terminal --login terminal-auth"]);
  });

  it("has a model once the login command has run, and that command fails if it gets none", async () => {
    const server = await modelServer("chat");
    server.script({ text: "ok" }, { text: "Hello." });
    const { session, cli, env } = await palyraHome({ format: null });
    const client = await session({ args: ["--session-key", "k"], capabilities: { _meta: { "terminal-auth": true } } });
    assert.equal((await cli(["acp", "--login"])).code, 2);

    const { command, args, env: named } = client.agent.authMethods[1]._meta["terminal-auth"];
    const login = promisify(execFile)(command, args, { env: { HOME: env.HOME, ...named } });
    login.child.stdin.end(`3\n${server.url}/v1\ncoder\n${API_KEY}\n`);
    assert.match((await login).stdout, /Palyra is ready/);
    assert.deepEqual(await client.request("authenticate", { methodId: "login" }), {});
    await client.prompt("hi");
    assert.equal(client.text(), "Hello.");
  });

  it("logs out by removing the stored key, as often as asked", async () => {
    const { acp, home } = await palyraHome({ format: null });
    const client = await acp();
    assert.deepEqual(client.agent.agentCapabilities.auth, { logout: {} });
    await client.request("_palyra/call", { name: "auth.login", input: { provider: "anthropic", api_key: "sk-mine" } });
    assert.deepEqual(await client.request("authenticate", { methodId: "api-key" }), {});

    assert.deepEqual(await client.request("logout", {}), {});
    assert.deepEqual(JSON.parse(home.read("state/credentials.json")), { profiles: {} });
    await assert.rejects(client.request("authenticate", { methodId: "api-key" }), { code: -32000 });
    assert.deepEqual(await client.request("logout", {}), {});
  });

  it("does not claim to have logged out while the environment has a key", async () => {
    const client = await (await palyraHome({ format: null, env: { ANTHROPIC_API_KEY: "sk-mine" } })).acp();
    await assert.rejects(client.request("logout", {}), { message: /anthropic comes from the environment/ });
  });
});
