import { once } from "node:events";
import { createServer } from "node:http";
import { afterTest } from "../../support/cleanup.ts";

export const html = (body, headers) => (res) =>
  res.writeHead(200, { "content-type": "text/html", ...headers }).end(body);
export const redirect = (location) => (res) => res.writeHead(302, { location }).end();

/** A web server on loopback. `pages` maps a path, or for a proxy a URL, to a function that takes the response. */
export async function site(pages) {
  const hits = [];
  const server = createServer((req, res) => {
    hits.push(req.url);
    if (pages[req.url]) pages[req.url](res);
    else res.writeHead(404, { "content-type": "text/plain" }).end("No such page.");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { host, url: `http://${host}`, hits, server };
}
