import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { Action } from "../../../schema/action.ts";
import type { ApprovalAnswer } from "../../../schema/approval.ts";
import type { RunContext } from "../../../schema/run-policy.ts";
import type { Queued } from "../../../services/approvals/recorder.ts";
import { openApproval, readResolution, type Request } from "../../../services/inbox/inbox.ts";
import type { ExecutionRow } from "../executions/rows.ts";
import type { Binding } from "./bind.ts";
import { addStep, refusalOf, stepsOf } from "./rows.ts";

const NOT_YET = `This has NOT happened yet. Palyra does it after this run and its checks, if the user allows it. \
Go on without its result, do not repeat it or try another way, and say in your summary that it is queued, not done.`;
const WHEN = "It is done once the run has ended, unless the run or its checks fail.";

/** Queues a call that needs an approval, if it is an outward step. Any other call has to wait for its answer. */
export async function queueStep(services: Services, run: RunContext, request: Request): Promise<Queued | undefined> {
  const { store } = services;
  const sql = "SELECT * FROM executions WHERE session_id = ? AND status = 'running'";
  const row = store.get<ExecutionRow>(sql, run.sessionId);
  const { plan: action, summary: title } = request;
  if (!row) return undefined;
  let binding: Binding | undefined;
  try {
    binding = await bind(services, run, row, action);
  } catch (error) {
    run.signal.throwIfAborted();
    if (!(error instanceof PalyraError)) throw error;
    return { status: "failed", message: `Nothing was done or queued. ${error.message}` };
  }
  if (!binding && action.type !== "send") return undefined;

  const command = binding?.command;
  return store.durably(() => {
    const same = stepsOf(store, row.id).find((step) =>
      command ? isDeepStrictEqual(step.command?.words, command.words) : isDeepStrictEqual(step.action, action),
    );
    if (same) return queuedAgain(readResolution(store, same.approval_id));
    const question = {
      ...request,
      ...(binding ? questionOn(request, binding) : { cause: `${request.cause} ${WHEN}` }),
    };
    const approvalId = openApproval(services, { ...question, queued: true }, run.approvalWaitMs);
    addStep(services, row.id, approvalId, { action, title, command });
    const message = ["Queued for the user's approval.", binding?.effect, NOT_YET].filter(Boolean).join(" ");
    return { status: "queued", message };
  });
}

function queuedAgain(answer: ApprovalAnswer | undefined): Queued {
  if (answer && answer.decision !== "allow")
    return { status: "failed", message: `It was queued before, and will not be done. ${refusalOf(answer).detail}` };
  return { status: "queued", message: `It is queued already, and is done at most once. ${NOT_YET}` };
}

async function bind(
  services: Services,
  run: RunContext,
  { id, clone, cwd, workspace }: ExecutionRow,
  action: Action,
): Promise<Binding | undefined> {
  // On a worker the commits and the files are on another machine.
  if (action.type !== "command" || action.background || clone === null || cwd === null) return undefined;
  if (!/\b(push|gh)\b/.test(action.command)) return undefined;
  const { bindCommand } = await import("./bind.ts");
  const places = { cwd: action.cwd, checkout: workspace, folder: join(clone, ".outgoing") };
  return bindCommand({ services, signal: run.signal, run, earlier: stepsOf(services.store, id), ...places }, action);
}

/** No rule is offered: under one, the command would run in the clone at once, and its remotes take no push. */
function questionOn({ offers }: Request, { command, text, effect }: Binding): Partial<Request> {
  return {
    cause: `${effect} It runs outside the sandbox, with your credentials. ${WHEN}`,
    plan: { type: "command", command: text, cwd: command.folder, outside_sandbox: true },
    offers: { ...offers, allow: [] },
  };
}
