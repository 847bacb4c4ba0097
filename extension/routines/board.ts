import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { OutputOf } from "../../core/app/operations.ts";
import { isOver, STATUSES } from "../../core/schema/execution-status.ts";
import type { Execution } from "../../core/schema/records/execution.ts";
import type { Task } from "../../core/schema/records/task.ts";
import type { Caller, Connection } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import { hasRun } from "./wording.ts";

type RoutineStatus = OutputOf<"routines.show">;

const MOST_LISTED = 200;
const HISTORY = 20;
const PAUSES_MS = { idle: 60_000, watchedOrBusy: 5000, watchedAndBusy: 1000 };

export interface BoardEntry {
  routine: RoutineStatus;
  /** The latest first. */
  history: Execution[];
}

export interface BoardState {
  entries: BoardEntry[];
  /** Those whose patch waits, even if their routine has been deleted. */
  toReview: Execution[];
  /** Those that go on or have a patch that waits, and the latest of the rest. The latest first. */
  tasks: Task[];
  isScheduled: boolean;
  /** Why the rest may be out of date. */
  problem?: string;
}

/** The routines and tasks of a window's folders. Other processes run them, so it polls: slowly, unless someone is looking. */
export class Board extends EventEmitter<{ changed: [] }> {
  readonly #roots: () => string[];
  #state: BoardState | undefined;
  #isWatched = false;
  /** Whether to read even the histories that look settled, from which `runs gc` may have deleted. */
  #isDoubted = false;
  #wake = new AbortController();

  constructor(roots: () => string[]) {
    super();
    this.#roots = roots;
  }

  /** Undefined until the agent has first answered. */
  get state(): BoardState | undefined {
    return this.#state;
  }

  setWatched(isWatched: boolean): void {
    this.#isWatched = isWatched;
    if (isWatched) this.refresh();
  }

  refresh(): void {
    this.#isDoubted = true;
    this.#wake.abort();
  }

  async follow(connection: Connection): Promise<void> {
    while (!connection.lost.aborted) {
      const known = this.#isDoubted ? [] : (this.#state?.entries ?? []);
      this.#isDoubted = false;
      // Before the reading, so that a refresh during it leads to another.
      this.#wake = new AbortController();
      const state = await this.#read(connection, known).catch((error: unknown) => ({
        ...(this.#state ?? { entries: [], toReview: [], tasks: [], isScheduled: true }),
        problem: failureOf(error).message,
      }));
      if (connection.lost.aborted) break;
      this.#set(state);
      const signal = AbortSignal.any([this.#wake.signal, connection.lost]);
      await sleep(this.#pause(), undefined, { signal }).catch(() => {});
    }
    if (this.#state) this.#set({ ...this.#state, problem: "Palyra is not running." });
  }

  #set(state: BoardState): void {
    if (isDeepStrictEqual(state, this.#state)) return;
    this.#state = state;
    this.emit("changed");
  }

  async #read(connection: Connection, known: BoardEntry[]): Promise<BoardState> {
    const status = await connection.call("routines.status", {});
    const routines: RoutineStatus[] = [];
    const toReview: Execution[] = [];
    const tasks: Task[] = [];
    for (const workspace of this.#roots().toSorted()) {
      const query = { workspace, limit: MOST_LISTED };
      tasks.push(...(await tasksIn(connection, workspace)));
      if (status.routines > 0) routines.push(...(await connection.call("routines.list", query)).items);
      if (status.patches_to_review === 0) continue;
      toReview.push(...(await connection.call("executions.list", { ...query, waiting: true })).items);
    }
    const entries = await Promise.all(distinct(routines).map((routine) => entryOf(connection, routine, known)));
    return { entries, toReview: distinct(toReview), tasks: distinct(tasks), isScheduled: status.scheduler_running };
  }

  #pause(): number {
    const executions = this.#state?.entries.flatMap(({ history }) => history) ?? [];
    const isBusy = [...executions, ...(this.#state?.tasks ?? [])].some(
      ({ status, wait }) =>
        status === "pending" || status === "running" || (wait?.kind === "restart" && !wait.with_parent),
    );
    if (isBusy && this.#isWatched) return PAUSES_MS.watchedAndBusy;
    return isBusy || this.#isWatched ? PAUSES_MS.watchedOrBusy : PAUSES_MS.idle;
  }
}

export async function tasksIn(connection: Caller, cwd: string): Promise<Task[]> {
  const { items } = await connection.call("tasks.list", { cwd, limit: MOST_LISTED });
  return items.filter((task, index) => index < HISTORY || !isOver(task) || task.patch?.status === "waiting");
}

async function entryOf(connection: Connection, routine: RoutineStatus, entries: BoardEntry[]): Promise<BoardEntry> {
  const known = entries.find((entry) => entry.routine.id === routine.id);
  if (known && isDeepStrictEqual(known.routine, routine) && known.history.every(isSettled)) return known;
  const { items, next } = await connection.call("executions.list", { routine: routine.id, limit: HISTORY });
  const buried = next === null || items.some(hasRun) ? [] : await buriedBefore(connection, routine.id, next);
  return { routine, history: [...items, ...buried] };
}

/** A night's quiet hours can fill the history with skips. Behind them are what has yet to end, and the last that ran. */
async function buriedBefore(connection: Connection, routine: string, cursor: string): Promise<Execution[]> {
  const pages = await Promise.all(
    STATUSES.filter((status) => status !== "skipped").map((status) =>
      connection.call("executions.list", { routine, status, after: cursor, limit: 1 }),
    ),
  );
  const latest = pages.flatMap(({ items }) => items).sort((a, b) => b.due_at.localeCompare(a.due_at));
  const lastRun = latest.find(hasRun);
  return latest.filter((execution) => !isOver(execution) || execution === lastRun);
}

/** A discarded patch can still be applied. */
function isSettled(execution: Execution): boolean {
  const { deliveries, patch } = execution;
  const isDecided = patch === null || patch.status === "applied";
  return isOver(execution) && isDecided && deliveries.every(({ status }) => status !== "pending");
}

/** Two roots may be in one project. */
function distinct<Item extends { id: string }>(items: Item[]): Item[] {
  return [...new Map(items.map((item) => [item.id, item])).values()];
}
