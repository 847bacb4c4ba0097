import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterTest } from "../../support/cleanup.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

/** An MCP server that is its own OAuth server. It takes one access token, `valid`, at a time. */
async function protectedServer() {
  const state = { valid: "", issued: 0, challenge: "", refreshes: true, headers: {} };
  const routes = {
    "/resource": () => [200, { resource: `${origin}/mcp`, authorization_servers: [origin] }],
    "/.well-known/oauth-authorization-server": () => [
      200,
      {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      },
    ],
    "/register": ({ body }) => [201, { ...JSON.parse(body), client_id: "client" }],
    "/authorize"({ query }) {
      state.challenge = query.get("code_challenge");
      return [302, {}, { location: `${query.get("redirect_uri")}?code=granted&state=${query.get("state")}` }];
    },
    "/token"({ body }) {
      const form = new URLSearchParams(body);
      const proof = createHash("sha256").update(form.get("code_verifier") ?? "");
      const isGranted = form.get("code") === "granted" && proof.digest("base64url") === state.challenge;
      const isRefresh = state.refreshes && form.get("refresh_token") === `refresh-${state.issued}`;
      if (!isGranted && !isRefresh) return [400, { error: "invalid_grant" }];
      state.valid = `access-${++state.issued}`;
      return [200, { token_type: "Bearer", access_token: state.valid, refresh_token: `refresh-${state.issued}` }];
    },
    "/mcp"({ body, headers }) {
      state.headers = headers;
      const challenge = { "www-authenticate": `Bearer resource_metadata="${origin}/resource"` };
      if (headers.authorization !== `Bearer ${state.valid}`) return [401, {}, challenge];
      if (!body) return [405, {}];
      const { id, params } = JSON.parse(body);
      if (id === undefined) return [202, {}];
      const serverInfo = { name: "tracker", version: "1" };
      const result = { protocolVersion: params.protocolVersion, capabilities: {}, serverInfo };
      return [200, { jsonrpc: "2.0", id, result }];
    },
  };
  async function respond(req, res) {
    const { pathname, searchParams: query } = new URL(req.url, origin);
    const request = { query, body: await text(req), headers: req.headers };
    const [status, json, headers] = routes[pathname]?.(request) ?? [404, {}];
    res.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(json));
  }
  const server = createServer((req, res) => void respond(req, res));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(state, { url: `${origin}/mcp` });
}

describe("palyra mcp login", () => {
  it("logs in through the browser, keeps the tokens private, refreshes them and logs out", async () => {
    const tracker = await protectedServer();
    const config = `[mcp_servers.tracker]\nurl = "${tracker.url}"\nheaders = { X-Team = "blue" }`;
    const home = await palyraHome({ format: null, config });
    const gateway = gatewayOf(home);
    const named = { cwd: home.project.root, id: "tracker" };
    const needsLogin = { kind: "auth", message: /Run palyra mcp login tracker/ };
    await assert.rejects(gateway.call("mcp.test", named), needsLogin);

    const login = home.start(["mcp", "login", "tracker"]);
    let said = "";
    login.stderr.on("data", (chunk) => (said += chunk));
    const page = new URL(await until(() => /^(http.*)\n/m.exec(said)?.[1]));
    const stray = await fetch(`${page.searchParams.get("redirect_uri")}?code=granted&state=other`);
    assert.equal(stray.status, 404);
    assert.equal(await (await fetch(page)).text(), "You can close this page and go back to Palyra.");
    assert.equal(await text(login.stdout), "Logged in to tracker.\n");
    assert.equal(statSync(home.home.path("state/credentials.json")).mode & 0o777, 0o600);

    await gateway.call("mcp.test", named);
    assert.deepEqual([tracker.headers.authorization, tracker.headers["x-team"]], ["Bearer access-1", "blue"]);
    tracker.valid = "expired";
    await gateway.call("mcp.test", named);
    assert.match(home.home.read("state/credentials.json"), /"access-2"/);
    Object.assign(tracker, { valid: "revoked", refreshes: false });
    await assert.rejects(gateway.call("mcp.test", named), needsLogin);

    await gateway.call("mcp.logout", named);
    assert.deepEqual(JSON.parse(home.home.read("state/credentials.json")).mcp, {});
  });
});
