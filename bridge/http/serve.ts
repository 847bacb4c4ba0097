import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { type AddressInfo, isIP } from "node:net";
import { hostname } from "node:os";
import * as z from "zod";
import type { Gateway } from "../../core/app/gateway.ts";
import { findOperation, type InputOf, type OperationName } from "../../core/app/operations.ts";
import { errorCode, PalyraError, toFailure, validate } from "../../core/base/errors.ts";
import { Cursor } from "../../core/schema/events.ts";
import { plainHost, urlOf } from "../grpc/address.ts";
import { STATUSES } from "./statuses.ts";

const PORTS_TRIED = 50;
const WILDCARDS = ["0.0.0.0", "::"];

const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Palyra runs</title><link rel="icon" href="data:,"><link rel="stylesheet" href="/ui/viewer.css">
<body><script src="/ui/viewer.js"></script>`;

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

export interface ViewerOptions {
  host: string;
  port: number;
  ui: boolean;
}

interface Viewer {
  origin: string;
  /** The link for a person. The token is in its fragment, which a browser sends to no server. */
  url: string;
  token: string;
  close: () => void;
}

export async function serveViewer(gateway: Gateway, options: ViewerOptions): Promise<Viewer> {
  const { host, ui } = options;
  const token = randomBytes(24).toString("base64url");
  const files = ui ? pageFiles() : new Map<string, never>();

  async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    response.setHeaders(new Map(Object.entries(HEADERS)));
    assertSameSite(request, host);
    const { pathname, searchParams } = new URL(request.url ?? "", "http://viewer");
    if (request.method !== "GET") throw new PalyraError("denied", "The viewer only reads. Use GET.");
    const file = files.get(pathname.replace(/\/$/, ""));
    if (file) return void response.writeHead(200, { "content-type": `${file.type}; charset=utf-8` }).end(file.body);
    if (!pathname.startsWith("/api/")) throw new PalyraError("not_found", "Open the link that palyra dev printed.");
    assertToken(request, token);
    const [name, input] = [pathname.slice("/api/".length), searchParams.get("input") ?? "{}"];
    await (name === "watch" ? streamWatch(gateway, input, response) : answerCall(gateway, name, input, response));
  }

  const server = createServer((request, response) => {
    respond(request, response).catch((error: unknown) => {
      const failure = toFailure(error);
      if (response.headersSent) response.destroy();
      else
        response.writeHead(STATUSES[failure.kind], { "content-type": "application/json" }).end(JSON.stringify(failure));
    });
  });
  const port = await listen(server, options);
  const origin = urlOf({ host: WILDCARDS.includes(host) ? "127.0.0.1" : host, port, tls: false });
  const url = `${origin}/${ui ? "ui" : "api/"}#token=${token}`;
  return { origin, url, token, close: () => server.close().closeAllConnections() };
}

function pageFiles(): Map<string, { type: string; body: string }> {
  const built = (name: string): string => readFileSync(new URL(name, import.meta.url), "utf8");
  return new Map([
    ["/ui", { type: "text/html", body: PAGE }],
    ["/ui/viewer.js", { type: "text/javascript", body: built("viewer.js") }],
    ["/ui/viewer.css", { type: "text/css", body: built("viewer.css") }],
  ]);
}

async function listen(server: Server, { host, port: first }: ViewerOptions): Promise<number> {
  for (let port = first; ; port++) {
    try {
      await once(server.listen(port, host), "listening");
      return (server.address() as AddressInfo).port;
    } catch (error) {
      if (errorCode(error) === "EADDRINUSE" && port < Math.min(first + PORTS_TRIED, 65_535)) continue;
      throw new PalyraError("precondition", `Cannot listen on ${host}: ${toFailure(error).message}`);
    }
  }
}

/** Another site can point a name of its own at this address, but cannot make a browser send an address as the name. */
function assertSameSite({ headers }: IncomingMessage, listeningOn: string): void {
  const name = plainHost(URL.parse(`http://${headers.host}`)?.hostname ?? "");
  if (!isIP(name) && name !== listeningOn && name !== hostname().toLowerCase()) {
    throw new PalyraError("denied", "The viewer is not served under that name. Use its address.");
  }
  if (headers.origin !== undefined && headers.origin !== `http://${headers.host}`) {
    throw new PalyraError("denied", "The viewer answers no other site.");
  }
}

function assertToken({ headers }: IncomingMessage, token: string): void {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  if (timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${token}`))) return;
  throw new PalyraError("auth", "The token is missing or out of date. Open the link that palyra dev printed.");
}

const Watch = z.object({ session_id: z.string(), after: Cursor });

/** The gateway behind it may allow more than reading, so the limit is set here. */
async function answerCall(gateway: Gateway, name: string, input: string, response: ServerResponse): Promise<void> {
  if ((await findOperation(name)).access !== "viewer") {
    throw new PalyraError("denied", `The viewer only reads, so it does not serve ${name}.`);
  }
  const output = await gateway.call(name as OperationName, parse(input) as InputOf<OperationName>);
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(output));
}

/** One update a line, at the reader's pace. */
async function streamWatch(gateway: Gateway, input: string, response: ServerResponse): Promise<void> {
  const request = validate(Watch, parse(input), "Cannot watch");
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  response.writeHead(200, { "content-type": "application/x-ndjson" }).flushHeaders();
  for await (const update of gateway.watch({ ...request, follow: true }, gone.signal)) {
    if (!response.write(`${JSON.stringify(update)}\n`)) await once(response, "drain", { signal: gone.signal });
  }
}

function parse(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    throw new PalyraError("invalid", "The parameter input is not JSON.");
  }
}
