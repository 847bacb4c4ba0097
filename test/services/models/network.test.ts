import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { pipeline } from "node:stream";
import { mock } from "node:test";
import { promisify } from "node:util";
import { routeTo } from "../../../core/base/http/request.ts";
import { withRetries } from "../../../core/services/models/retry.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { chunk } from "../../support/model-server/chat.ts";
import { selfSigned } from "./certificate.ts";
import { conversation, instantClock, scripted } from "./conversation.ts";

const ANSWER = `data: ${JSON.stringify(chunk({ content: "hé" }, "stop"))}\n\ndata: [DONE]\n\n`;
const ENV = process.env;
const answer = (_, res) => res.end(ANSWER);

/** Listens on loopback until the test ends, and returns `host:port`. */
async function listen(server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

function local(url, table = "") {
  return {
    env: {},
    config: `model = "local/m"\n[providers.local]\nkind = "openai-compatible"\nbase_url = "${url}"\n${table}`,
  };
}

const ask = (url, table?) => conversation(local(url, table)).ask("go");

function setEnv(variables) {
  const unproxied = Object.entries(ENV).filter(([name]) => !/_proxy$/i.test(name));
  process.env = { ...Object.fromEntries(unproxied), ...variables };
  afterTest(() => (process.env = ENV));
}

/** A proxy that answers plain requests itself, and tunnels only to `target`. */
async function proxyTo(target?) {
  const seen = [];
  const server = http.createServer((req, res) => {
    seen.push(`${req.method} ${req.url}`);
    answer(req, res);
  });
  server.on("connect", (req, socket) => {
    seen.push(`CONNECT ${req.url}`);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, net.connect(Number(target.split(":")[1]), "127.0.0.1"), socket, () => {});
  });
  return { url: `http://${await listen(server)}`, seen };
}

describe("the way to a model server", () => {
  it("accepts a base URL with a slash, the whole path or a query", async () => {
    const paths = [];
    const host = await listen(http.createServer(answer).on("request", (req) => paths.push(req.url)));
    for (const base of ["/v1/", "/v1/chat/completions", "/v1?api-version=1"]) await ask(`http://${host}${base}`);
    assert.deepEqual(paths, ["/v1/chat/completions", "/v1/chat/completions", "/v1/chat/completions?api-version=1"]);
  });

  it("reads a stream with CRLF and comments that arrives a byte at a time", async () => {
    const trickle = (_, res) => {
      for (const byte of Buffer.from(`: wait\n\n${ANSWER}`.replaceAll("\n", "\r\n"))) res.write(Buffer.of(byte));
      res.end();
    };
    assert.equal((await ask(`http://${await listen(http.createServer(trickle))}`)).text, "hé");
  });

  it("says when the address serves something else", async () => {
    const page = (_, res) => res.writeHead(200, { "content-type": "text/html" }).end("<html>Welcome</html>");
    await assert.rejects(ask(`http://${await listen(http.createServer(page))}`), {
      kind: "invalid",
      message: /did not answer with an event stream \(200\)\. Check the base URL\.$/,
    });
  });

  it("gives up on a closed port after 1.5 s of waiting", async () => {
    const server = net.createServer();
    const host = await listen(server);
    server.close();
    const clock = instantClock();
    const options = { clock, signal: new AbortController().signal, onRetry: async () => {} };
    await assert.rejects(
      withRetries(() => ask(`http://user:secret@${host}`), options),
      {
        kind: "connectivity",
        message: /^Cannot reach local at http:\/\/127.0.0.1:\d+ \(ECONNREFUSED\)\. Gave up after 3 attempts\./,
      },
    );
    assert.deepEqual(clock.sleeps, [500, 1000]);
  });

  it("gives up on a connection that is never completed", async () => {
    const host = await listen(net.createServer());
    await assert.rejects(ask(`https://${host}`, "first_byte_timeout_seconds = 0.05"), {
      reason: "unavailable",
      message: /no connection in 0.05 s/,
    });
  });

  it("replaces a pooled connection that the server has dropped", async () => {
    const used = new Set();
    const oneUse = (req, res) => {
      if (used.has(req.socket)) req.socket.destroy();
      else answer(req, res);
      used.add(req.socket);
    };
    const url = `http://${await listen(http.createServer(oneUse))}`;
    await ask(url);
    await new Promise((resolve) => setTimeout(resolve, 50));
    assert.equal((await ask(url)).text, "hé");
  });

  it("waits 310 s for a first byte", async () => {
    const late = () => {
      mock.timers.tick(310_000);
      mock.timers.reset();
      return { text: "ok" };
    };
    const { talk } = await scripted("chat", [{ text: "loaded" }, late]);
    await talk.ask("one");
    mock.timers.enable({ apis: ["setTimeout"] });
    afterTest(() => mock.timers.reset());
    assert.equal((await talk.ask("two")).text, "ok");
  });

  it("holds headers without a body to the first-byte limit", async () => {
    const table = "first_byte_timeout_seconds = 0.3\nidle_timeout_seconds = 0.01";
    const { talk } = await scripted("chat", [{ events: [], hang: true }], { table });
    await assert.rejects(talk.ask("go"), { message: /sent nothing for 0.3 s.*first_byte_timeout_seconds/ });
  });

  it("lets a steady stream outlast the idle and keep-alive limits", async () => {
    const steady = { text: Array(70).fill("a"), paceMs: 10 };
    const table = "idle_timeout_seconds = 0.6\nkeep_alive_timeout_seconds = 0.6";
    const { talk } = await scripted("chat", [steady], { table });
    assert.equal((await talk.ask("go")).text.length, 70);
  });

  const sse = (event) => `data: ${JSON.stringify(event)}\n\n`;
  for (const [kind, name, frame] of [
    ["openai-compatible", "comments", ": keep-alive\n\n"],
    ["openai-compatible", "empty chunks", sse(chunk({ role: "assistant", content: "" }))],
    ["anthropic", "pings", `event: ping\n${sse({ type: "ping" })}`],
    ["openai", "keepalive events", sse({ type: "keepalive" })],
    ["ollama", "empty messages", `${JSON.stringify({ message: { role: "assistant", content: "" } })}\n`],
  ]) {
    it(`stops waiting for a server of kind ${kind} that sends only ${name}`, async () => {
      const keepAlive = (_, res) => {
        res.writeHead(200, { "content-type": kind === "ollama" ? "application/x-ndjson" : "text/event-stream" });
        const timer = setInterval(() => res.write(frame), 10);
        res.once("close", () => clearInterval(timer));
      };
      const host = await listen(http.createServer(keepAlive));
      const { env, config } = local(`http://${host}`, "keep_alive_timeout_seconds = 0.2");
      await assert.rejects(conversation({ env, config: config.replace("openai-compatible", kind) }).ask("go"), {
        kind: "connectivity",
        message: /only keep-alives for 0.2 s.*providers\.local\.keep_alive_timeout_seconds/,
      });
    });
  }

  it("closes the request on a cancel before any answer", async () => {
    const cancel = new AbortController();
    const never = ({ closed }) => {
      cancel.abort();
      return closed.then(() => ({}));
    };
    const { server, talk } = await scripted("chat", [never]);
    await assert.rejects(talk.ask("go", { signal: cancel.signal }), { name: "AbortError" });
    await server.requests[0].closed;
  });

  it("obeys HTTP_PROXY and NO_PROXY", async () => {
    const proxy = await proxyTo();
    setEnv({ HTTP_PROXY: proxy.url, NO_PROXY: "localhost, near.invalid" });
    await ask("http://far.invalid/a");
    assert.deepEqual(proxy.seen, ["POST http://far.invalid/a/chat/completions"]);
    assert.equal((await routeTo(new URL("http://near.invalid"))).proxy, undefined);
  });

  it("reaches this machine directly, whatever proxy is set", async () => {
    const [, port] = (await listen(http.createServer(answer))).split(":");
    const proxy = await proxyTo();
    for (const env of [{ HTTP_PROXY: proxy.url }, { all_proxy: proxy.url.replace("http", "socks5") }]) {
      setEnv(env);
      for (const host of ["127.0.0.1", "LocalHost", "127.1"]) {
        assert.equal((await ask(`http://${host}:${port}`)).text, "hé");
      }
    }
    assert.deepEqual(proxy.seen, []);
  });

  it("blames the proxy, and not the key, when the proxy refuses a tunnel", async () => {
    const proxy = http.createServer().on("connect", (_, socket) => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n"));
    setEnv({ HTTPS_PROXY: `http://user:secret@${await listen(proxy)}` });
    await assert.rejects(ask("https://far.invalid"), {
      kind: "connectivity",
      message: /through the proxy 127.0.0.1:\d+ \(the proxy answered 403\)/,
    });
  });

  it("refuses a proxy that it cannot speak to", async () => {
    const host = await listen(net.createServer());
    setEnv({ ALL_PROXY: `socks5://${host}` });
    await assert.rejects(ask("https://far.invalid"), { kind: "unsupported", message: /Set HTTPS_PROXY/ });
  });

  it("tunnels through HTTPS_PROXY, and names NODE_EXTRA_CA_CERTS, which then fixes an untrusted certificate", async () => {
    // An address that is kept for documentation. The proxy leads every tunnel to the server here.
    const host = "192.0.2.1:443";
    const identity = selfSigned([192, 0, 2, 1]);
    const proxy = await proxyTo(await listen(https.createServer(identity, answer)));
    setEnv({ HTTPS_PROXY: proxy.url });
    await assert.rejects(ask(`https://${host}`), { reason: "unavailable", message: /NODE_EXTRA_CA_CERTS/ });

    const script = `
      import { conversation } from ${JSON.stringify(new URL("conversation.ts", import.meta.url))};
      const talk = conversation(${JSON.stringify(local(`https://${host}`))});
      process.stdout.write((await talk.ask("one")).text);
      await new Promise((resolve) => setTimeout(resolve, 50));
      process.stdout.write((await talk.ask("two")).text);`;
    const env = { ...process.env, NODE_EXTRA_CA_CERTS: folder({ "ca.pem": identity.cert }).path("ca.pem") };
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ["--import=tsx", "--input-type=module", "-e", script],
      { env },
    );
    assert.equal(stdout, "héhé");
    assert.deepEqual(proxy.seen, [`CONNECT ${host}`, `CONNECT ${host}`]);
  });

  it("suggests http:// when the server has no TLS", async () => {
    const host = await listen(http.createServer(answer));
    await assert.rejects(ask(`https://${host}`), { message: /begin its base URL with http:\/\// });
  });
});
