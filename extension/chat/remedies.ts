import type { ErrorKind } from "../../core/base/errors.ts";
import type { Remedy, Status } from "../protocol.ts";

const LABELS = {
  setup: "Set Up a Model",
  key: "Enter an API Key",
  continue: "Continue",
  retry: "Try Again",
  "new-session": "New Session",
  restart: "Restart Palyra",
  log: "Show Log",
  settings: "Open Settings",
  config: "Open config.toml",
  trust: "Manage Workspace Trust",
  "open-folder": "Open Folder",
};

export type RemedyId = keyof typeof LABELS;

const FOR_ERROR: Record<ErrorKind, RemedyId[]> = {
  auth: ["key", "retry"],
  connectivity: ["retry", "setup"],
  internal: ["retry", "log"],
  invalid: ["retry"],
  precondition: ["retry"],
  not_found: ["new-session"],
  unsupported: [],
  denied: [],
};

const FOR_PHASE: Partial<Record<Status["phase"], RemedyId[]>> = {
  setup: ["setup"],
  misconfigured: ["config", "restart"],
  untrusted: ["trust"],
  "no-folder": ["open-folder"],
  stopped: ["restart", "log", "settings"],
};

export function remedies(...ids: RemedyId[]): Remedy[] {
  return ids.map((id) => ({ id, label: LABELS[id] }));
}

export function remediesForError(kind: ErrorKind): Remedy[] {
  return remedies(...FOR_ERROR[kind]);
}

export function remediesForPhase(phase: Status["phase"]): Remedy[] {
  return remedies(...(FOR_PHASE[phase] ?? []));
}
