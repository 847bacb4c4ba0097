import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { gatewayOf, updatesUntil } from "../../../support/gateway.ts";
import { palyraHome } from "../../../support/home.ts";
import { modelServer } from "../../../support/model-server/index.ts";
import { until } from "../../../support/until.ts";
import { authorisationServer, visit } from "./authorisation-server.ts";
import { guardedApi } from "./guarded-api.ts";

const HI = ["agent", "run", "--prompt", "hi"];
const HOUR = 3_600_000;

async function company() {
  const [auth, model] = await Promise.all([authorisationServer(), modelServer("chat")]);
  const api = await guardedApi(model, auth.isValid);
  const client = `issuer = "${auth.issuer}"\nclient_id = "palyra"\nscope = "openid offline_access"`;
  const config = `${api.config()}auth_profile = "work"\n[auth_profiles.work.oauth]\n${client}`;
  const user = await palyraHome({ format: null, config });
  const time = { ahead: 0, now: () => Date.now() + time.ahead, sleep: async () => {} };
  const gateway = gatewayOf(user, { clock: time });
  const tokens = () => JSON.parse(user.home.read("state/credentials.json")).profiles.work?.login;

  async function logIn() {
    await visit((await gateway.call("auth.oauth.start", { id: "work" })).url);
    await gateway.call("auth.oauth.finish", { id: "work" });
  }
  async function logInByCli(flags, options) {
    const child = user.start(["auth", "login", "corp", ...flags]);
    let said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (said += chunk));
    await visit(await until(() => /^http\S+(?=\n)/m.exec(said)?.[0] ?? (child.exitCode && assert.fail(said))), options);
    await until(() => child.exitCode !== null && child.stdout.closed && child.stderr.closed);
    return { code: child.exitCode, said };
  }
  async function run() {
    const { id } = await gateway.call("sessions.open", { cwd: user.project.root });
    const { cursor } = await gateway.startRun({ session_id: id, prompt: [{ type: "text", text: "hi" }] });
    return updatesUntil(gateway, id, cursor);
  }
  return { ...user, auth, model, api, time, gateway, tokens, logIn, logInByCli, run };
}

describe("an OAuth profile", () => {
  it("logs in with PKCE, keeps the tokens private, and ends the login at the server on logout", async () => {
    const { cli, home, auth, model, tokens, logInByCli } = await company();
    assert.match((await cli(HI)).stderr, /Nobody is logged in to work. Run: palyra auth login work/);
    const { code, said } = await logInByCli([]);
    assert.equal(code, 0, said);
    assert.match(said, /code_challenge_method=S256/);
    assert.equal(statSync(home.path("state/credentials.json")).mode & 0o777, 0o600);
    const { access_token, refresh_token } = tokens();

    model.script({ text: `${access_token} ${refresh_token}` });
    assert.equal((await cli(HI)).stdout, "[key] [key]\n");
    assert.equal((await cli(["auth", "logout", "work"])).stdout, "Logged out of work.\n");
    assert.deepEqual([tokens(), await auth.isValid(access_token)], [undefined, false]);
  });

  it("logs in with a device code, and keeps that login when a later one is declined", async () => {
    const { tokens, logInByCli } = await company();
    assert.match((await logInByCli(["--device"])).said, /confirm the code \w{4}-\w{4}:[^]*work: Logged in/);
    const before = tokens();
    const declined = await logInByCli([], { agree: false });
    assert.deepEqual([declined.code, tokens()], [3, before]);
    assert.match(declined.said, /refused. It said: "access_denied/);
  });

  it("refreshes once when two processes race with one rotating token", async () => {
    const { cli, auth, api, model, tokens, logIn, gateway } = await company();
    await logIn();
    await auth.expire(tokens().access_token);
    // The first refresh is held until both processes have been turned away with the same token.
    auth.before = async () => {
      await until(() => api.seen.filter(({ accepted }) => !accepted).length === 2);
    };
    model.script({ text: "Hello." }, { text: "Hello." });
    const runs = await Promise.all([cli(HI), cli(HI)]);
    assert.deepEqual([runs[0].stdout, runs[1].stdout], ["Hello.\n", "Hello.\n"], runs[0].stderr + runs[1].stderr);
    assert.deepEqual(auth.grants.slice(1), ["refresh_token"]);
    assert.equal((await gateway.call("auth.profiles.health", { refresh: true })).items[0].status, "ok");
  });

  it("takes over from a process that was killed while it held the lock", async () => {
    const { start, auth, model, tokens, logIn, run } = await company();
    await logIn();
    await auth.expire(tokens().access_token);
    const child = start(HI);
    child.stdin.end();
    auth.before = async () => {
      child.kill("SIGKILL");
      await child.exited;
    };
    await child.exited;
    model.script({ text: "Hello." });
    assert.equal((await run()).at(-1).status, "done");
  });

  it("refreshes in the middle of a run, ahead of time, and through an outage, and hides old and new tokens", async () => {
    const { auth, api, model, time, tokens, logIn, run } = await company();
    await logIn();
    const first = tokens().access_token;
    const outage = [503];
    auth.before = async (path) => (path === "/token" ? outage.pop() : undefined);
    model.script(
      () => ((time.ahead = 2 * HOUR), { calls: [{ name: "list_files", input: { path: "." } }] }),
      () => ({ text: `${first} ${tokens().access_token}` }),
    );
    const updates = await run();
    assert.equal(updates.at(-1).status, "done");
    assert.match(updates.find(({ type }) => type === "notice").text, /authorisation server .* failed \(503\). Retry/);
    assert.equal(updates.findLast(({ type }) => type === "assistant.message").parts[0].text, "[key] [key]");
    assert.deepEqual(
      api.seen.map(({ token }) => token),
      [first, tokens().access_token],
    );
  });

  it("says that the login has expired once the server has ended it", async () => {
    const { auth, time, tokens, logIn, run, gateway, project } = await company();
    await logIn();
    await auth.endLogin(tokens().access_token);
    time.ahead = 2 * HOUR;
    const message = "The login to work has expired. Run: palyra auth login work";
    assert.deepEqual((await run()).at(-1).error, { kind: "auth", message });
    assert.equal((await gateway.call("auth.profiles.health", {})).items[0].status, "expired");
    const { items: checks } = await gateway.call("doctor.check", { cwd: project.root });
    assert.equal(checks.find(({ id }) => id === "auth").message, message);
  });

  it("sends no token to a server that the settings name afterwards", async () => {
    const { auth, home, logIn, run } = await company();
    await logIn();
    home.write("config/config.toml", home.read("config/config.toml").replace(auth.issuer, `${auth.issuer}/other`));
    await assert.rejects(run(), /Nobody is logged in to work/);
  });

  it("works with addresses in place of metadata, and names an issuer that has none", async () => {
    const { auth, gateway, logIn } = await company();
    const set = (oauth) =>
      gateway.call("auth.profiles.set", { id: "work", settings: { oauth: { client_id: "palyra", ...oauth } } });
    await set({ issuer: `${auth.issuer}/wrong` });
    await assert.rejects(logIn(), /did not answer as OAuth asks.*Check its addresses/);
    await set({ token_url: `${auth.issuer}/token`, device_url: `${auth.issuer}/device/auth`, scope: "openid" });
    await logIn();
    assert.equal((await gateway.call("auth.profiles.show", { id: "work" })).status, "ok");
    await assert.rejects(set({ issuer: "http://login.example" }), /expected an https address/);
  });
});
