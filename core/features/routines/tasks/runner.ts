import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { timestamp } from "../../../base/clock.ts";
import { sha256 } from "../../../base/sha256.ts";
import { runningListener } from "../../../platform/gateway-listener.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import type { Services } from "../../../platform/services.ts";
import { runnableHere, wakeForModel } from "../executions/model.ts";
import { type ExecutionRow, updateRow, UNSTARTED } from "../executions/rows.ts";

// Where no gateway runs, tasks run in a background process, which outlives its terminal and leaves when it is idle.

/** After this, a process that has not reported is taken to have failed. */
const LAUNCH_MS = 30_000;
/** These differ from one command to the next, and change nothing that a task does. */
const VOLATILE = new Set(["_", "PWD", "OLDPWD", "SHLVL"]);

/** The tasks that need a process at the time `?1`. A decision launches one, but nothing would when a stated time comes. */
const IN_NEED = [
  `waiting_executions WHERE ${UNSTARTED} AND NOT queued`,
  "parked_executions WHERE status = 'waiting' AND resume_at <= ?1",
  "timed_waits WHERE status = 'waiting' AND resume_at IS NOT NULL AND wait ->> 'approval_id' IS NULL",
]
  .map((rows) => `SELECT seq, runner FROM executions INDEXED BY ${rows} AND task_id IS NOT NULL`)
  .join(" UNION ALL ");

/** Makes an attempt wait for its turn, and sees to it that some process will run it. */
export function queueTask(context: OperationContext, id: string, fields: Partial<ExecutionRow>): void {
  const { store } = context;
  const waiting = { status: "pending", owner: null, reason: null, finished_at: null } as const;
  store.durably(() => updateRow(store, id, { ...waiting, runner: runnerFor(context), ...fields }));
  wakeRunner(context);
}

/** Takes over the tasks that need a process and have none, as after a decision, or a restart of the machine. */
export function adoptStrandedTasks(context: OperationContext): void {
  const { store, caller, env, clock } = context;
  if (caller.access !== "local" || env.PALYRA_AGENT || !context.adapters) return;
  for (const { id } of runnableHere(context).filter(({ task_id }) => task_id !== null)) {
    // Even beside a gateway, which may be the process that lacks the key.
    const key = keyOf(context);
    wakeForModel(context, id, key);
    wakeRunner(context, key);
  }
  const sql = `SELECT DISTINCT runner FROM (${IN_NEED})`;
  const adopt = `UPDATE executions SET runner = ?2 WHERE seq IN (SELECT seq FROM (${IN_NEED}) WHERE runner IS ?3)`;
  for (const { runner } of store.all<Pick<ExecutionRow, "runner">>(sql, timestamp(clock))) {
    if (runner === null ? hasGateway(context) : isAlive(context, runner)) continue;
    store.run(adopt, timestamp(clock), runnerFor(context), runner);
    wakeRunner(context);
  }
}

/** Lets any scheduler run the tasks that are due, and whose background process has gone. */
export function releaseStrandedTasks(services: Services): void {
  const { store, clock } = services;
  const select = "SELECT id, runner FROM executions WHERE runner IS NOT NULL AND";
  const sql = `${select} ${UNSTARTED} AND NOT queued AND start_at <= ?1 UNION ALL ${select} status = 'waiting' AND resume_at <= ?1`;
  for (const { id, runner } of store.all<{ id: string; runner: string }>(sql, timestamp(clock))) {
    if (!isAlive(services, runner))
      store.run("UPDATE executions SET runner = NULL WHERE id = ? AND runner = ?", id, runner);
  }
}

/** Launches the background process for this environment, unless it or a gateway is there already. */
export function wakeRunner(context: OperationContext, key = runnerFor(context)): void {
  const { store, clock, paths, adapters } = context;
  if (key === null || !adapters) return;
  const sql = "INSERT OR REPLACE INTO task_runners (key, launched_at) VALUES (?, ?)";
  if (!store.transaction(() => !isAlive(context, key) && store.run(sql, key, clock.now()))) return;

  const [program, ...words] = adapters.ownCommand;
  const log = openSync(join(paths.stateRoot, "tasks.log"), "a", 0o600);
  const args = [...words, "--gateway", "off", "tasks", "work", key];
  const child = spawn(program, args, {
    cwd: paths.stateRoot,
    env: environmentOf(context),
    detached: true,
    stdio: ["ignore", log, log],
    windowsHide: true,
  });
  closeSync(log);
  // The next command that looks at tasks tries again.
  child.on("error", () => {}).unref();
}

/** False if another process has that key. */
export function becomeRunner({ store, owners, clock }: Services, key: string): boolean {
  return store.transaction(() => {
    const { owner } = store.get<{ owner: string | null }>("SELECT owner FROM task_runners WHERE key = ?", key) ?? {};
    if (owner && owners.isAlive(owner)) return false;
    return store.run("INSERT OR REPLACE INTO task_runners VALUES (?, ?, ?)", key, owners.self(), clock.now()) > 0;
  });
}

/** Starts the trial of the sandbox, which a process makes once, and which its first run would otherwise wait for. */
export async function trySandbox(services: Services): Promise<void> {
  const sql = "SELECT workspace AS cwd FROM executions WHERE task_id IS NOT NULL ORDER BY seq DESC LIMIT 1";
  const latest = services.store.get<{ cwd: string }>(sql);
  const { sandboxProblem } = await import("../../../services/sandbox/availability.ts");
  if (latest) await sandboxProblem(services, { ...latest, others: [] }, services.settings());
}

/** One transaction, so that a task that is queued meanwhile is either seen here, or launches a new process. */
export function leaveIfIdle({ store, clock }: Services, key: string): boolean {
  return store.transaction(() => {
    if (store.get(`SELECT 1 FROM (${IN_NEED}) WHERE runner = ?2`, timestamp(clock), key)) return false;
    store.run("DELETE FROM task_runners WHERE key = ?", key);
    return true;
  });
}

function runnerFor(context: OperationContext): string | null {
  return hasGateway(context) ? null : keyOf(context);
}

/** A task must get the keys, the PATH and the version of the command that started it, so each such set has its own process. */
function keyOf(context: OperationContext): string | null {
  if (!context.adapters) return null;
  const variables = Object.entries(environmentOf(context)).filter(([name]) => !VOLATILE.has(name));
  return sha256(JSON.stringify([context.adapters.ownCommand, variables.sort(([a], [b]) => a.localeCompare(b))])).slice(
    0,
    16,
  );
}

/** It works in another folder, so the paths must be absolute. */
function environmentOf({ env, paths }: Services): NodeJS.ProcessEnv {
  return { ...env, PALYRA_STATE_ROOT: paths.stateRoot, ...(env.PALYRA_CONFIG && { PALYRA_CONFIG: paths.configFile }) };
}

function hasGateway(services: Services): boolean {
  return runningListener(services)?.status === "serving";
}

function isAlive({ store, owners, clock }: Services, key: string): boolean {
  const sql = "SELECT owner, launched_at FROM task_runners WHERE key = ?";
  const runner = store.get<{ owner: string | null; launched_at: number }>(sql, key);
  if (!runner) return false;
  return runner.owner ? owners.isAlive(runner.owner) : Math.abs(clock.now() - runner.launched_at) < LAUNCH_MS;
}
