import { PalyraError } from "../../core/errors.ts";
import { linesWithinLimit, MAX_LINE_BYTES } from "../acp/lines.ts";

/** The lines of a script or a file, without their endings. Unlike `readline`, it gives up on one that never ends. */
export async function* readLines(input: AsyncIterable<Buffer>): AsyncGenerator<string, undefined> {
  const refuse = (): never => {
    throw new PalyraError("invalid", `A line is over the limit of ${MAX_LINE_BYTES / 2 ** 20} MiB.`);
  };
  for await (const bytes of linesWithinLimit(input, refuse)) {
    const lines = bytes.toString().split(/\r\n?|\n/);
    if (lines.at(-1) === "") lines.pop();
    yield* lines;
  }
}
