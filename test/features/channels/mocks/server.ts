import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { afterTest } from "../../../support/cleanup.ts";

/** Thrown by a mock to answer as its platform answers a request that it does not take. */
export class Refusal extends Error {
  constructor(reason, response) {
    super(reason);
    this.response = response;
  }
}

/**
 * HTTP and WebSockets on one loopback port, until the test ends.
 *
 * `answer` is given `{ method, path, headers, body, closed }` and returns `{ status, headers, json }` or `{ cut }`.
 */
export async function loopbackServer({ answer, accept, refusals }) {
  const server = createServer((request, response) => void serve(request, response));

  async function serve(request, response) {
    const { method, headers, url: path } = request;
    const closed = new AbortController();
    response.on("close", () => closed.abort());
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const reply = await replyTo({ method, path, headers, body, closed: closed.signal });
    if (reply.cut) return void response.destroy();
    const type = reply.json === undefined ? {} : { "content-type": "application/json" };
    response.writeHead(reply.status ?? 200, { ...type, ...reply.headers }).end(JSON.stringify(reply.json));
  }

  async function replyTo(request) {
    try {
      return await answer(request);
    } catch (error) {
      refusals.push(error.message);
      return error instanceof Refusal ? error.response : { status: 400 };
    }
  }

  const sockets = new WebSocketServer({ server });
  sockets.on("connection", (socket, request) => accept(socket, new URL(request.url, "ws://mock")));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(async () => {
    for (const socket of sockets.clients) socket.terminate();
    server.close();
    server.closeAllConnections();
    await once(server, "close");
  });
  return `127.0.0.1:${server.address().port}`;
}
