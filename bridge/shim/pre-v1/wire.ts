import { type AnyRequest, type AnyResponse, type JsonRpcId, RequestError, type Stream } from "@agentclientprotocol/sdk";
import * as z from "zod";
import { toRequestError } from "../../acp/errors.ts";
import { isCall, notACall } from "../call.ts";

const Refusal = z
  .object({ code: z.int(), message: z.string() })
  .catch({ code: -32603, message: "The client refused." });

type Handler = (method: string, params: unknown) => Promise<unknown>;

/** JSON-RPC as ACP 0.0.x used it: there are no notifications, and an empty result is null. */
export class Wire {
  readonly #readable: Stream["readable"];
  readonly #writer: ReturnType<Stream["writable"]["getWriter"]>;
  readonly #awaited = new Map<JsonRpcId, (response: AnyResponse) => void>();
  #nextId = 0;

  constructor({ readable, writable }: Stream) {
    this.#readable = readable;
    this.#writer = writable.getWriter();
  }

  /** Resolves at the end of input. Requests are served side by side, so that a cancel reaches the one before it. */
  async serve(handle: Handler): Promise<void> {
    for await (const message of this.#readable) {
      if (!("id" in message)) continue;
      if (!("method" in message)) this.#awaited.get(message.id)?.(message);
      else if (isCall(message)) this.#answer(message, handle).catch(() => {});
      else await this.#writer.write(notACall());
    }
  }

  async request(method: string, params: object): Promise<unknown> {
    const id = this.#nextId++;
    const answered = new Promise<AnyResponse>((resolve) => this.#awaited.set(id, resolve));
    await this.#writer.write({ jsonrpc: "2.0", id, method, params });
    const response = await answered;
    this.#awaited.delete(id);
    const { error, result } = response as { error?: unknown; result?: unknown };
    // Some clients send both, with the unused one null.
    if (error === undefined || error === null) return result;
    const { code, message } = Refusal.parse(error);
    throw new RequestError(code, message);
  }

  /** For what would be a notification today. A client that cannot show it is no reason to stop a run. */
  tell(method: string, params: object): void {
    this.request(method, params).catch(() => {});
  }

  async #answer({ id, method, params }: AnyRequest, handle: Handler): Promise<void> {
    const outcome = await handle(method, params).then(
      (result) => ({ result: result ?? null }),
      (error: unknown) => ({ error: toRequestError(error).toErrorResponse() }),
    );
    await this.#writer.write({ jsonrpc: "2.0", id, ...outcome });
  }
}
