import { setMaxListeners } from "node:events";

/** Work that goes on in the background, at most one piece under each name. */
export class Tasks {
  readonly #running = new Map<string, Promise<void>>();
  readonly #onFault: (error: unknown) => void;

  constructor(onFault: (error: unknown) => void) {
    this.#onFault = onFault;
  }

  get size(): number {
    return this.#running.size;
  }

  /** Unless a task of that name is still going. `onEnd` is told whether it ended well. */
  spawn(name: string, task: () => Promise<void>, onEnd?: (isDone: boolean) => void): void {
    if (this.#running.has(name)) return;
    const end = (isDone: boolean): void => {
      this.#running.delete(name);
      onEnd?.(isDone);
    };
    const fail = (error: unknown): void => {
      this.#onFault(error);
      end(false);
    };
    this.#running.set(
      name,
      task().then(() => end(true), fail),
    );
  }

  /** Also waits for those that start meanwhile. */
  async ended(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running.values());
  }
}

/** For a signal that any number of tasks wait on. Node takes the eleventh listener for a leak, and prints a warning. */
export function sharedAbort(): AbortController {
  const abort = new AbortController();
  setMaxListeners(0, abort.signal);
  return abort;
}
