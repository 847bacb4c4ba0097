import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { type Mode, modeInForce } from "../../schema/modes.ts";
import { appendAudit } from "../audit/log.ts";
import { getSession, setSessionMode } from "./sessions.ts";

export function assertOffered(services: Services, mode: Mode): void {
  if (mode !== "full-access" || modeInForce(mode, services.settings().approvals) === mode) return;
  const wayOut = `To offer it, set enable_full_access = true under [approvals] in ${services.paths.configFile}.`;
  throw new PalyraError("denied", `The mode full-access is switched off. ${wayOut}`);
}

/** It applies from the session's next decision on, also in a run that another process owns. */
export function switchMode(context: OperationContext, sessionId: string, mode: Mode): void {
  const { store, env, caller } = context;
  assertOffered(context, mode);
  store.transaction(() => {
    if (getSession(store, sessionId).mode === mode) return;
    refuseInAgentShell(env, "change a session's mode");
    setSessionMode(store, sessionId, mode);
    appendAudit(context, caller, { event: "mode.set", subject: mode, input: { mode }, session_id: sessionId });
  });
}
