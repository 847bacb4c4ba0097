import { once } from "node:events";
import { type AnyMessage, ndJsonStream, RequestError, type Stream } from "@agentclientprotocol/sdk";
import { linesWithinLimit, MAX_LINE_BYTES, oneATurn } from "./lines.ts";

/** Takes stdout for the protocol. Whatever else writes there, such as a library's `console.log`, goes to stderr. */
export function claimStdio(): Stream {
  const { stdout } = process;
  const write = stdout.write.bind(stdout);
  stdout.write = process.stderr.write.bind(process.stderr);

  const send = async (frame: string | Uint8Array): Promise<void> => {
    // Frames that are sent together, as in a replay, share a system call.
    if (!stdout.writableCorked) {
      stdout.cork();
      process.nextTick(() => stdout.uncork());
    }
    if (!write(frame)) await once(stdout, "drain");
  };
  const refuse = (start: Buffer): void => void write(`${JSON.stringify(tooLong(start))}\n`);
  // The SDK would close the connection at a line that is too long, without a word.
  const input = ReadableStream.from(oneATurn(linesWithinLimit(process.stdin, refuse)));
  const { readable } = ndJsonStream(new WritableStream({ write: send }), input, { maxMessageBytes: MAX_LINE_BYTES });
  // The SDK only takes a writer for each message. With a real stream, that is a third of all that a replay allocates.
  const writer = { write: (message: AnyMessage) => send(`${JSON.stringify(message)}\n`), releaseLock() {} };
  return { readable, writable: { getWriter: () => writer } as unknown as Stream["writable"] };
}

/** Answers under the request's own id where its start shows one, so that the client does not wait for ever. */
function tooLong(start: Buffer): AnyMessage {
  const [, id = "null"] = /^\s*\{[^{]*?"id"\s*:\s*(0|-?[1-9]\d*|"[\w .:-]*")\s*,/.exec(start.toString()) ?? [];
  const { code, message } = RequestError.invalidRequest(undefined, "a message is over the limit of 32 MiB");
  return { jsonrpc: "2.0", id: JSON.parse(id) as string | number | null, error: { code, message } };
}
