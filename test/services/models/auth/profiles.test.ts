import assert from "node:assert/strict";
import { gatewayOf } from "../../../support/gateway.ts";
import { palyraHome } from "../../../support/home.ts";
import { modelServer } from "../../../support/model-server/index.ts";
import { guardedApi } from "./guarded-api.ts";

const HI = ["agent", "run", "--prompt", "hi", "--mode", "full-access"];
const LIST = { calls: [{ name: "list_files", input: { path: "." } }] };
/** Prints token-number-1, then token-number-2, and so on, with a CRLF. */
const COUNTING = `echo >> runs; echo noise >&2; printf 'token-number-%d\\r\\n' $(wc -l < runs)`;

async function company(accepts, format = "chat", env = {}) {
  const model = await modelServer(format);
  const api = await guardedApi(model, accepts);
  const config = `${api.config(format === "chat" ? undefined : format)}[approvals]\nenable_full_access = true`;
  return { ...(await palyraHome({ format: null, config, env })), model, api };
}

describe("auth profiles", () => {
  it("runs a command for a token, again after a 401, and stores it nowhere", async () => {
    const { cli, home, model, api } = await company((token) => token === "token-number-2", "anthropic");
    const set = await cli(["auth", "profiles", "set", "vault", "--command", COUNTING, "--provider", "Corp"]);
    assert.equal(set.stdout, "Saved vault, for corp.\n");
    model.script(LIST, { text: "It is token-number-2." });
    assert.equal((await cli(HI)).stdout, "It is [key].\n");
    assert.deepEqual(
      api.seen.map(({ token, key }) => token === key && token.at(-1)),
      ["1", "2", "2"],
    );
    assert.doesNotMatch(home.read("state/credentials.json"), /token-number/);
  });

  it("gives up when the new token is refused too, and stores neither", async () => {
    const user = await company(() => false);
    await gatewayOf(user).call("auth.profiles.set", { id: "corp", settings: { command: COUNTING } });
    const { code, stderr } = await user.cli(HI);
    assert.deepEqual([code, user.api.seen.length], [3, 2]);
    assert.match(stderr, /refused access \(401\).*the auth profile corp/);
    assert.match((await gatewayOf(user).call("runs.list", {})).items[0].error.message, /Bad: \[key\]/);
  });

  it("reads a variable, and keeps it from commands", async () => {
    const user = await company((token) => token === "from-the-variable", "chat", { WORK_KEY: "from-the-variable" });
    await gatewayOf(user).call("auth.profiles.set", { id: "corp", settings: { env: "WORK_KEY" } });
    user.model.script({ calls: [{ name: "shell", input: { command: 'echo "<$WORK_KEY>"' } }] }, { text: "Done." });
    assert.equal((await user.cli(HI)).code, 0);
    assert.match(user.model.requests[1].messages.at(-1).text, /<>/);
  });

  it("says what is wrong with each profile, and never what a command printed", async () => {
    const user = await palyraHome({ format: null });
    const gateway = gatewayOf(user);
    const profiles = {
      a: { command: "echo locked >&2; exit 4" },
      b: { command: "echo two secrets" },
      c: { command: "true" },
      d: { command: "echo fine" },
      e: { env: "UNSET" },
    };
    for (const [id, settings] of Object.entries(profiles)) await gateway.call("auth.profiles.set", { id, settings });
    await gateway.call("auth.profiles.set", { id: "anthropic", api_key: "sk-stored-key" });
    const { code, stdout } = await user.cli(["auth", "profiles", "health", "--refresh"]);
    assert.equal(code, 3);
    assert.match(stdout, /^a +command +failed\nanthropic +api-key +ok\nb.*failed\nc.*failed\nd.*ok\ne.*missing\n/m);
    assert.match(stdout, /failed \(4\).*"locked"\n.*more than one token.*\n.*printed nothing.*\nSet UNSET/);
    assert.doesNotMatch(stdout, /secrets|sk-stored/);
  });

  it("replaces and deletes profiles, and leaves a provider without one rather than on another key", async () => {
    const user = await palyraHome({ format: null, config: "# mine", env: { OPENAI_API_KEY: "personal" } });
    const gateway = gatewayOf(user);
    await gateway.call("auth.profiles.set", { id: "work", api_key: "sk-work-key", provider: "openai" });
    await gateway.call("auth.profiles.set", { id: "WORK", settings: { env: "WORK_KEY" } });
    assert.ok(!user.home.read("state/credentials.json").includes("sk-work-key"));
    assert.deepEqual(await gateway.call("auth.profiles.delete", { id: "Work" }), { id: "work", providers: ["openai"] });
    assert.deepEqual((await gateway.call("auth.profiles.list", {})).items, []);
    await assert.rejects(gateway.call("models.set", { model: "openai/x" }), /auth_profile names "work"/);
    assert.match(user.home.read("config/config.toml"), /^# mine/);

    assert.equal((await gateway.call("auth.login", { provider: "openai", api_key: "new" })).provider, "openai");
    assert.doesNotMatch(user.home.read("config/config.toml"), /auth_profile =/);
    await assert.rejects(
      gateway.call("auth.profiles.set", { id: "x", settings: { env: "A", command: "b" } }),
      /one of/,
    );
  });

  it("takes no profile from a project that is not trusted", async () => {
    const user = await company((token) => token === "");
    user.project.write(".palyra/config.toml", `[auth_profiles.corp]\ncommand = "touch ran; echo token"`);
    user.model.script({ text: "Hello." });
    assert.deepEqual([(await user.cli(HI)).stdout, user.home.has("ran")], ["Hello.\n", false]);
  });
});
