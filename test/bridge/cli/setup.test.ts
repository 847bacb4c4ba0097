import assert from "node:assert/strict";
import { parse } from "jsonc-parser";
import { PALYRA, palyraHome } from "../../support/home.ts";
import { API_KEY, modelServer } from "../../support/model-server/index.ts";

const ZED = ".config/zed/settings.json";

async function setUpWithZed(settings, answer = "y") {
  const { cli, home } = await palyraHome({ format: null, env: { PALYRA_MODEL: "deterministic", PATH: "" } });
  home.write(ZED, settings);
  return { home, cli, ...(await cli(["setup"], { stdin: `\n${answer}\n` })) };
}

describe("palyra setup", () => {
  it("gets from nothing to a server that has answered, also as --login", async () => {
    const server = await modelServer("chat");
    const { cli } = await palyraHome({ format: null });
    server.script({ text: "OK" });
    const setup = await cli(["--json", "--login"], { stdin: `9\r\n3\r\n${server.url}/v1\r\ncoder\r\n\r\n` });
    assert.deepEqual(setup.json(), { model: "custom/coder" });
    assert.deepEqual(
      server.requests.map(({ body }) => body.model),
      ["coder"],
    );
    assert.doesNotMatch(setup.stderr, /Zed/);
  });

  it("reaches Ollama by its own API, at the usual address and with no key", async () => {
    const server = await modelServer("ollama");
    const { cli, home } = await palyraHome({ format: null, env: { OLLAMA_HOST: server.url } });
    server.script({ text: "OK" });
    const setup = await cli(["setup", "--json"], { stdin: "ollama\n\ncoder\n\n" });
    assert.deepEqual(setup.json(), { model: "ollama/coder" });
    assert.doesNotMatch(home.read("config/config.toml"), /base_url/);
  });

  it("keeps the first model and the stored key when a second model gets a blank key", async () => {
    const server = await modelServer("chat");
    const { cli } = await palyraHome({ format: null });
    server.script({ text: "OK" }, { text: "OK" });
    await cli(["setup"], { stdin: `custom\n${server.url}/v1\nfirst\n${API_KEY}\n` });
    const second = await cli(["setup", "--json"], { stdin: `n\ncustom\n${server.url}/v1\nsecond\n\n` });
    assert.deepEqual(second.json(), { model: "custom/second" });
    assert.equal(server.requests[1].headers.authorization, `Bearer ${API_KEY}`);
    const { items } = (await cli(["models", "list", "--json"])).json();
    assert.deepEqual(items.map(({ id }) => id).sort(), ["custom/first", "custom/second"]);
  });

  it("adds a second server beside the first, and sends each its own key", async () => {
    const [first, second] = await Promise.all([modelServer("chat"), modelServer("chat")]);
    const { cli } = await palyraHome({ format: null });
    first.script({ text: "OK" }, { text: "Hello." });
    second.script({ text: "OK" });
    await cli(["setup"], { stdin: `custom\n${first.url}/v1\ncoder\n${API_KEY}\n` });
    const added = await cli(["setup", "--json"], { stdin: `n\ncustom\n${second.url}/v1\ncoder\n\n` });
    assert.deepEqual(added.json(), { model: "custom-2/coder" });
    assert.equal(second.requests[0].headers.authorization, undefined);
    assert.equal((await cli(["agent", "run", "--model", "custom/coder", "--prompt", "hi"])).stdout, "Hello.\n");
    assert.equal(first.requests[1].headers.authorization, `Bearer ${API_KEY}`);
  });

  for (const provider of ["lmstudio", "llamacpp"]) {
    it(`reaches ${provider} at another address`, async () => {
      const server = await modelServer("chat");
      const { cli } = await palyraHome({ format: null });
      server.script({ text: "OK" });
      const setup = await cli(["setup", "--json"], { stdin: `${provider}\n${server.url}\ncoder\n\n` });
      assert.deepEqual(setup.json(), { model: `${provider}/coder` });
    });
  }

  for (const [provider, format] of [
    ["Anthropic", "anthropic"],
    ["OpenAI", "responses"],
    ["OpenRouter", "chat"],
    ["Gemini", "chat"],
  ]) {
    it(`says that ${provider} refused a key, and replaces it the next time`, async () => {
      const server = await modelServer(format);
      const url = format === "anthropic" ? server.url : `${server.url}/v1`;
      const config = `[providers.${provider.toLowerCase()}]\nbase_url = "${url}"`;
      const { cli } = await palyraHome({ format: null, config });
      server.expectRejection(/Incorrect API key/);
      const refused = await cli(["setup"], { stdin: `${provider}\nwrong-key\n` });
      assert.equal(refused.code, 3);
      assert.match(refused.stderr, /Incorrect API key/);

      server.script({ text: "OK", hang: true });
      const accepted = await cli(["setup"], { stdin: `n\n${provider}\n${API_KEY}\n` });
      assert.equal(accepted.code, 0);
      assert.ok(!accepted.stderr.includes(API_KEY));
    });
  }

  it("fails when its input ends early", async () => {
    const { cli } = await palyraHome({ format: null });
    const { code, stderr } = await cli(["setup"]);
    assert.equal(code, 2);
    assert.match(stderr, /input ended before setup did/);
  });

  it("adds Palyra to Zed once, keeping comments, tabs and line endings", async () => {
    const { home, cli } = await setUpWithZed('// Mine\r\n{\r\n\t"vim_mode": true, // yes\r\n}\r\n');
    const after = home.read(ZED);
    assert.match(
      after,
      /^\/\/ Mine\r\n{\r\n\t"agent_servers": {\r\n\t\t"Palyra"[^]*\t"vim_mode": true, \/\/ yes\r\n}\r\n$/,
    );
    assert.deepEqual(parse(after).agent_servers, {
      Palyra: { type: "custom", command: process.execPath, args: [PALYRA, "acp"], env: {} },
    });
    assert.doesNotMatch((await cli(["setup"], { stdin: "\n\n" })).stderr, /Zed/);
  });

  it("adds it to Zed settings that hold only a comment", async () => {
    const { home } = await setUpWithZed("// Nothing yet");
    assert.match(home.read(ZED), /^\/\/ Nothing yet\n{\n {2}"agent_servers"/);
  });

  it("leaves Zed's settings alone when told to, or when they are broken", async () => {
    const [declined, broken] = await Promise.all([setUpWithZed("{}", "No"), setUpWithZed('{\n"a": }')]);
    assert.deepEqual([declined.home.read(ZED), broken.home.read(ZED), broken.code], ["{}", '{\n"a": }', 0]);
    assert.match(broken.stderr, /not added to Zed\. .* has a mistake at line 2/);
  });
});
