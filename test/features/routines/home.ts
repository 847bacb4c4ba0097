import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { systemClock } from "../../../core/base/clock.ts";
import { listening } from "../../app/serving.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

export const call = (name, input) => ({ calls: [{ name, input }] });
export const write = (path, content) => call("write_file", { path, content });
/** Replaces text in a file. Unlike a write, it needs no read first. */
export const edit = (path, old_text, new_text) => call("edit_file", { path, old_text, new_text });
export const isOver = ({ status }) => !["pending", "delayed", "running", "waiting"].includes(status);

export function git(cwd, ...args) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  return execFileSync("git", [...identity, "-c", "maintenance.auto=false", ...args], { cwd, encoding: "utf8" }).trim();
}

/**
 * A `palyraHome` whose project is a git repository with `files` committed, unless `plain`. `own` is a gateway in this
 * process. Routines are in the mode accept-edits unless a test says otherwise, since `auto` depends on a sandbox.
 */
export async function routineHome({ files = { "a.txt": "one\n" }, plain = false, clock, ...options } = {}) {
  const user = await palyraHome({ files, ...options });
  const { project, home } = user;
  const clones = home.path("clones");
  home.write(
    "config/config.toml",
    `routines.clones_folder = ${JSON.stringify(clones)}\n${home.read("config/config.toml")}`,
  );
  if (!plain) {
    git(project.root, "init", "--quiet", "--initial-branch", "main");
    git(project.root, "add", ".");
    git(project.root, "commit", "--quiet", "-m", "Start");
  }
  const own = gatewayOf(user, { clock });
  const executions = async (filter) =>
    (await own.call("executions.list", { limit: 1000, ...filter })).items.toReversed();
  const ended = (id) =>
    until(async () => {
      const execution = await own.call("executions.show", { id });
      return isOver(execution) && execution;
    });

  return {
    ...user,
    own,
    clones,
    /** The oldest first. */
    executions,
    ended,
    create: (fields) =>
      own.call("routines.upsert", {
        name: "job",
        instructions: "Work.",
        mode: "accept-edits",
        cwd: project.root,
        ...fields,
      }),
    /** Runs a routine in this process, to its end. */
    runNow: async (id = "job") => ended((await own.call("routines.run_now", { id })).id),
    tick: async () => (await own.call("routines.tick", {})).items,
    serve: (...args) => listening(user, ["gateway", "run", "--port", "0", "--http-port", "0", ...args]),
    /** The JSON of a command that must succeed. */
    json: async (args, more) => {
      const result = await user.cli([...args, "--json"], more);
      assert.equal(result.code, 0, result.stderr);
      return result.json();
    },
  };
}

/** A clock that stands still until it is moved. Its sleeps are real. */
export function clockAt(start = new Date().toISOString()) {
  let now = Date.parse(start);
  return {
    ...systemClock,
    now: () => now,
    advance: (ms) => void (now += ms),
    set: (time) => void (now = typeof time === "string" ? Date.parse(time) : time),
  };
}

/** A reply that the model gives only once `release` is called. `asked` resolves when it is wanted. */
export function heldReply(reply = { text: "Done." }) {
  let release, arrive;
  const released = new Promise((resolve) => (release = resolve));
  const asked = new Promise((resolve) => (arrive = resolve));
  return { release, asked, reply: () => (arrive(), released.then(() => reply)) };
}
