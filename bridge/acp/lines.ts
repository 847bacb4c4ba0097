import { setImmediate as nextTurn } from "node:timers/promises";

export const MAX_LINE_BYTES = 32 * 1024 * 1024;
const NEWLINE = 0x0a;

/** Yields each line with its ending. One that is too long is dropped, and `refuse` is given its start at once. */
export async function* linesWithinLimit(
  input: AsyncIterable<Buffer>,
  refuse: (start: Buffer) => void,
): AsyncGenerator<Buffer> {
  let line: Buffer[] = [];
  let length = 0;
  for await (let chunk of input) {
    while (chunk.length > 0) {
      const piece = chunk.subarray(0, chunk.indexOf(NEWLINE) + 1 || chunk.length);
      chunk = chunk.subarray(piece.length);
      if (length <= MAX_LINE_BYTES) line.push(piece);
      length += piece.length;
      if (length > MAX_LINE_BYTES && line.length > 0) refuse(Buffer.concat(line.splice(0), 200));
      if (piece.at(-1) !== NEWLINE) continue;
      if (length <= MAX_LINE_BYTES) yield Buffer.concat(line);
      line = [];
      length = 0;
    }
  }
  yield Buffer.concat(line);
}

/** The ACP library takes one message in a turn of the event loop, and would queue without bound all that came faster. */
export async function* oneATurn(lines: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const line of lines) {
    yield line;
    await nextTurn();
  }
}
