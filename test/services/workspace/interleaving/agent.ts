import { relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { palyraHome } from "../../../support/home.ts";
import { midCommand } from "../editing.ts";

/** A running Palyra with a model of its own, on a state folder that it may share. It is started again after a kill. */
export class Agent {
  /** The command that is waiting in the middle, with the files that it names. */
  running;
  /** The files for which undo's own question was answered with yes. */
  allowed = new Set();
  questions = 0;
  #client;

  static async create(env) {
    return Object.assign(new Agent(), { home: await palyraHome({ env }) });
  }

  async open(project, random) {
    Object.assign(this, { project, random, sessionId: undefined });
    await this.#connect();
  }

  async run(name, input) {
    const client = await this.#connect();
    this.home.server.script({ calls: [{ name, input }] }, { text: "Done." });
    await client.prompt("Go on.");
  }

  async start(command, names) {
    this.running = { names, ...(await midCommand(await this.#connect(), this.home.server, command)) };
  }

  async finish() {
    await this.running.finish();
    this.running = undefined;
  }

  async undo() {
    await (await this.#connect()).prompt("/undo");
  }

  /** Kills it during a patch of several files, or just before or after. */
  async killInPatch(patch) {
    const client = await this.#connect();
    const approved = new Promise((resolve) => (this.onApproval = resolve));
    this.home.server.script({ calls: [{ name: "apply_patch", input: { patch } }] }, { text: "Done." });
    await Promise.race([approved, client.prompt("Go on.")]);
    await sleep(this.random.delay(30));
    await this.kill();
  }

  async kill() {
    await this.#client.kill();
    this.home.server.clear();
    this.#client = undefined;
    this.running = undefined;
  }

  async #connect() {
    if (this.#client && this.sessionId) return this.#client;
    this.#client ??= await this.home.acp({ permission: (request) => this.#decide(request) });
    const place = { cwd: this.project.root };
    if (this.sessionId) await this.#client.load(this.sessionId, place);
    else this.sessionId = await this.#client.newSession(place);
    return this.#client;
  }

  #decide({ toolCall: { title, locations } }) {
    this.onApproval?.();
    if (!title.startsWith("Also undo")) return "allow-once";
    this.questions++;
    if (this.random.below(3) > 0) return "reject-once";
    for (const { path } of locations) this.allowed.add(relative(this.project.root, path));
    return "allow-once";
  }
}
