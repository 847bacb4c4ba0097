import type { InputOf } from "../core/app/operations.ts";

/** How a client names its session: as flags, or as the same four keys in ACP's `_meta`. */
export interface SessionOptions {
  sessionKey?: string;
  sessionLabel?: string;
  requireExisting?: boolean;
  resetSession?: boolean;
}

export function toBinding(cwd: string, options: SessionOptions): InputOf<"sessions.open"> {
  return {
    cwd,
    key: options.sessionKey,
    label: options.sessionLabel,
    require_existing: options.requireExisting,
    reset: options.resetSession,
  };
}
