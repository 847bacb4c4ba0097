import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Clock } from "../../base/clock.ts";
import { errorCode, PalyraError, toFailure } from "../../base/errors.ts";
import { type Download, download } from "./download.ts";

const LIMIT_SECONDS = 30;
const MAX_HEAP_MIB = 512;
const START_READER = `const { parentPort, workerData: { module, page } } = require("node:worker_threads");
import(module).then(({ readPage }) => readPage(page)).then((text) => parentPort.postMessage(text));`;

export type Fetched = { url: string; status: number; text: string } | { movedTo: URL };

/** A page as Markdown, or any other text as it is. The time limit covers redirects, the body and the conversion. */
export async function fetchPage(url: URL, clock: Clock, cancelled: AbortSignal): Promise<Fetched> {
  const over = new AbortController();
  const signal = AbortSignal.any([cancelled, over.signal]);
  const end = (): void => over.abort();
  clock.sleep(LIMIT_SECONDS * 1000, signal).then(end, end);
  try {
    const page = await download(url, signal);
    signal.throwIfAborted();
    return "movedTo" in page ? page : { url: page.url, status: page.status, text: await readInWorker(page, signal) };
  } catch (error) {
    cancelled.throwIfAborted();
    const cause = over.signal.aborted ? `it took over ${LIMIT_SECONDS} s.` : causeOf(error);
    throw new PalyraError("connectivity", `Could not fetch from ${url.host}: ${cause}`, { cause: error });
  } finally {
    end();
  }
}

/** A stranger's HTML can take any time and memory to convert. A thread can be stopped, and gives its memory back. */
async function readInWorker(page: Download, signal: AbortSignal): Promise<string> {
  const { readerUrl } = await import("./page-reader.ts");
  const worker = new Worker(START_READER, {
    eval: true,
    workerData: { module: readerUrl, page },
    resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MIB },
  });
  try {
    const [text] = (await once(worker, "message", { signal })) as [string];
    return text;
  } catch (error) {
    throw new PalyraError("unsupported", `the page could not be turned into text (${toFailure(error).message})`);
  } finally {
    await worker.terminate();
  }
}

function causeOf(error: unknown): string {
  const code = errorCode(error) ?? "";
  // OpenSSL's own words are a source path and error numbers.
  if (code === "EPROTO") return "no TLS connection could be made. If it serves plain HTTP, use http://.";
  const cause = `${(toFailure(error).message || code).replace(/\.$/, "")}.`;
  const isUntrusted = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(code);
  return isUntrusted ? `${cause} To trust its authority, name that certificate's file in NODE_EXTRA_CA_CERTS.` : cause;
}
