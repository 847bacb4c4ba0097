import assert from "node:assert/strict";
import { chmodSync, rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { folder } from "../../../support/folder.ts";
import { until } from "../../../support/until.ts";
import { add, change, landingHome, LINES } from "./home.ts";

/** An environment in which `program` is this script. */
function withProgram(program, script) {
  const bin = folder({ [program]: `#!/bin/sh\n${script}\n` });
  chmodSync(bin.path(program), 0o755);
  return { PATH: `${bin.root}:${process.env.PATH}` };
}

/** With no sandbox, a check can show that it has begun, and wait for the test. */
async function gatedHome() {
  const files = { "test/gate.sh": 'while [ -e "$HOME/gate" ]; do touch "$HOME/reached"; sleep 0.05; done\n' };
  const config = 'approvals.allow.command = ["sh check.sh"]';
  const user = await landingHome({ files, config, env: withProgram("bwrap", "exit 1") });
  const { home, start } = user;
  return {
    ...user,
    /** A `tasks land` that is in the middle of its checks. */
    startLanding: async () => {
      home.write("gate", "");
      const child = start(["tasks", "land", "--json"], { cold: true });
      const [stdout, stderr] = [text(child.stdout), text(child.stderr)];
      await until(() => home.has("reached"));
      return { child, stdout, stderr };
    },
    open: () => rmSync(home.path("gate")),
  };
}

describe("a landing that is disturbed", () => {
  it("checks again if the user edits the checkout meanwhile", async () => {
    const { task, startLanding, open, project } = await gatedHome();
    await task(add("left"));
    const { stdout, stderr } = await startLanding();
    project.write("right", "");
    open();
    assert.match(await stderr, /Starting again, as right changed during the checks\./);
    assert.match(JSON.parse(await stdout).held[0].reason, /^It fails on the checkout as it is now/);
    assert.equal(project.has("left"), false);
  });

  it("leaves out a task that is discarded meanwhile", async () => {
    const { task, startLanding, open, own } = await gatedHome();
    const [kept, id] = [await task(add("kept")), await task(add("left"))];
    const { stdout } = await startLanding();
    await own.call("tasks.discard", { id });
    open();
    assert.deepEqual(JSON.parse(await stdout).landed, [kept]);
  });

  it("makes a second landing wait, and judges that on the result", async () => {
    const { task, startLanding, open, land } = await gatedHome();
    const left = await task(add("left"));
    const right = await task(add("right"), { verify: [] });
    const { stdout } = await startLanding();
    const second = land({ ids: [right] });
    const third = land();
    open();
    assert.deepEqual(
      [JSON.parse(await stdout).landed, (await second).held.map(({ id }) => id), (await third).landed],
      [[left], [right], []],
    );
  });

  for (const signal of ["SIGINT", "SIGKILL"] as const) {
    it(`lands nothing and leaves no copy after ${signal} during the checks`, async () => {
      const { task, startLanding, open, project, states, scratch, land } = await gatedHome();
      const id = await task(add("left"));
      const { child, stderr } = await startLanding();
      child.kill(signal);
      await child.exited;
      open();
      assert.equal(scratch().length, signal === "SIGINT" ? 0 : 1);
      if (signal === "SIGINT") assert.match(await stderr, /Stopped\. Nothing was landed\.\n$/);
      assert.deepEqual([await states(id), project.has("left"), scratch()], [["waiting"], false, []]);
      assert.deepEqual((await land()).landed, [id]);
    });
  }

  it("is whole or absent, in the files, git and the tasks' states, after a kill at any write [stress]", async () => {
    const { task, cli, project, git, states, scratch, own } = await landingHome();
    const ids = [await task(change("one"), { verify: [] }), await task(add("dir/new"), { verify: [] })];
    const NODE_OPTIONS = `--import=${new URL("../../../services/workspace/faults.mjs", import.meta.url)}`;
    const absent = [["waiting", "waiting"], LINES, false, "1", "", []];
    const whole = [["applied", "applied"], LINES.replace("one", "ONE"), true, "3", "", []];
    /** Undefined if the landing was not killed. */
    const isWholeAfter = async (env) => {
      const { code } = await cli(["tasks", "land", "--commit", ...ids], { env, cold: true });
      const now = [await states(...ids), project.read("a.txt"), project.has("dir/new")];
      const isWhole = now[0][0] === "applied";
      const inGit = [git("rev-list", "--count", "HEAD"), git("status", "--short")];
      assert.deepEqual([...now, ...inGit, scratch()], isWhole ? whole : absent, JSON.stringify(env));
      if (isWhole) await own.call("patches.undo", { cwd: project.root });
      return code === 0 ? undefined : isWhole;
    };
    const atWrite = (step) => ({ NODE_OPTIONS, FAULT: `kill:${step}`, FAULT_ROOT: project.root });
    const inGit = (pattern) =>
      withProgram(
        "git",
        `case "$GIT_INDEX_FILE $*" in ${pattern}) kill -KILL $PPID; exit 1;; esac; PATH=\${PATH#*:} exec git "$@"`,
      );

    assert.equal(await isWholeAfter(inGit("*commit-tree*")), false);
    assert.equal(await isWholeAfter(inGit("*update-ref*palyra:*")), true);
    assert.equal(await isWholeAfter(inGit('" "*--index-info*')), true);
    assert.equal(await isWholeAfter(atWrite(1)), false);
    for (let step = 2; (await isWholeAfter(atWrite(step))) !== undefined;) step += 2;
  });

  it("asks before it runs checks with no sandbox", async () => {
    const { task, land, json, own, project } = await landingHome({ env: withProgram("bwrap", "exit 1") });
    const ids = [await task(add("left"), { allow: ["sh check.sh"] }), await task(add("new"), { verify: [] })];
    await assert.rejects(land({ ids, approval_wait_ms: 0 }), /The checks were not run/);
    assert.equal(project.has("left"), false);
    const landing = json(["tasks", "land", ...ids]);
    const { id } = await until(async () => (await own.call("approvals.list", { pending: true })).items[0]);
    await own.call("approvals.decide", { id, decision: "allow" });
    assert.deepEqual((await landing).landed, ids);
  });
});
