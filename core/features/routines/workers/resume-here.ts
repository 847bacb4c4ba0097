import { randomUUID } from "node:crypto";
import { sharedAbort } from "../../../base/tasks.ts";
import { Parked } from "../../../schema/wait.ts";
import { waitOfRun } from "../../../services/sessions/runs/ownership.ts";
import type { Executor } from "../executions/job.ts";
import { getRow, updateRow } from "../executions/rows.ts";
import { AWAITS_WORKERS, progressOf, recordClaim } from "./claims.ts";
import { endingOf, WorkerLease } from "./gateway/lease.ts";
import { modelOf } from "./gateway/workspace-bundle.ts";
import { leaseMsOf } from "./status.ts";
import { createRpc, type GatewayTransport } from "./worker/gateway-rpc.ts";
import { perform } from "./worker/perform.ts";
import { modelProblem, stayInTouch } from "./worker/worker.ts";

const LOOK_AGAIN_MS = 30_000;

/** Goes on with an execution that a worker began. If its run is parked, there is no queue, so this process is its worker. */
export const resumeHere: Executor = async (job, halt) => {
  const { id, services, routine } = job;
  const { store, clock } = services;
  const wait = waitOfRun(store, getRow(store, id).run_id ?? "");
  if (!wait) {
    const { failure } = progressOf(store, id);
    return failure && halt(endingOf(failure));
  }
  const problem = modelProblem(services, modelOf(services, routine));
  if (problem) {
    // A gateway that comes back must be free to offer it.
    updateRow(store, id, { runner: null });
    const reason = `${AWAITS_WORKERS} ${problem}`;
    const until = new Date(clock.now() + LOOK_AGAIN_MS).toISOString();
    throw new Parked({ kind: "model", reason, since: wait.since, until });
  }

  const worker = { worker_id: services.owners.self(), worker_name: "local" };
  const claim = { ticket: randomUUID(), execution_id: id, max_retries: services.settings().routines.max_restarts };
  recordClaim(store, { ...claim, ...worker });
  const leaseMs = leaseMsOf(services);
  const lease = new WorkerLease(job, { ...claim, ...worker }, leaseMs, halt);
  const [abort, over] = [sharedAbort(), sharedAbort()];
  const transport: GatewayTransport = (request) => lease.answer(request);
  const rpc = createRpc(transport, worker.worker_id, claim.ticket, over.signal);
  void stayInTouch(rpc, leaseMs, abort, over);
  const working = rpc("brief", {})
    .then((spec) => perform(services, rpc, spec, abort))
    .finally(() => over.abort());
  // As for any worker, the lease says how it ended.
  await Promise.allSettled([working, lease.ended]);
  return lease.ended;
};
