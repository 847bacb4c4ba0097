import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { palyraHome } from "../support/home.ts";
import { listening, withServer } from "./serving.ts";

async function viewer(user, ...args) {
  const served = await listening(user, ["dev", "--port", "0", ...args]);
  const { origin, port } = new URL(served.url);
  async function get(path, headers = {}, method = "GET") {
    const options = { method, headers: { authorization: `Bearer ${served.token}`, ...headers } };
    const [response] = await once(request(origin + path, options).end(), "response");
    return { status: response.statusCode, body: await text(response) };
  }
  return { ...served, port, get, runs: async () => JSON.parse((await get("/api/runs.list")).body).items.length };
}

async function withRun(user) {
  user.server.script({ text: "Hello." });
  await user.cli(["agent", "run", "--prompt", "Hi."]);
  return user;
}

describe("palyra dev", () => {
  it("answers only its own page, with its token, and only reads", async () => {
    const { get, url, token } = await viewer(await palyraHome({ format: null }));
    assert.ok(url.endsWith(`/ui#token=${token}`));
    const statuses = await Promise.all([
      get("/ui", { authorization: "" }),
      get("/api/runs.list"),
      get("/api/runs.list", { authorization: "Bearer wrong" }),
      get("/api/runs.list", { host: "other.test" }),
      get("/api/runs.list", { origin: "http://other.test" }),
      get("/api/runs.list", {}, "POST"),
      get("/api/sessions.delete"),
      get("/api/runs.list?input=%7B"),
    ]);
    assert.deepEqual(
      statuses.map(({ status }) => status),
      [200, 200, 401, 403, 403, 403, 403, 400],
    );
  });

  it("steps to the next free port, and refuses an address beyond loopback", async () => {
    const user = await palyraHome({ format: null });
    const first = await viewer(user);
    assert.ok(Number((await viewer(user, "--port", first.port)).port) > Number(first.port));
    assert.match((await user.cli(["dev", "--host", "0.0.0.0"])).stderr, /add --insecure/);
    assert.equal((await user.cli(["dev", "--check", "--port", "0"])).code, 0);
    assert.equal((await (await viewer(user, "--no-ui")).get("/ui")).status, 404);
  });

  it("shows a scratch store with --fresh, and removes only that", async () => {
    const user = await withRun(await palyraHome());
    const fresh = await viewer(user, "--fresh");
    assert.equal(await fresh.runs(), 0);
    fresh.child.kill("SIGINT");
    await fresh.child.exited;
    assert.deepEqual([existsSync(fresh.state_root), await (await viewer(user)).runs()], [false, 1]);
  });

  it("attaches to another store, or to a gateway, where it still only reads", async () => {
    const other = await withRun(await withServer());
    const user = await palyraHome({ format: null });
    assert.equal(await (await viewer(user, "--attach", other.env.PALYRA_STATE_ROOT)).runs(), 1);
    const remote = await viewer(user, "--attach", other.url, "--token", other.token);
    assert.deepEqual([await remote.runs(), (await remote.get("/api/approvals.decide")).status], [1, 403]);
    assert.equal((await user.cli(["dev", "--attach", "nowhere"])).code, 8);
  });
});
