import { setMaxListeners } from "node:events";

/** For a signal that any number of tasks wait on. Node takes the eleventh listener for a leak, and prints a warning. */
export function sharedAbort(): AbortController {
  const abort = new AbortController();
  setMaxListeners(0, abort.signal);
  return abort;
}
