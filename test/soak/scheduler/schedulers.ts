import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { text } from "node:stream/consumers";
import { afterTest } from "../../support/cleanup.ts";
import { isRunning } from "../../support/processes.ts";
import { until } from "../../support/until.ts";

function started(user, args) {
  const child = user.start(args);
  const output = Promise.all([text(child.stdout), text(child.stderr)]);
  return {
    hasEnded: () => child.exitCode !== null || child.signalCode !== null,
    kill: (signal) => child.kill(signal),
    async ended() {
      await child.exited;
      return (await output)[1];
    },
  };
}

/** A command that looks at tasks launches it. Its key is made from this user's environment, so no other process has it. */
async function backgroundProcess(user, store) {
  const owners = () => store.all("SELECT key, owner FROM task_runners WHERE owner IS NOT NULL");
  const earlier = owners().map(({ owner }) => owner);
  await user.json(["tasks", "list"]);
  const { key } = store.get("SELECT key FROM task_runners") ?? {};
  const processes = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
  const pid = Number.parseInt(processes.find((line) => line.endsWith(`tasks work ${key}`)));
  if (!pid) return undefined;
  let isGone = false;
  const kill = (signal) => {
    try {
      return !isGone && process.kill(pid, signal);
    } catch (error) {
      assert.equal(error.code, "ESRCH");
      return false;
    }
  };
  afterTest(() => kill("SIGKILL"));
  await until(() => owners().some(({ owner }) => !earlier.includes(owner)));
  return {
    hasEnded: () => owners().length === 0,
    kill,
    async ended() {
      isGone = await until(() => !isRunning(pid));
      return user.home.read("state/tasks.log");
    },
  };
}

/** Each starts a process that runs tasks, if one is needed. `ended` gives what that wrote to stderr. */
export const SCHEDULERS = {
  tick: (user) => started(user, ["routines", "tick"]),
  gateway: (user) => started(user, ["gateway", "run", "--port", "0", "--http-port", "0", "--drain", "0s"]),
  background: backgroundProcess,
};
