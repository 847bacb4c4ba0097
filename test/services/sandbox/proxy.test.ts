import assert from "node:assert/strict";
import dns from "node:dns";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { syncBuiltinESMExports } from "node:module";
import { text } from "node:stream/consumers";
import { ConnectionGate, Connections } from "../../../core/services/sandbox/connections.ts";
import { SandboxProxy } from "../../../core/services/sandbox/proxy.ts";
import { afterTest } from "../../support/cleanup.ts";

/** A proxy with one command, which may reach `patterns` on the port of a server. Every name leads to that server. */
async function proxyAllowing(...patterns) {
  const site = createServer((_, response) => response.end(`hit ${++site.hits}`));
  site.hits = 0;
  const proxy = new SandboxProxy();
  await Promise.all([site, proxy.server].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  const { port } = site.address();

  const [lookups, { lookup }] = [[], dns];
  dns.lookup = (name, options, done) => (lookups.push(name), lookup("127.0.0.1", options, done));
  syncBuiltinESMExports();
  afterTest(() => {
    dns.lookup = lookup;
    syncBuiltinESMExports();
    proxy.close();
    site.close().closeAllConnections();
  });

  const rules = patterns.map((pattern) => ({ effect: "allow", kind: "host", pattern: `${pattern}:${port}` }));
  const env = {};
  const gate = new ConnectionGate(new Connections(), "test", async () => rules);
  const end = proxy.prepare({ env }, proxy.server.address().port, gate);
  const send = (options) => request(env.HTTPS_PROXY, { agent: false, ...options, headers: login }).end();
  const { username, password } = new URL(env.HTTPS_PROXY);
  const login = { "proxy-authorization": `Basic ${btoa(`${username}:${password}`)}` };

  const get = async (host) => {
    const [response] = await once(send({ path: `http://${host}:${port}/` }), "response");
    return [response.statusCode, await text(response)];
  };
  const tunnel = async (host) => {
    const [{ statusCode }, socket] = await once(send({ method: "CONNECT", path: `${host}:${port}` }), "connect");
    if (statusCode !== 200) return (socket.destroy(), statusCode);
    socket.write("GET / HTTP/1.0\r\n\r\n");
    return (await text(socket)).split("\r\n").at(-1);
  };
  return { site, port, lookups, get, tunnel, end };
}

describe("the sandbox's proxy", () => {
  it("forwards a request and a tunnel to an allowed host, until the command ends", async () => {
    const { get, tunnel, end } = await proxyAllowing("localhost", "127.0.0.1");
    assert.deepEqual([await get("127.0.0.1"), await tunnel("LocalHost.")], [[200, "hit 1"], "hit 2"]);
    assert.deepEqual(await end(), []);
    assert.deepEqual([(await get("127.0.0.1"))[0], await tunnel("127.0.0.1")], [407, 407]);
  });

  it("names a host that it refuses, and does not look it up", async () => {
    const { get, tunnel, port, lookups } = await proxyAllowing("a.test");
    assert.deepEqual(await get("b.test"), [403, `The sandbox may not connect to b.test:${port}.\n`]);
    assert.deepEqual([await tunnel("b.test"), await tunnel("*.a.test"), lookups], [403, 400, []]);
  });

  it("refuses an allowed name that leads to loopback, and says why", async () => {
    const { get, tunnel, end, site } = await proxyAllowing("a.test");
    assert.notEqual((await get("a.test"))[0], 200);
    await assert.rejects(tunnel("a.test"), /socket hang up/);
    assert.match((await end()).join(), /^a\.test:\d+ could not be reached: it leads to 127\.0\.0\.1, a loopback/);
    assert.equal(site.hits, 0);
  });
});
