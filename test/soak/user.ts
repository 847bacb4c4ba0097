import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { mkdirSync, watch } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { migrations } from "../../core/app/migrations.ts";
import { palyraHome } from "../support/home.ts";
import { isMigrating, phaseOf } from "./landing.ts";
import { rewriteInFormat } from "./older-store.ts";
import { filesAt } from "./project.ts";
import { assertAtMostOnce, assertNoProcessIn, assertNothingLost, assertWhole } from "./promises.ts";
import { explorerReply, SCENES, words } from "./scenes.ts";

const CAPABILITIES = { session: { notices: {} }, _meta: { terminal_output: true } };

/** Somebody with one project and one session, whose agent is killed again and again. */
export class KilledUser {
  generation = 0;
  #home;
  #random;
  #client;
  #sessionId;
  #scene = { replies: [] };
  #cues = new EventEmitter();
  #allowed = new Set();
  #answeredPrompts = [];

  static async create(format, random) {
    // Only a patch of up to 16 files is flushed.
    const fileCount = random.oneOf(10, 40);
    const home = await palyraHome({ format, files: filesAt(0, fileCount) });
    return new KilledUser(home, random, { format, fileCount, ranFile: home.home.path("ran") });
  }

  constructor(home, random, facts) {
    Object.assign(this, facts);
    this.#home = home;
    this.#random = random;
    home.home.write("ran", "");
    mkdirSync(home.env.PALYRA_STATE_ROOT);
    const answer = (request) => (home.server.script(answer), this.#reply(request));
    home.server.script(answer);
  }

  /** Aims a kill at a phase, and returns the one that it landed in. The first must be aimed at the migration. */
  kill(phase, tag) {
    return phase === "migration"
      ? this.#killInMigration()
      : this.#killInRun(SCENES[phase](this, tag, this.#random), tag);
  }

  /** Comes back as an editor does, and checks the five promises. */
  async comeBack(tag) {
    const { project, server } = this.#home;
    await assertNoProcessIn(project.root);

    const killed = this.#client;
    const client = (this.#client = await this.#start());
    await this.#open(client);
    this.#sessionId = client.sessionId;
    if (killed) assertNothingLost(killed, client, this.#answeredPrompts);

    const prompt = `Go on after ${tag}.`;
    const answer = words(`after-${tag}`, 3);
    this.#scene = { replies: [{ text: answer }] };
    const response = await client.prompt(prompt).catch((error) => error.message);
    assert.deepEqual([response, server.rejections], [{ stopReason: "end_turn" }, []], "the next prompt fails");
    assert.ok(client.text().endsWith(answer.join("")), "the next prompt is not answered");
    this.#answeredPrompts.push(prompt);

    const results = new Map(server.requests.at(-1).messages.map(({ callId, text }) => [callId, text]));
    assertAtMostOnce(this.#ran(), this.#allowed, results);
    this.generation = assertWhole(project.root, this.fileCount, this.#generationsAfter(`${tag}_patch`, results));
  }

  #generationsAfter(patchId, results) {
    const [before, after] = [this.generation, this.generation + 1];
    if (!this.#allowed.has(patchId) || /It had no effect/.test(results.get(patchId))) return [before];
    const { status } = this.#client.toolCalls().find(({ toolCallId }) => toolCallId === patchId);
    return status === "completed" ? [after] : [before, after];
  }

  async #killInRun(scene, tag) {
    const client = this.#client;
    this.#scene = scene;
    const watchers = [
      watch(this.#home.project.path("src"), () => this.#cues.emit("written")),
      watch(this.ranFile, () => this.#cues.emit("ran")),
    ];
    client.child.stdout.on("data", (chunk) => /agent_\w+_chunk/.test(chunk) && this.#cues.emit("text"));
    client.child.stdout.on("data", (chunk) => chunk.includes("terminal_output") && this.#cues.emit("printed"));
    await Promise.race([once(this.#cues, scene.cue), client.prompt(scene.prompt ?? `Work on ${tag}.`)]).finally(() => {
      for (const watcher of watchers) watcher.close();
      this.#cues.removeAllListeners();
    });
    const delay = this.#random.delay(scene.withinMs);
    if (scene.cue === "written") block(delay);
    else await sleep(delay);
    await killed(client);
    return phaseOf(this.#home.env.PALYRA_STATE_ROOT, this.#ran());
  }

  /** The first migration creates the store. For later ones, all that the user has is put back into an older format. */
  async #killInMigration() {
    const stateRoot = this.#home.env.PALYRA_STATE_ROOT;
    if (this.#client) {
      this.#client.child.stdin.end();
      await once(this.#client.child, "close");
      rewriteInFormat(stateRoot, 1 + this.#random.below(migrations.length - 1));
    }
    const client = await this.#start();
    const watcher = watch(stateRoot, (_, name) => name === "palyra.db-shm" && this.#cues.emit("opened"));
    await Promise.race([once(this.#cues, "opened"), this.#open(client)]).finally(() => watcher.close());
    block(this.#random.delay(8));
    client.child.kill("SIGSTOP");
    block(1);
    const phase = isMigrating(stateRoot) ? "migration" : "outside a run";
    await killed(client);
    return phase;
  }

  #ran() {
    return this.#home.home.read("ran").split("\n").filter(Boolean);
  }

  #start() {
    return this.#home.acp({ capabilities: CAPABILITIES, permission: (request) => this.#allow(request) });
  }

  #open(client) {
    return this.#sessionId ? client.load(this.#sessionId) : client.newSession();
  }

  async #allow({ toolCall }) {
    const { child } = this.#client;
    this.#cues.emit("asked");
    if (this.#scene.answerAfterMs) await sleep(this.#scene.answerAfterMs);
    if (!child.killed) this.#allowed.add(toolCall.toolCallId);
    if (child === this.#client.child) this.#cues.emit("allowed");
    return "allow-once";
  }

  #reply(request) {
    if (request.tools.length > 0) return explorerReply(request) ?? this.#scene.replies.shift() ?? { text: "Done." };
    this.#cues.emit("summarising");
    return { text: words("summary", 10), paceMs: 2 };
  }
}

/** Resolves once the editor has read all that the agent wrote. */
function killed(client) {
  client.child.kill("SIGKILL");
  return once(client.child, "close");
}

/** A timer is too coarse for a phase of a few milliseconds. */
function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}
