import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { palyraHome } from "../../support/home.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const LIMIT_SECONDS = 2;
const WAIT_FOR_SUSPENSION = "touch started; until [ -e suspended ]; do sleep 0.02; done";

/** Runs a prompt, and suspends Palyra past the limit once `isReady`. Resolves to its exit code. */
async function suspendedRun({ start, project }, isReady = () => project.has("started")) {
  const child = start(["agent", "run", "--mode", "full-access", "--prompt", "Go."]);
  child.stdin.end();
  child.stderr.resume();
  await until(isReady);
  child.kill("SIGSTOP");
  project.write("suspended", "");
  await sleep(LIMIT_SECONDS * 1000 + 1200);
  child.kill("SIGCONT");
  return (await child.exited)[0];
}

describe("time that Palyra spends suspended", () => {
  const config = "[approvals]\nenable_full_access = true\n";
  const shell = (command) => ({ calls: [{ name: "shell", input: { command, timeout_seconds: LIMIT_SECONDS } }] });

  it("does not count against a command, even one that waits for its output to be read", async () => {
    const user = await palyraHome({ config });
    user.server.script(shell(`${WAIT_FOR_SUSPENSION}; seq 200000`), { text: "Done." });
    await suspendedRun(user);
    assert.match(toolResults(user.server)[0].slice(-100), /\n200000$/);
  });

  it("does not count against a hook", async () => {
    const hook = `[[hooks.before_tool]]\ncommand = "${WAIT_FOR_SUSPENSION}"\ntimeout_seconds = ${LIMIT_SECONDS}`;
    const user = await palyraHome({ config: config + hook });
    user.server.script(shell("echo ran"), { text: "Done." });
    assert.deepEqual([await suspendedRun(user), toolResults(user.server)], [0, ["ran"]]);
  });

  it("does not count against a model's reply", async () => {
    const table = `[providers.anthropic]\nfirst_byte_timeout_seconds = ${LIMIT_SECONDS}`;
    const user = await palyraHome({ format: "anthropic", config: config + table });
    user.server.script(() => until(() => user.project.has("suspended")).then(() => ({ text: "Done." })));
    const code = await suspendedRun(user, () => user.server.requests.length > 0);
    assert.deepEqual([code, user.server.requests.length], [0, 1]);
  });
});
