import assert from "node:assert/strict";
import { gatewayOf } from "../../../support/gateway.ts";
import { palyraHome } from "../../../support/home.ts";

const URL = "http://127.0.0.1:1/v1";
const LAB = `[providers.lab]\nkind = "openai-compatible"\nbase_url = "${URL}"\n`;

async function userWith(config = "", env = {}) {
  const user = await palyraHome({ format: null, config, env });
  const gateway = gatewayOf(user);
  return {
    login: (input) => gateway.call("auth.login", input),
    models: async () => (await gateway.call("models.list", {})).items.map(({ id }) => id).sort(),
    config: () => user.home.read("config/config.toml"),
    profiles: () => JSON.parse(user.home.read("state/credentials.json")).profiles,
  };
}

describe("a second login", () => {
  for (const base_url of [URL, `${URL}/`, " HTTP://127.0.0.1:1/v1 ", undefined]) {
    it(`keeps the key and the first model, with the address ${JSON.stringify(base_url)}`, async () => {
      const { login, models, profiles } = await userWith();
      await login({ provider: "lab", base_url: URL, model: "org/first-1.5", api_key: "sk-lab" });
      await login({ provider: "Lab", base_url, model: "second", api_key: " " });
      assert.deepEqual(await models(), ["lab/org/first-1.5", "lab/second"]);
      assert.deepEqual(profiles(), { lab: { api_key: "sk-lab" } });
    });
  }

  it("keeps the profile that the provider uses, and a model's settings", async () => {
    const rest = `auth_profile = "work"\n\n[providers.lab.models.first]\ncontext_window = 9000 # mine\n`;
    const profile = `\n[auth_profiles.work]\nenv = "WORK_KEY"\n`;
    const { login, config } = await userWith(LAB + rest + profile, { WORK_KEY: "sk-work" });
    await login({ provider: "lab", base_url: URL, model: "second" });
    for (const kept of [rest, profile]) assert.ok(config().includes(kept), config());
  });

  it("keeps a model that only the default named, whichever provider comes next", async () => {
    const { login, models } = await userWith(`model = "lab/first"\n${LAB}`);
    await login({ provider: "ollama", model: "second:7b" });
    assert.deepEqual(await models(), ["lab/first", "ollama/second:7b"]);
  });

  it("finds a server from a menu under the name that the user gave it", async () => {
    const { login, profiles } = await userWith();
    await login({ provider: "lab", base_url: URL, model: "first", api_key: "sk-lab" });
    const { model } = await login({ provider: "custom", base_url: URL, model: "second", keep_other_servers: true });
    assert.deepEqual([model, profiles()], ["lab/second", { lab: { api_key: "sk-lab" } }]);
  });

  it("gives each further server from a menu a name of its own, once", async () => {
    const { login, config } = await userWith();
    const at = async (port) => {
      const base_url = `http://127.0.0.1:${port}`;
      return (await login({ provider: "lmstudio", base_url, model: "m", keep_other_servers: true })).provider;
    };
    assert.deepEqual(
      [await at(1), await at(2), await at(3), await at(2), await at(1)],
      ["lmstudio", "lmstudio-2", "lmstudio-3", "lmstudio-2", "lmstudio"],
    );
    assert.match(config(), /lmstudio-2]\nkind = "openai-compatible"\nbase_url = "http:\/\/127.0.0.1:2\/v1"/);
  });
});
