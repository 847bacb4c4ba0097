import { once } from "node:events";
import type { ServerResponse } from "node:http";
import * as z from "zod";
import type { Gateway } from "../../core/app/gateway.ts";
import { findOperation, type InputOf, type OperationName } from "../../core/app/operations.ts";
import { PalyraError, validate } from "../../core/base/errors.ts";
import { Cursor } from "../../core/schema/events.ts";

const Watch = z.object({ session_id: z.string(), after: Cursor });

/** The gateway behind it may allow more than reading, so the limit is set here. */
export async function answerCall(
  gateway: Gateway,
  name: string,
  input: string,
  response: ServerResponse,
): Promise<void> {
  if ((await findOperation(name)).access !== "viewer") {
    throw new PalyraError("denied", `The viewer only reads, so it does not serve ${name}.`);
  }
  const output = await gateway.call(name as OperationName, parse(input) as InputOf<OperationName>);
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(output));
}

/** One update a line, at the reader's pace. */
export async function streamWatch(gateway: Gateway, input: string, response: ServerResponse): Promise<void> {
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
