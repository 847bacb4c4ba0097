import { outwardToolsFor } from "../../../../agent/tools/outward.ts";
import { projectOf } from "../../../../base/project.ts";
import type { Services } from "../../../../platform/services.ts";
import type { RunPolicy } from "../../../../schema/run-policy.ts";
import { rulesInForce } from "../../../../services/approvals/rules.ts";
import { getSession } from "../../../../services/sessions/sessions.ts";
import { projectSettings } from "../../../../services/settings/project.ts";
import type { Job } from "../../executions/job.ts";
import type { Assignment } from "../../executions/run.ts";
import type { Routine } from "../../routine.ts";
import { type JobSpec, type PolicySnapshot, SHARED_SETTINGS, type WorkspaceBundle } from "../protocol.ts";

export function jobSpecOf({ services, routine }: Job, assignment: Assignment, parcel: WorkspaceBundle): JobSpec {
  const { id, mode, setup, max_usd, max_tokens } = routine;
  const { prompt, briefing, tools, runPolicy } = assignment;
  const { settings, notice } = projectSettings(services, runPolicy.project);
  return {
    routine: { id, mode, setup, max_usd, max_tokens },
    prompt,
    briefing,
    model: modelOf(services, routine),
    tools,
    outwardTools: outwardToolsFor(services.store).map(({ name }) => name),
    hasApprover: routine.approval_wait_ms > 0,
    settings: Object.fromEntries(SHARED_SETTINGS.map((key) => [key, settings[key]])) as JobSpec["settings"],
    settingsNotice: notice,
    parcel,
  };
}

/** The model that the routine or its project names. Without one, a worker uses its own default. */
export function modelOf(services: Services, { model, workspace }: Routine): string | undefined {
  if (model !== null) return model;
  const { settings } = projectSettings(services, projectOf(workspace));
  return settings.model === services.settings().model ? undefined : settings.model;
}

export function policySnapshotOf(services: Services, sessionId: string, { project, allow }: RunPolicy): PolicySnapshot {
  const approvals = structuredClone(projectSettings(services, project).settings.approvals);
  for (const { kind, pattern } of allow) approvals.allow[kind].push(pattern);
  for (const { effect, kind, pattern } of rulesInForce(services, project, sessionId)) {
    approvals[effect][kind].push(pattern);
  }
  return { mode: getSession(services.store, sessionId).mode, approvals };
}
