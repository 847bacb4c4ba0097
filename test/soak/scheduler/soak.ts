import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { loadFiles } from "../../../core/features/routines/patch/capture.ts";
import { Store } from "../../../core/platform/store/store.ts";
import { routineHome } from "../../features/routines/home.ts";
import { afterTest, mochaHooks } from "../../support/cleanup.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { assertNoProcessIn } from "../promises.ts";
import { seeded } from "../random.ts";
import { CHECK, FILES, PATCH, playModel, setupOf } from "./model.ts";
import { SCHEDULERS } from "./schedulers.ts";
import { STEPS, watchSteps } from "./steps.ts";

const PROCESSES_PER_USER = 50;
const CACHED_START = fileURLToPath(new URL("cached-start.cjs", import.meta.url));
const STALL_MS = 120_000;
const WAYS = Object.keys(SCHEDULERS).flatMap((name) => [`${name} SIGKILL`, `${name} SIGTERM`]);

const zeros = (names) => Object.fromEntries(names.map((name) => [name, 0]));

/** What has not been tried at all. */
export function missedIn({ steps, ways, verified, cancelled }) {
  return Object.entries({ ...steps, ...ways, verified, cancelled }).flatMap(([name, count]) => (count > 0 ? [] : name));
}

/**
 * Kills schedulers until there have been `kills` and nothing is missed, and throws at the first broken promise.
 * `kills` counts each task that a signal cut off, and `processes` and `ways` count the signals. `steps` counts the kills
 * by SIGKILL, by the step that the store showed afterwards.
 */
export async function soakSchedulers({ seed, kills, tasksAtOnce, onKill }) {
  const random = seeded(seed);
  const tally = { kills: 0, processes: 0, steps: zeros(STEPS), ways: zeros(WAYS), verified: 0, cancelled: 0 };
  const isEnough = () =>
    tally.processes >= kills + 150 || (tally.kills >= kills && missedIn({ ...tally, verified: 1 }).length === 0);
  for (let users = 0; !isEnough(); users++) {
    try {
      const user = await KilledTasks.create(FORMATS[(seed + users) % FORMATS.length], random, tally);
      for (const last = tally.processes + PROCESSES_PER_USER; tally.processes < last && !isEnough(); onKill(tally))
        await user.killOne(tasksAtOnce);
      await user.finish();
    } catch (cause) {
      throw new Error(`Seed ${seed}, after kill ${tally.kills}: ${cause.message}`, { cause });
    }
    await mochaHooks.afterEach();
  }
  return tally;
}

/** One user's tasks, and the schedulers that take turns at them. */
class KilledTasks {
  #user;
  #store;
  #random;
  #tally;
  #tasks = [];
  #lives = 0;

  static async create(format, random, tally) {
    return new KilledTasks(
      await routineHome({
        format,
        files: FILES,
        env: { NODE_OPTIONS: `--require ${JSON.stringify(CACHED_START)}` },
        config: "routines.max_restarts = 1000",
      }),
      random,
      tally,
    );
  }

  constructor(user, random, tally) {
    [this.#user, this.#random, this.#tally] = [user, random, tally];
    this.#store = new Store(user.env.PALYRA_STATE_ROOT);
    afterTest(() => this.#store.close());
    playModel(user.server);
  }

  /** Starts a scheduler, and kills it in one of the steps that have had the fewest kills. */
  async killOne(tasksAtOnce) {
    const [tally, random] = [this.#tally, this.#random];
    while (this.#tasks.filter(({ isOver }) => !isOver).length < tasksAtOnce) await this.#startTask();
    const name = Object.keys(SCHEDULERS)[this.#lives++ % 3];
    const wantsTerm = tally.ways[`${name} SIGTERM`] * 5 < tally.ways[`${name} SIGKILL`];
    const signal = wantsTerm ? "SIGTERM" : "SIGKILL";
    const fewest = Math.min(...Object.values(tally.steps));
    const rare = STEPS.filter((step) => tally.steps[step] <= fewest * 1.2);
    const aims = wantsTerm ? STEPS.filter(() => random.below(3) === 0) : rare;

    const { scheduler, look, target } = await this.#runUntil(name, aims);
    if (target && random.below(2) === 0) await sleep(random.delay(40));
    const isCancelled =
      target && !/verification|finishing/.test(target.step) && tally.cancelled * 25 <= tally.processes - 3;
    if (isCancelled) await this.#cancel(target.id);
    // After SIGTERM the process tidies up, so only the moment before shows where it was.
    const before = look();
    const wasAlive = scheduler?.kill(signal);
    await this.#ended(scheduler);
    const cut = (wantsTerm ? before : look()).filter(({ step }) => step);
    for (const { id, step } of cut) this.#task(id).cuts.push([step, name, signal].join(" "));
    if (target && wasAlive && cut.length > 0) {
      tally.processes++;
      tally.kills += cut.length;
      tally.ways[`${name} ${signal}`]++;
      if (!wantsTerm) for (const { step } of cut) tally.steps[step]++;
    }
    await this.#checkEnded(look());
  }

  async finish() {
    const { scheduler, look } = await this.#runUntil("gateway", []);
    scheduler.kill("SIGKILL");
    await this.#ended(scheduler);
    await this.#checkEnded(look());
    for (const task of this.#tasks.filter(({ isCancelled }) => isCancelled)) await this.#check(task);
    assert.deepEqual(this.#store.all("SELECT id FROM runs WHERE status IN ('running', 'waiting')"), []);
    assert.deepEqual((await this.#user.own.call("approvals.list", { pending: true })).items, []);
  }

  async #startTask() {
    const { own, project, home } = this.#user;
    const outside = home.path(`effects-${this.#tasks.length}`);
    const request = { prompt: `Work, for ${outside}.`, setup: setupOf(outside), verify: [CHECK], mode: "auto" };
    const { id } = await own.call("tasks.start", { ...request, cwd: project.root });
    this.#tasks.push({ id, outside, cuts: [] });
  }

  #task(id) {
    return this.#tasks.find((task) => task.id === id);
  }

  /** Allows whatever is asked, until a task is in one of the steps `aims` or there is nothing more to do. */
  async #runUntil(name, aims) {
    const look = watchSteps(this.#store);
    await this.#allow(look());
    const scheduler = await SCHEDULERS[name](this.#user, this.#store);
    for (const deadline = Date.now() + STALL_MS; scheduler && !scheduler.hasEnded(); await sleep(3)) {
      const live = look();
      const target = live.find(({ step }) => aims.includes(step));
      if (target || live.length === 0) return { scheduler, look, target };
      assert.ok(Date.now() < deadline, `the tasks are stuck under ${name}: ${JSON.stringify(live)}`);
      await this.#allow(live);
    }
    return { scheduler, look };
  }

  async #allow(live) {
    for (const { approval: id } of live.filter(({ approval }) => approval)) {
      const isOpen = this.#store.get("SELECT 1 FROM approvals WHERE id = ? AND resolution IS NULL", id);
      if (isOpen) await this.#user.own.call("approvals.decide", { id, decision: "allow" });
    }
  }

  async #cancel(id) {
    await this.#user.own.call("tasks.cancel", { id });
    this.#task(id).isCancelled = true;
    this.#tally.cancelled++;
  }

  async #ended(scheduler) {
    const log = (await scheduler?.ended()) ?? "";
    assert.doesNotMatch(log, /error|fault|cannot/i);
    await assertNoProcessIn(this.#user.clones);
    assert.deepEqual(this.#user.server.rejections, []);
  }

  async #checkEnded(live) {
    for (const task of this.#tasks) {
      if (task.isCancelled) task.lastSeq ??= this.#store.get("SELECT max(seq) AS seq FROM events").seq ?? 0;
      if (task.isOver || live.some(({ id }) => id === task.id)) continue;
      task.isOver = true;
      await this.#check(task);
    }
  }

  /** It reads the store, since an operation would recover the other tasks in the place of the next scheduler. */
  async #check({ id, outside, cuts, isCancelled, lastSeq }) {
    const store = this.#store;
    const row = store.get("SELECT *, verification ->> 'status' AS verdict FROM executions WHERE id = ?", id);
    const events = store.all("SELECT seq, type, data FROM events WHERE session_id = ? ORDER BY seq", row.session_id);
    try {
      if (isCancelled) {
        assert.deepEqual([row.status, row.reason], ["interrupted", "Cancelled by tester."]);
        const wentOn = events.filter(({ seq, type }) => seq > lastSeq && /started|resumed|proposed/.test(type));
        return assert.deepEqual(wentOn, []);
      }
      const patch = Object.fromEntries(loadFiles(store, id).map(({ path, after }) => [path, String(after?.content)]));
      assert.deepEqual(patch, PATCH);
      assert.deepEqual(
        [row.status, row.verdict, row.summary, row.failures_returned],
        ["completed", "verified", "It is fixed.", 1],
      );
      assert.deepEqual(linesOf(join(row.cwd, "ignored.log")), ["subagent"]);
      const effects = linesOf(outside);
      assert.deepEqual(
        effects.filter((line) => line !== "setup"),
        ["outside"],
      );
      // A setup that was cut off starts again in a new clone. One that had ended does not.
      const cutSetups = cuts.filter((cut) => /^setup|^clone.*SIGTERM/.test(cut)).length;
      assert.ok(effects.length - 1 <= 1 + cutSetups, `the setup ran ${effects.length - 1} times`);
      assert.equal(store.all("SELECT 1 FROM sessions WHERE routine_id = ?", row.routine_id).length, 1, "its sessions");
      this.#tally.verified++;
    } catch (cause) {
      const journal = events
        .filter(({ type }) => /^(run|notice|tool.(finished|started))/.test(type))
        .map(({ data }) => data.slice(0, 200));
      throw new Error([cause.message, row.reason, `Killed in: ${cuts.join(", ")}`, ...journal].join("\n"), { cause });
    }
  }
}

function linesOf(file) {
  return existsSync(file) ? readFileSync(file, "utf8").trimEnd().split("\n") : [];
}
