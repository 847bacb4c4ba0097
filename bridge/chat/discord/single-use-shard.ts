import {
  CloseCodes,
  type IContextFetchingStrategy,
  WebSocketShard,
  type WebSocketShardDestroyOptions,
  WebSocketShardEvents,
} from "@discordjs/ws";

/**
 * A shard that reports its end and stays closed. Left to itself, the library connects again twice a second, cannot be
 * stopped between two tries, and gives up the session, and so the missed messages, if the network is down for one.
 */
export class SingleUseShard extends WebSocketShard {
  readonly #ended: (how: WebSocketShardDestroyOptions) => void;
  #hasEnded = false;
  #isShakingHands = true;

  constructor(context: IContextFetchingStrategy, ended: (how: WebSocketShardDestroyOptions) => void) {
    super(context, 0);
    this.#ended = ended;
    // Each error is followed by `destroy`, with its code.
    this.on(WebSocketShardEvents.Error, () => undefined);
    this.on(WebSocketShardEvents.Hello, () => (this.#isShakingHands = false));
    this.on(WebSocketShardEvents.Closed, () => (this.#isShakingHands = false));
  }

  override async destroy(how: WebSocketShardDestroyOptions = {}): Promise<void> {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#ended(how);
    // Discord would end the session at the usual code, 1000.
    await super.destroy({ code: CloseCodes.Resuming });
  }

  /** The library would abandon a socket that is still opening, and leave its errors unhandled. */
  close(): void {
    const destroy = (): void => void this.destroy();
    if (!this.#isShakingHands) return destroy();
    this.once(WebSocketShardEvents.Hello, () => setImmediate(destroy));
  }
}
