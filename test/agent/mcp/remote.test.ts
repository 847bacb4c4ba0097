import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { afterTest } from "../../support/cleanup.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";
import { call, referenceOnLoopback } from "./servers.ts";

/** A proxy that passes every plain request to `origin`, whatever host it names, and refuses tunnels. */
async function proxyTo(origin) {
  const seen = [];
  const server = createServer((req, res) => {
    const { pathname, search } = new URL(req.url);
    seen.push(req.url);
    if (pathname === "/moved") return void res.writeHead(307, { location: "/mcp" }).end();
    const onward = request(origin + pathname + search, { method: req.method, headers: req.headers }, (answer) => {
      res.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, res, () => {});
    });
    pipeline(req, onward, () => {});
  }).on("connect", (_, socket) => socket.end("HTTP/1.1 407 No\r\n\r\n"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

describe("a remote MCP server", () => {
  it("is reached through the proxy, unless it is on this computer, and a refusal names the proxy", async () => {
    const origin = await referenceOnLoopback("streamableHttp");
    const proxy = await proxyTo(origin);
    const urls = { far: "http://mcp.invalid/moved", near: `${origin}/mcp`, secure: "https://mcp.invalid/mcp" };
    const config = Object.entries(urls).map(([name, url]) => `[mcp_servers.${name}]\nurl = "${url}"\n`);
    const env = { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url };
    const { cli } = await palyraHome({ format: null, config: config.join(""), env });

    assert.match((await cli(["mcp", "test", "near"])).stdout, /echo/);
    assert.deepEqual(proxy.seen, []);
    assert.match((await cli(["mcp", "test", "far"])).stdout, /echo/);
    assert.ok(proxy.seen.includes("http://mcp.invalid/mcp"));
    assert.match((await cli(["mcp", "test", "secure"])).stderr, /The proxy at 127\S+ answered with HTTP 407/);
  });

  it("streams over SSE through the proxy, and is known to approvals and hooks by its tool's real name", async () => {
    const proxy = await proxyTo(await referenceOnLoopback("sse"));
    const config = `[mcp_servers.far]
url = "http://mcp.invalid/sse"
transport = "sse"
[[hooks.after_tool]]
tools = ["far/*"]
command = "cat; false"`;
    const { server, session, cli } = await palyraHome({
      config,
      env: { HTTP_PROXY: proxy.url, NO_PROXY: "127.0.0.1" },
    });
    const client = await session({ permission: "allow-once" });
    const [result] = await runCalls(client, server, call("far/echo", { message: "hi" }));
    assert.match(result, /^Echo: hi.*"tool":"far\/echo","input":\{"message":"hi"\}/s);
    const [{ tool, input }] = (await cli(["approvals", "list", "--json"])).json().items;
    assert.deepEqual([tool, input], ["far/echo", { message: "hi" }]);
  });
});
