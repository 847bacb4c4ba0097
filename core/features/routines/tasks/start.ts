import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as z from "zod";
import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { timestamp } from "../../../base/clock.ts";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import { excerpt } from "../../../base/text.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import { appendAudit } from "../../../services/audit/log.ts";
import { nameOfChoice } from "../../../services/models/choose.ts";
import { projectSettings } from "../../../services/settings/project.ts";
import { captureBase } from "../../../services/workspace/clones/base.ts";
import { clonesFolder } from "../../../services/workspace/clones/folders.ts";
import { enqueue } from "../executions/enqueue.ts";
import { finishExecution } from "../executions/finish.ts";
import { updateRow } from "../executions/rows.ts";
import { DEFAULTS, Definition } from "../routine.ts";
import { getRoutine, writeTask } from "../routines.ts";
import { checkDefinition } from "../save.ts";
import { queueLinkOf } from "../workers/status.ts";
import { queueTask, wakeRunner } from "./runner.ts";

const TITLE_LENGTH = 80;
const MAX_ATTEMPTS = 10;

export const TaskRequest = Definition.pick({
  verify: true,
  setup: true,
  copy: true,
  allow: true,
  mode: true,
  max_usd: true,
  max_tokens: true,
  timeout_ms: true,
  approval_wait_ms: true,
  destinations: true,
})
  .partial()
  .extend({
    prompt: Definition.shape.instructions,
    cwd: Definition.shape.workspace,
    models: z.array(z.string().trim().min(1)).max(MAX_ATTEMPTS).default([]).describe("Attempts take them in turn"),
    attempts: z.int().min(1).max(MAX_ATTEMPTS).optional().describe("By default one for each model"),
  });
export type TaskRequest = z.output<typeof TaskRequest>;

/** Returns the task's id once its folder has been captured, so that the user can go on editing. */
export async function startTask(
  context: OperationContext,
  request: TaskRequest,
  chat?: TriggerEvent["chat"],
): Promise<string> {
  refuseInAgentShell(context.env, "start a task");
  const { prompt, cwd, models, attempts = Math.max(models.length, 1), ...rest } = request;
  if (attempts < models.length) throw new PalyraError("invalid", "There are more models than attempts.");
  const given = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== undefined));
  const named = { name: excerpt(prompt, TITLE_LENGTH), instructions: prompt, workspace: cwd };
  const definition = await checkDefinition(context, { ...DEFAULTS, ...given, ...named });
  const { settings } = projectSettings(context, cwd);
  for (const model of models.length > 0 ? models : [undefined])
    assertModel({ ...context, settings: () => settings }, model);
  const verify = request.verify?.length ? request.verify : settings.verify.commands;

  const taskId = randomUUID();
  wakeRunner(context);
  await Promise.all(
    Array.from({ length: attempts }, (_, index) => {
      const model = models[index % models.length] ?? null;
      return addAttempt(
        context,
        { taskId, id: attempts === 1 ? taskId : randomUUID(), chat },
        { ...definition, model, verify },
      );
    }),
  );
  return taskId;
}

/** Refuses now what would otherwise fail where nobody is looking. Workers have models of their own. */
function assertModel(context: OperationContext, model: string | undefined): void {
  if (queueLinkOf(context) || nameOfChoice(context, model) !== undefined) return;
  throw new PalyraError("precondition", "No model is set up. Run palyra setup, or give --model.");
}

interface NewAttempt {
  taskId: string;
  id: string;
  /** The attempt whose patch it starts with. */
  redoOf?: string;
  feedback?: string;
  /** Where in a chat channel the task was started. */
  chat?: TriggerEvent["chat"];
}

export async function addAttempt(
  context: OperationContext,
  attempt: NewAttempt,
  definition: Definition,
): Promise<void> {
  const { store, caller, owners, clock } = context;
  const { taskId, id, redoOf, feedback = null, chat } = attempt;
  const clone = join(clonesFolder(context), id);
  const event: TriggerEvent = { type: "task", reason: `Started by ${caller.principal}`, rerun_of: redoOf, chat };
  store.durably(() => {
    writeTask(context, id, definition, caller.principal);
    enqueue(context, getRoutine(store, id), event, { id, byHand: true });
    // This process owns it until its base is whole. If it dies first, the attempt is found and its folder removed.
    const owned = { status: "running", owner: owners.self(), started_at: timestamp(clock) } as const;
    updateRow(store, id, { task_id: taskId, clone, feedback, ...owned });
    const input = { id: taskId, ...definition };
    appendAudit(context, caller, { event: "task.started", subject_type: "routine", subject: definition.name, input });
  });
  try {
    const cloning = { services: context, signal: new AbortController().signal, notify: caller.notify };
    const base = await captureBase(cloning, definition.workspace, join(clone, ".base"), { copy: definition.copy });
    queueTask(context, id, { base: JSON.stringify(base), started_at: null });
  } catch (error) {
    finishExecution(context, id, { status: "failed", reason: toFailure(error).message });
    throw error;
  }
}
