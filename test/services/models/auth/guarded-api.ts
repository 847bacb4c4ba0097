import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { afterTest } from "../../../support/cleanup.ts";

/** A gateway in front of a scripted model server, which lets in the bearer tokens that `accepts` does. */
export async function guardedApi(model, accepts) {
  const seen = [];
  async function guard(request, response) {
    const { authorization = "", "x-api-key": key, ...headers } = request.headers;
    const token = authorization.replace("Bearer ", "");
    const accepted = await accepts(token);
    seen.push({ token, key, accepted });
    if (!accepted) return void response.writeHead(401).end(JSON.stringify({ error: { message: `Bad: ${token}` } }));
    const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    request.pipe(forward(model.url + request.url, { method: request.method, headers }, relay));
  }
  const http = createServer((request, response) => void guard(request, response));
  await once(http.listen(0, "127.0.0.1"), "listening");
  afterTest(() => http.close().closeAllConnections());
  const url = `http://127.0.0.1:${http.address().port}/v1`;
  const config = (kind = "openai-compatible") =>
    `model = "corp/m"\n[providers.corp]\nkind = "${kind}"\nbase_url = "${url}"\n`;
  return { seen, config };
}
