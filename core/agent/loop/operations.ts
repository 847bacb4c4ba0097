import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { choice } from "../../base/choice.ts";
import { PalyraError } from "../../base/errors.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { deleteExecutionsBefore } from "../../features/routines/executions/rows.ts";
import { requeueRun } from "../../features/routines/workers/requeue.ts";
import { operation } from "../../platform/operation.ts";
import { Execution } from "../../schema/records/execution.ts";
import { RUN_STATUSES, RunRecord } from "../../schema/records/session.ts";
import { sendCancel } from "../../services/sessions/runs/inputs.ts";
import { recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { findRun, listRuns } from "../../services/sessions/runs/records.ts";
import { findSession } from "../../services/sessions/sessions.ts";
import { JournalEvent, wholeJournal } from "../../services/sessions/whole-journal.ts";

const CANCEL_WAIT_MS = 5000;
const CANCEL_POLL_MS = 25;

export const list = operation({
  name: "runs.list",
  access: "viewer",
  reach: { session: "session", after: "run" },
  /** `session` may be the start of an id, or a key or label in the project at `cwd`. */
  input: z.object({
    session: z.string().optional(),
    cwd: z.string().optional(),
    status: choice(RUN_STATUSES).optional(),
    /** Words that were all said in the run. */
    query: z.string().max(1000).optional(),
    since: z.iso.datetime().optional(),
    /** Only those that were cut off too often on workers. */
    quarantined: z.boolean().optional(),
    ...pageInput,
  }),
  output: pageOf(RunRecord),
  run(context, { session, cwd, ...filter }) {
    recoverRuns(context);
    const sessionId = session === undefined ? undefined : findSession(context.store, session, cwd).id;
    return listRuns(context, { sessionId, ...filter });
  },
});

export const inspect = operation({
  name: "runs.inspect",
  access: "viewer",
  reach: { id: "run" },
  input: z.object({ id: z.string() }),
  output: RunRecord.extend({ events: z.array(JournalEvent) }),
  run(context, { id }) {
    const { store } = context;
    recoverRuns(context);
    const run = findRun(store, id);
    const events = wholeJournal(context, run.session_id).filter(({ run_id }) => run_id === run.id);
    return { ...run, events };
  },
});

/** Waits a little for the run's owner to obey. A result that is still `running` means that it has not yet. */
export const cancel = operation({
  name: "runs.cancel",
  access: "operator",
  reach: { id: "run" },
  input: z.object({ id: z.string() }),
  output: RunRecord,
  async run(context, { id }) {
    const { store } = context;
    recoverRuns(context);
    let run = findRun(store, id);
    if (run.finished_at) throw new PalyraError("precondition", `That run has ended: it is ${run.status}.`);
    sendCancel(store, run.id);
    if (run.status === "waiting") {
      (await import("../../features/routines/executions/stop.ts")).stopExecutionOfRun(context, run.id);
      run = findRun(store, run.id);
    }
    for (let waited = 0; run.status === "running" && waited < CANCEL_WAIT_MS; waited += CANCEL_POLL_MS) {
      await sleep(CANCEL_POLL_MS);
      run = findRun(store, run.id);
    }
    return run;
  },
});

/** Gives the execution that runs a quarantined run over. */
export const requeue = operation({
  name: "runs.requeue",
  access: "operator",
  reach: { id: "run" },
  input: z.object({ id: z.string() }),
  output: Execution,
  run: (context, { id }) => requeueRun(context, findRun(context.store, id).id),
});

/** Only whole sessions go: those with no run in that time. The audit, the ledger and the patches stay. */
export const gc = operation({
  name: "runs.gc",
  input: z.object({ older_than_ms: z.number().min(0), dry_run: z.boolean().default(false) }),
  output: z.object({
    sessions: z.int(),
    runs: z.int(),
    executions: z.int(),
    /** Old enough, but kept since they are still to be archived. */
    unarchived_sessions: z.int(),
    dry_run: z.boolean(),
  }),
  async run(context, { older_than_ms, dry_run }) {
    refuseInAgentShell(context.env, "delete old runs");
    const before = new Date(Math.max(0, context.clock.now() - older_than_ms)).toISOString();
    const { deleteUnusedSince } = await import("../../app/expire-sessions.ts");
    const sessions = await deleteUnusedSince(context, before, dry_run);
    return { ...sessions, executions: deleteExecutionsBefore(context.store, before, dry_run), dry_run };
  },
});
