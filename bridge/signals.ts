import { setImmediate as nextTurn } from "node:timers/promises";
import { guardWrites } from "../core/base/writes-in-progress.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** With Ctrl-\ or Ctrl-Break, which close nothing in order, but must not leave a patch half applied either. */
const DEFERRED_SIGNALS: NodeJS.Signals[] = [...SIGNALS, process.platform === "win32" ? "SIGBREAK" : "SIGQUIT"];

const termination = new AbortController();

/** Aborts when the process is asked to end, if it has a handler for that. Otherwise it just ends. */
export const terminationSignal = termination.signal;

/** Calls `handler` when the process is asked to end. The same signal a second time ends it at once. */
export function onTermination(handler: () => void): void {
  for (const signal of SIGNALS) {
    process.once(signal, () => {
      handler();
      termination.abort();
    });
  }
}

/** Makes a signal that would end the process at once wait for the patches that are being written. */
export function finishPatchesBeforeEnding(): void {
  let writers = 0;
  let deferred: NodeJS.Signals | undefined;

  const defer = (signal: NodeJS.Signals): void => {
    // Any other listener closes the gateway, which waits for the patch too.
    if (deferred || process.listenerCount(signal) > 1) return;
    deferred = signal;
    process.stderr.write(`palyra: Got ${signal}. Finishing the patch first, so that it is not left half applied.\n`);
  };

  const release = async (): Promise<void> => {
    // The command prints its result meanwhile. A signal that came during the last write is heard by the second turn.
    await nextTurn();
    await nextTurn();
    if (--writers > 0) return;
    for (const signal of DEFERRED_SIGNALS) process.off(signal, defer);
    // Windows cannot raise SIGHUP.
    if (deferred) process.kill(process.pid, process.platform === "win32" ? "SIGTERM" : deferred);
  };

  guardWrites(() => {
    // First, so that it still counts a listener that is called only once.
    if (writers++ === 0) for (const signal of DEFERRED_SIGNALS) process.prependListener(signal, defer);
    return () => void release();
  });
}
