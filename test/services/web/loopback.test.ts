import assert from "node:assert/strict";
import { isLoopback, isThisMachine } from "../../../core/base/hosts.ts";
import { routeTo } from "../../../core/base/http/request.ts";
import { referenceOnLoopback } from "../../agent/mcp/servers.ts";
import { afterTest } from "../../support/cleanup.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";
import { html, site } from "./site.ts";

const NAMES = ["localhost", "LocalHost", "localhost."];
const IPV4 = ["127.0.0.1", "127.8.9.10", "127.1", "2130706433", "0x7f.0.0.1"];
const IPV6 = ["::1", "[::1]", "[0:0:0:0:0:0:0:1]", "::ffff:127.0.0.1", "[::ffff:7f00:1]"];
const LOOPBACK = [...NAMES, ...IPV4, ...IPV6];
const WILDCARDS = ["0.0.0.0", "::", "[::]"];
const ELSEWHERE = ["localhost.invalid", "127.0.0.1.invalid", "mylocalhost", "192.0.2.1", "[2001:db8::1]"];

describe("loopback", () => {
  it("is known in every spelling, and a wildcard is this machine only to whoever connects", () => {
    const hosts = [...LOOPBACK, ...WILDCARDS, ...ELSEWHERE, "", "a@localhost", "localhost/a", "127.0.0.256"];
    assert.deepEqual(hosts.filter(isLoopback), LOOPBACK);
    assert.deepEqual(hosts.filter(isThisMachine), [...LOOPBACK, ...WILDCARDS]);
  });

  it("has no proxy on its route", async () => {
    const before = process.env;
    process.env = { ALL_PROXY: "http://proxy.invalid" };
    afterTest(() => (process.env = before));
    const proxied = [];
    for (const host of [...LOOPBACK, ...WILDCARDS, "app.localhost", ...ELSEWHERE]) {
      const url = URL.parse(`https://${host}`);
      if (url && (await routeTo(url)).proxy) proxied.push(host);
    }
    assert.deepEqual(proxied, ELSEWHERE);
  });

  it("is reached directly for the model, a page and an MCP server, also where Node's own fetch obeys the proxy", async () => {
    const [proxy, dev] = [await site({}), await site({ "/": html("<p>Up</p>") })];
    proxy.server.on("connect", ({ url }, socket) => {
      proxy.hits.push(url);
      socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    });
    const user = await palyraHome({
      config: `mcp_servers.near.url = "${await referenceOnLoopback("streamableHttp")}/mcp"`,
      env: { HTTP_PROXY: proxy.url, NODE_USE_ENV_PROXY: "1" },
    });
    assert.equal((await user.cli(["mcp", "test", "near"])).code, 0);
    const client = await user.session({ permission: "allow-once" });
    const [page] = await runCalls(client, user.server, ["web_fetch", { url: dev.host.replace("127.0.0.1", "127.1") }]);
    assert.deepEqual([page, proxy.hits], ["Up", []]);
  });
});
