import assert from "node:assert/strict";
import { seeded } from "../../../soak/random.ts";
import { folder } from "../../../support/folder.ts";
import { gatewayOf } from "../../../support/gateway.ts";
import { envelope } from "../tree.ts";
import { Agent } from "./agent.ts";
import { NAMES, TRACKED, User } from "./user.ts";

const STEPS = 8;

/**
 * Plays one random sequence for each seed: two sessions' edits and commands, the user's saves and git operations,
 * kills and undos. No undo or recovery may take a line of the user's out of the project without a yes for its file.
 */
export async function interleave(seeds, tally = {}) {
  const first = await Agent.create({});
  const agents = [first, await Agent.create({ PALYRA_STATE_ROOT: first.home.env.PALYRA_STATE_ROOT })];
  const gateway = gatewayOf(first.home);
  for (const seed of seeds) {
    const [project, random] = [folder(), seeded(seed)];
    for (const agent of agents) await agent.open(project, random);
    await new Sequence({ seed, project, random, agents, gateway, tally }).play();
  }
  for (const agent of agents) tally.questions = (tally.questions ?? 0) + agent.questions;
  return tally;
}

class Sequence {
  log = [];

  constructor(parts) {
    Object.assign(this, parts, { user: new User(parts.project, parts.random) });
  }

  async play() {
    const { random, agents } = this;
    for (let step = 0; step < STEPS; step++) {
      const agent = random.oneOf(...agents);
      const own = agent.running
        ? ["save", "save", "finish", "finish", random.oneOf("finish", "finish", "kill")]
        : ["edit", "command", "start", "start", "undo", random.below(5) > 0 ? "edit" : "killInPatch"];
      await this.step(random.oneOf("save", "git", random.oneOf("save", "undoOutside"), ...own), agent);
    }
    for (const agent of agents) if (agent.running) await this.step("finish", agent);
    for (const agent of random.oneOf(agents, agents.toReversed())) await this.step("undo", agent);
  }

  async step(kind, agent) {
    this.tally[kind] = (this.tally[kind] ?? 0) + 1;
    this.log.push(`${this.agents.indexOf(agent)} ${kind}`);
    const detail = await this[kind](agent);
    if (detail) this.log.push(`  ${detail}`);
  }

  async save() {
    const name = this.random.oneOf(...NAMES);
    this.user.save(name);
    // Without a report, a save is told from the command's own write by time alone, which a test cannot fix.
    const isReported = this.random.below(2) === 0 || this.agents.some(({ running }) => running?.names.includes(name));
    if (isReported) await this.gateway.call("patches.note_save", { path: this.project.path(name) });
    return `${name}${isReported ? ", reported" : ""}`;
  }

  git() {
    return this.user.runGit();
  }

  async edit(agent) {
    const [path, line] = [this.random.oneOf(...NAMES), `line ${this.random.below(12)}\n`];
    await this.losingNothing(agent, () => agent.run("edit_file", { path, old_text: line, new_text: `edited ${line}` }));
    return `${path} ${line.trim()}`;
  }

  async command(agent) {
    const { text } = this.someCommand();
    await agent.run("shell", { command: text });
    return text;
  }

  async start(agent) {
    const { text, names } = this.someCommand();
    const command = this.random.oneOf(`${text}; WAIT`, `WAIT; ${text}`);
    await agent.start(command, names);
    return command;
  }

  finish(agent) {
    return agent.finish();
  }

  kill(agent) {
    return agent.kill();
  }

  async killInPatch(agent) {
    const lines = TRACKED.flatMap((name) => [`*** Update File: ${name}`, "-line 5", "+patched"]);
    await agent.killInPatch(envelope(...lines, "*** Add File: added", "+added"));
    await this.save();
    await this.losingNothing(agent, () => this.gateway.call("patches.recover", { cwd: this.project.root }));
  }

  undo(agent) {
    return this.losingNothing(agent, () => agent.undo());
  }

  async undoOutside(agent) {
    const { random, gateway, project } = this;
    const [name, input] = random.oneOf(
      ["patches.undo", { cwd: project.root }],
      ["sessions.rewind", { id: agent.sessionId, cwd: project.root, what: "files" }],
    );
    const skip_changed = random.below(2) === 0;
    const refused = (error) => assert.ok(["precondition", "not_found"].includes(error.kind), error.stack);
    await this.losingNothing(agent, () => gateway.call(name, { ...input, skip_changed }).catch(refused));
    return `${name}${skip_changed ? " --skip-changed" : ""}`;
  }

  /** Half of them are handed to a program, so that their text does not show what they write. */
  someCommand() {
    const { random } = this;
    const [one, other] = [random.oneOf(...NAMES), random.oneOf(...NAMES)];
    const text = random.oneOf(
      `echo agent >> ${one}`,
      `echo agent > ${one}`,
      `sed -i.bak 's/line ${random.below(12)}/changed/' ${one}; rm -f ${one}.bak`,
      `rm -f ${one}`,
      `mv -f ${one} ${other}`,
    );
    if (random.below(2) === 0) return { text, names: [one, other].filter((name) => text.includes(` ${name}`)) };
    return { text: `echo ${Buffer.from(text).toString("base64")} | base64 -d | sh`, names: [] };
  }

  async losingNothing(agent, work) {
    const before = this.user.find();
    agent.allowed.clear();
    await work();
    const after = this.user.find();
    const lost = [...before].filter(
      ([line, names]) => !after.has(line) && !names.some((name) => agent.allowed.has(name)),
    );
    assert.deepEqual(lost, [], `Seed ${this.seed} lost ${JSON.stringify(lost)} after:\n${this.log.join("\n")}`);
  }
}
