import { toFailure } from "../../../core/base/errors.ts";

const FAULT_REPEAT_MS = 60_000;

export type Log = (level: "info" | "warn" | "error", event: string, fields?: object) => void;

/** One JSON object a line. No field ever holds a token, a prompt or a file's text. */
export const logToStderr: Log = (level, event, fields) => {
  process.stderr.write(`${JSON.stringify({ time: new Date().toISOString(), level, event, ...fields })}\n`);
};

/** A fault that lasts, such as a full disk, comes back several times a second. */
export function faultLog(event: string): (error: unknown) => void {
  let last = { message: "", at: 0 };
  return (error) => {
    const { message } = toFailure(error);
    if (message === last.message && Date.now() - last.at < FAULT_REPEAT_MS) return;
    last = { message, at: Date.now() };
    logToStderr("error", event, { message });
  };
}
