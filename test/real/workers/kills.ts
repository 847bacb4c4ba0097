import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { loadFiles } from "../../../core/features/routines/patch/capture.ts";
import { Store } from "../../../core/platform/store/store.ts";
import { listening } from "../../app/serving.ts";
import { seeded } from "../../soak/random.ts";
import { CHECK, FILES, PATCH, playModel, setupOf } from "../../soak/scheduler/model.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { end, farm } from "./farm.ts";

export const STEPS = ["clone", "model request", "edit", "command", "waiting", "verification", "returned failure"];
export const FURTHER_STEPS = ["resuming", "subagent", "between calls"];
const STALL_MS = 120_000;

const STATE = `SELECT executions.status, failures_returned, wait ->> 'approval_id' AS approval, claim.ticket, worker_id,
    progress.data ->> 'clone' AS clone, progress.data ->> 'holder' AS holder, progress.data ->> 'round' AS round,
    last.type, last.data ->> 'thread' AS thread,
    (SELECT data -> 'action' ->> 'type' FROM events WHERE session_id = executions.session_id AND type = 'tool.proposed'
      AND data ->> 'call_id' = last.data ->> 'call_id') AS action,
    EXISTS (SELECT 1 FROM ledger WHERE run_id = executions.run_id AND ledger.status = 'running') AS is_asking
  FROM executions
  LEFT JOIN worker_claims AS claim ON claim.execution_id = executions.id AND open
  LEFT JOIN worker_progress AS progress ON progress.execution_id = executions.id
  LEFT JOIN events AS last ON last.seq = (SELECT max(seq) FROM events
    WHERE session_id = executions.session_id AND type NOT IN ('notice', 'context'))
  WHERE executions.id = ?`;

function stepOf(row) {
  if (row.status === "waiting" && row.approval) return "waiting";
  if (row.status !== "running" || !row.ticket) return undefined;
  if (!row.clone) return "clone";
  if (row.type === "run.parked" || row.type === "run.resumed") return "resuming";
  if (row.round) return "verification";
  if (row.type === "user.message" && row.failures_returned > 0) return "returned failure";
  if (row.thread) return "subagent";
  if (row.type === "tool.started" && STEPS.includes(row.action)) return row.action;
  return row.is_asking ? "model request" : "between calls";
}

/**
 * Runs one task after another on two workers, and kills the gateway or the worker that has the task, until there have been
 * `kills` and each of `aims` has had one. An aim is a victim and a step, such as "worker edit". A worker is replaced on its
 * own machine or on a new one. It throws unless each task ends as it would have without a kill.
 */
export async function killWorkers({ seed, kills, aims, onTask }) {
  const random = seeded(seed);
  const made = await farm({ files: FILES, leaseSeconds: 1, config: "routines.max_restarts = 1000" });
  const { server, own, project } = made;
  const store = new Store(made.env.PALYRA_STATE_ROOT);
  afterTest(() => store.close());
  playModel(server);
  const outside = folder();
  const workers = await Promise.all([made.worker(), made.worker()]);
  const tally = { kills: 0, tasks: 0, moves: 0, aims: Object.fromEntries(aims.map((aim) => [aim, 0])) };
  const fewest = () => Math.min(...Object.values(tally.aims));
  /** A step that comes once in a task must not hold up the kills in all the others. */
  const lead = kills > 0 ? 3 : 0;
  const isEnough = () => tally.kills >= kills && fewest() > 0;

  /** Returns the task's state when the signal was sent. */
  async function kill(victim, look) {
    const row = look();
    if (victim === "gateway") await end(made.served).then(made.startGateway);
    else {
      const index = workers.findIndex(({ id }) => id === (row.worker_id ?? row.holder));
      if (index < 0) return undefined;
      const dead = workers[index];
      await end(dead);
      workers[index] = random.below(2) ? await made.worker() : { ...dead, ...(await listening(dead, made.workerArgs)) };
    }
    return row;
  }

  async function runTask(id, cuts) {
    const look = () => store.get(STATE, id);
    const allowed = new Set();
    let cutTicket;
    for (let deadline = Date.now() + STALL_MS; ; await sleep(3)) {
      const row = look();
      if (!["pending", "running", "waiting"].includes(row.status)) return;
      assert.ok(Date.now() < deadline, `the task is stuck: ${JSON.stringify(row)}`);
      // Until its lease has lapsed, the store shows the step that a dead worker was in.
      const step = row.ticket === cutTicket || allowed.has(row.approval) ? undefined : stepOf(row);
      const due = ["worker", "gateway"].filter((victim) => tally.aims[`${victim} ${step}`] <= fewest() * 1.2 + lead);
      if (due.length > 0 && !isEnough()) {
        const victim = random.oneOf(...due);
        if (tally.aims[`${victim} ${step}`] > 0) await sleep(random.delay(60));
        const cut = await kill(victim, look);
        if (cut) {
          const aim = `${victim} ${stepOf(cut)}`;
          cuts.push(aim);
          tally.kills++;
          if (aim in tally.aims) tally.aims[aim]++;
          [cutTicket, deadline] = [cut.ticket ?? undefined, Date.now() + STALL_MS];
        }
      }
      if (step !== "waiting") continue;
      allowed.add(row.approval);
      await own.call("approvals.decide", { id: row.approval, decision: "allow" });
    }
  }

  while (!isEnough()) {
    assert.ok(tally.tasks < kills + 20, `Some steps are never hit: ${JSON.stringify(tally)}`);
    const name = `effects-${tally.tasks++}`;
    const request = { prompt: `Work, for ${outside.path(name)}.`, setup: setupOf(outside.path(name)), verify: [CHECK] };
    const { id } = await own.call("tasks.start", { ...request, mode: "auto", cwd: project.root });
    const cuts = [];
    try {
      await runTask(id, cuts);
      assert.deepEqual(server.rejections, []);
      assertUnharmed(store, id, outside.read(name));
    } catch (cause) {
      const { reason, run_id } = store.get("SELECT * FROM executions WHERE id = ?", id);
      const sql = "SELECT substr(data, 1, 200) AS data FROM events WHERE run_id = ? AND type GLOB '[rt]*' ORDER BY seq";
      const journal = store.all(sql, run_id).map(({ data }) => data);
      throw new Error([cause.message, reason, `Seed ${seed}, killed: ${cuts.join(", ")}`, ...journal].join("\n"), {
        cause,
      });
    }
    tally.moves +=
      store.get("SELECT data ->> 'moves' AS moves FROM worker_progress WHERE execution_id = ?", id).moves ?? 0;
    server.requests.length = 0;
    onTask(tally);
  }
  return tally;
}

function assertUnharmed(store, id, effects) {
  const row = store.get("SELECT *, verification ->> 'status' AS verdict FROM executions WHERE id = ?", id);
  const patch = Object.fromEntries(loadFiles(store, id).map(({ path, after }) => [path, String(after?.content)]));
  assert.deepEqual(patch, PATCH);
  assert.deepEqual(
    [row.status, row.verdict, row.summary, row.failures_returned],
    ["completed", "verified", "It is fixed.", 1],
  );
  // The setup runs once for each clone.
  assert.equal(effects.replaceAll("setup\n", ""), "outside\n");
  assert.equal(store.all("SELECT 1 FROM runs WHERE session_id = ?", row.session_id).length, 1, "its runs");
}
