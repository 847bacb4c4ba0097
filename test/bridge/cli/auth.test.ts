import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { parse } from "smol-toml";
import { palyraHome } from "../../support/home.ts";
import { API_KEY, modelServer } from "../../support/model-server/index.ts";

const HI = ["agent", "run", "--prompt", "hi"];

describe("palyra auth and models", () => {
  it("runs on a stored key, which is private and never printed, until it is removed", async () => {
    const server = await modelServer("anthropic");
    const { cli, home } = await palyraHome({ format: null, env: { ANTHROPIC_BASE_URL: server.url } });
    const login = await cli(["auth", "login", "Anthropic"], { stdin: `${API_KEY}\r\n` });
    assert.equal(login.stdout, "Saved. The default model is anthropic/claude-sonnet-5-5.\n");
    assert.equal(statSync(home.path("state/credentials.json")).mode & 0o777, 0o600);
    assert.ok(!home.read("config/config.toml").includes(API_KEY));

    server.script({ text: "Hello." });
    assert.equal((await cli(HI)).stdout, "Hello.\n");
    assert.equal(server.requests[0].headers["x-api-key"], API_KEY);
    assert.equal((await cli(["models", "list", "--json"])).json().items[0].id, "anthropic/claude-sonnet-5-5");

    await cli(["auth", "logout", "anthropic"]);
    assert.ok(!home.read("state/credentials.json").includes(API_KEY));
    assert.equal((await cli(["auth", "logout", "anthropic"])).code, 8);
  });

  it("says when the environment wins over a new key", async () => {
    const { cli } = await palyraHome({ format: null, env: { OPENAI_API_KEY: "old" } });
    assert.match(
      (await cli(["auth", "login", "openai"], { stdin: "new" })).stdout,
      /OPENAI_API_KEY is set here, and wins/,
    );
  });

  it("adds a server to the settings, keeps their comments, and never sends it an older server's key", async () => {
    const server = await modelServer("chat");
    const { cli, home } = await palyraHome({ format: null, config: "# mine\nmax_steps = 9 # few" });
    const login = (url, stdin) => cli(["auth", "login", "local", "--base-url", url, "--model", "a/b"], { stdin });
    await login(`${server.url}/elsewhere`, "older-key");
    await login(`${server.url}/v1`, "");
    server.script({ text: "Hello." });
    assert.equal((await cli(HI)).stdout, "Hello.\n");
    assert.deepEqual([server.requests[0].body.model, server.requests[0].headers.authorization], ["a/b", undefined]);
    assert.match(home.read("config/config.toml"), /^# mine\nmax_steps = 9 # few\n/);
  });

  it("stores nothing for a login that could not work", async () => {
    const { cli, home } = await palyraHome({ format: null });
    assert.match(
      (await cli(["auth", "login", "antropic"], { stdin: "key" })).stderr,
      /new provider, so it needs a base URL/,
    );
    assert.match((await cli(["auth", "login", "openai"], { stdin: "" })).stderr, /Give an API key/);
    assert.match((await cli(["auth", "login", "openai"], { stdin: "a\nb" })).stderr, /line break/);
    assert.match((await cli(["models", "set", "nobody/x"])).stderr, /no known provider/);
    assert.deepEqual([home.has("state/credentials.json"), home.read("config/config.toml")], [false, "\n"]);
  });

  it("keeps all eight changes when eight processes change the settings at once", async () => {
    const { cli, home } = await palyraHome({ format: null });
    const names = Array.from({ length: 8 }, (_, index) => `p${index}`);
    const login = (name) =>
      cli(["auth", "login", name, "--base-url", "http://127.0.0.1:1", "--model", "m"], { stdin: name });
    await Promise.all(names.map(login));
    assert.deepEqual(Object.keys(parse(home.read("config/config.toml")).providers).sort(), names);
    assert.deepEqual(Object.keys(JSON.parse(home.read("state/credentials.json")).profiles).sort(), names);
  });
});
