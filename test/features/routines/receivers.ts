import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSocketServer } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { afterTest } from "../../support/cleanup.ts";

/** Records each request. It answers with the next of `statuses` (null for no answer), and then with 200. */
export async function httpReceiver(...statuses) {
  const requests = [];
  async function respond(request, response) {
    const body = await text(request);
    requests.push({ path: request.url, headers: request.headers, body, json: JSON.parse(body || "null") });
    const status = statuses.length > 0 ? statuses.shift() : 200;
    if (status !== null) response.writeHead(status, { location: "/elsewhere" }).end();
  }
  const server = createServer((request, response) => void respond(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => (server.close(), server.closeAllConnections());
  afterTest(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

/** Enough SMTP to record mail as it was sent. It has no TLS, and knows no recipient named "gone". */
export async function mailReceiver() {
  const mails = [];
  const server = createSocketServer((socket) => {
    const mail = { to: [], lines: undefined };
    function answer(line) {
      if (mail.lines) {
        if (line !== ".") return void mail.lines.push(line);
        mails.push({ to: mail.to, headers: mail.lines.slice(0, mail.lines.indexOf("")) });
        return "250 Queued";
      }
      if (line === "STARTTLS") return "502 Not implemented";
      if (line.startsWith("RCPT TO:<gone@")) return "550 No such user";
      if (line.startsWith("RCPT TO:")) mail.to.push(line.slice("RCPT TO:".length));
      if (line === "DATA") mail.lines = [];
      return line === "DATA" ? "354 Go on" : "250 OK";
    }
    socket.write("220 test\r\n");
    createInterface({ input: socket, crlfDelay: Infinity })
      .on("error", () => {})
      .on("line", (line) => {
        const reply = answer(line);
        if (reply) socket.write(`${reply}\r\n`);
      });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => void server.close());
  return { port: server.address().port, mails };
}
