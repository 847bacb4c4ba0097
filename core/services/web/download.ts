import type { IncomingMessage } from "node:http";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { PalyraError } from "../../base/errors.ts";
import { guardedLookup, webAddress } from "../../base/http/address.ts";
import { MAX_REDIRECTS, REDIRECTS } from "../../base/http/proxied-fetch.ts";
import { sendRequest } from "../../base/http/request.ts";
import { readUpTo } from "../../base/read-up-to.ts";

const MAX_MIB = 5;
const TEXT_TYPES = /^text\/|[/+-](json|xml|yaml|toml|javascript|typescript|sh)$/;
const DECOMPRESSORS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);
const HEADERS = {
  accept: "text/markdown, text/html;q=0.9, */*;q=0.8",
  "accept-encoding": "gzip, br",
  "user-agent": "Palyra",
};

export interface Download {
  /** Where it was found, after any redirects. */
  url: string;
  status: number;
  contentType: string;
  bytes: Uint8Array;
}

/** Gets a text document. A redirect is followed only where the approval of `start` covers it. */
export async function download(start: URL, signal: AbortSignal): Promise<Download | { movedTo: URL }> {
  let url = start;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await sendRequest(url, { headers: HEADERS, signal, lookup: guardedLookup() });
    try {
      const { statusCode: status = 0, headers } = response;
      if (!REDIRECTS.has(status) || !headers.location) {
        const contentType = headers["content-type"] ?? "text/plain";
        assertText(contentType);
        return { url: url.href, status, contentType, bytes: await readBody(response) };
      }
      // Node gives a header's bytes as Latin-1, and servers send UTF-8.
      const next = webAddress(new URL(Buffer.from(headers.location, "latin1").toString(), url).href);
      const losesTls = url.protocol === "https:" && next.protocol === "http:";
      if (next.host !== start.host || losesTls) return { movedTo: next };
      url = next;
    } finally {
      response.destroy();
    }
  }
  throw new PalyraError("connectivity", `it redirects more than ${MAX_REDIRECTS} times`);
}

function assertText(contentType: string): void {
  const type = contentType.replace(/;.*/, "").trim().toLowerCase();
  if (!TEXT_TYPES.test(type)) throw new PalyraError("unsupported", `it is ${type}, and only text can be read`);
}

/** The limit counts what a compressed body unpacks to. */
async function readBody(response: IncomingMessage): Promise<Buffer> {
  const decompressor = DECOMPRESSORS.get(response.headers["content-encoding"]?.toLowerCase() ?? "");
  const body: Readable = decompressor ? pipeline(response, decompressor(), () => {}) : response;
  const maxBytes = MAX_MIB * 1024 * 1024;
  const bytes = await readUpTo(body, maxBytes);
  if (bytes.length > maxBytes) throw new PalyraError("unsupported", `it is over the limit of ${MAX_MIB} MiB`);
  return bytes;
}
